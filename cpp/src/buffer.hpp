#pragma once

#include <cstddef>
#include <memory>

namespace gramfit::detail {

/// Uninitialised doubles on a cache-line boundary.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::size_t size) { reserve(size); }

  /// Makes room for `size` doubles. If that takes new memory, the contents are lost.
  double* reserve(std::size_t size) {
    if (size > capacity_) grow(size);
    return data_;
  }
  double* data() const { return data_; }

 private:
  void grow(std::size_t size);

  std::unique_ptr<std::byte[]> memory_;
  double* data_ = nullptr;
  std::size_t capacity_ = 0;
};

}  // namespace gramfit::detail
