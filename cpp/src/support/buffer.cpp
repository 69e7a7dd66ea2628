#include "support/buffer.hpp"

#include <cstdint>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace gramfit::detail {

void Buffer::grow(std::size_t size) {
  if (size > SIZE_MAX / 32) throw std::bad_alloc();
  // Faulting in large buffers by small pages costs more than filling them.
  constexpr std::size_t huge_page = 2 << 20;
  const std::size_t bytes = size * sizeof(double);
  const std::size_t alignment = bytes >= 2 * huge_page ? huge_page : 64;
  const std::size_t rounded = (bytes + alignment - 1) & ~(alignment - 1);
  std::size_t space = rounded + alignment;
  *this = Buffer();  // First, so that the allocator can hand back the same memory.
  memory_ = std::make_unique_for_overwrite<std::byte[]>(space);
  void* start = memory_.get();
  forbid(start, space);
  data_ = static_cast<double*>(std::align(alignment, rounded, start, space));
  capacity_ = size;
#ifdef __linux__
  if (alignment == huge_page) madvise(data_, rounded, MADV_HUGEPAGE);
#endif
}

}  // namespace gramfit::detail
