// Cache lines, and what may be shared with the kernels. Such a function is always inlined, so that
// no copy built for one instruction set serves another.
#pragma once

#include <cstddef>

#define GRAMFIT_INLINE [[gnu::always_inline]] inline

namespace gramfit::detail {

using std::size_t;

/// Doubles in a cache line, and in the widest vector. Buffers are aligned to it.
inline constexpr size_t line = 8, line_bytes = line * sizeof(double);

GRAMFIT_INLINE constexpr size_t round_up(size_t n, size_t unit = line) {
  return (n + unit - 1) / unit * unit;
}

/// How many rows of `width` doubles to prefetch ahead: 16 kB on their way cover memory's latency.
GRAMFIT_INLINE constexpr size_t prefetch_rows(size_t width) { return 2048 / width; }

}  // namespace gramfit::detail
