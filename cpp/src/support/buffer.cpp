// The system clears each fresh page, which costs more than a pass over it, and the C library gives
// large blocks back to it at once. So a few are kept here for the next call.
#include "support/buffer.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <new>

#include "support/system.hpp"

namespace gramfit::detail {
namespace {

/// Smaller blocks come from the C library's own store. With AddressSanitizer all do, so that it
/// sees a use after the end of one's life.
constexpr std::size_t least_kept = fence > 0 ? SIZE_MAX : 128 << 10;

/// Slot i may hold a block of `least_kept << i / 2` bytes, so at most 64 MB are kept in all. There
/// is no lock, which a forked child could inherit held.
std::array<std::atomic<std::byte*>, 16> kept;

/// Rounds a size up to that of a slot, and returns the first such slot, if there is one.
std::size_t slot_for(std::size_t& bytes) {
  std::size_t slot = bytes < least_kept / 2 ? kept.size() : 0;
  while (slot < kept.size() && bytes > least_kept << (slot / 2)) slot += 2;
  if (slot < kept.size()) bytes = least_kept << (slot / 2);
  return slot;
}

}  // namespace

void Buffer::Release::operator()(std::byte* memory) const {
  for (std::size_t i = slot; memory && i < std::min(slot + 2, kept.size()); ++i)
    memory = kept[i].exchange(memory);
  delete[] memory;
}

void Buffer::grow(std::size_t size) {
  if (size > PTRDIFF_MAX / line_bytes) throw std::bad_alloc();
  *this = Buffer();  // First, so that the same memory can come back.
  const std::size_t bytes = size * sizeof(double);
  std::size_t space = bytes + line_bytes;
  const std::size_t slot = slot_for(space);
  std::byte* memory = nullptr;
  for (std::size_t i = slot; !memory && i < std::min(slot + 2, kept.size()); ++i)
    memory = kept[i].exchange(nullptr);
  if (!memory) {
    memory = new std::byte[space];
    prefer_huge_pages(memory, space);
  }
  memory_ = {memory, Release{slot}};
  void* start = memory;
  forbid(start, space);
  data_ = static_cast<double*>(std::align(line_bytes, bytes, start, space));
  capacity_ = size;
}

}  // namespace gramfit::detail
