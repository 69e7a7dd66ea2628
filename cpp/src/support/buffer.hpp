#pragma once

#include <cstddef>
#include <memory>

#include "support/fences.hpp"

namespace gramfit::detail {

/// Uninitialised doubles on a cache-line boundary.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::size_t size) { reserve(size); }

  /// Makes room for `size` doubles. If that takes new memory, the contents are lost.
  /// AddressSanitizer reports any access beyond them.
  double* reserve(std::size_t size) {
    if (size > capacity_) grow(size);
    allow(data_, size * sizeof(double));
    forbid(data_ + size, (capacity_ - size) * sizeof(double));
    return data_;
  }
  double* data() const { return data_; }

 private:
  struct Release {
    std::size_t slot;
    void operator()(std::byte* memory) const;
  };

  void grow(std::size_t size);

  std::unique_ptr<std::byte, Release> memory_;
  double* data_ = nullptr;
  std::size_t capacity_ = 0;
};

}  // namespace gramfit::detail
