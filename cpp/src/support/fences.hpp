// Workspaces are cut into parts by hand, and AddressSanitizer sees only whole allocations. So in a
// sanitized build each part is followed by a fence: a gap that it reports any access to.
#pragma once

#include "support/lines.hpp"

#if defined(__SANITIZE_ADDRESS__)
#define GRAMFIT_FENCES
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define GRAMFIT_FENCES
#endif
#endif

#ifdef GRAMFIT_FENCES
#include <sanitizer/asan_interface.h>
#endif

namespace gramfit::detail {

#ifdef GRAMFIT_FENCES
inline constexpr size_t fence = line;
GRAMFIT_INLINE void forbid(const void* from, size_t bytes) {
  __asan_poison_memory_region(from, bytes);
}
GRAMFIT_INLINE void allow(const void* from, size_t bytes) {
  __asan_unpoison_memory_region(from, bytes);
}
#else
inline constexpr size_t fence = 0;
GRAMFIT_INLINE void forbid(const void* /*from*/, size_t /*bytes*/) {}
GRAMFIT_INLINE void allow(const void* /*from*/, size_t /*bytes*/) {}
#endif

/// The room that a part of `count` elements takes.
GRAMFIT_INLINE constexpr size_t fenced(size_t count) { return count + fence; }

/// Takes a part from the memory at `rest`. Its fence stays until the Buffer is reserved again.
template <class E>
GRAMFIT_INLINE E* carve(E*& rest, size_t count) {
  E* part = rest;
  forbid(part + count, fence * sizeof(E));
  rest += fenced(count);
  return part;
}

}  // namespace gramfit::detail
