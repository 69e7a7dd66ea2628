#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "buffer.hpp"
#include "workers.hpp"

namespace gramfit::detail {

/// Maps keys to slots: in the keys' order, one slot for each, and not many more slots than rows.
class KeySlots {
 public:
  KeySlots(std::span<const std::int64_t> keys, Workers& workers);

  std::size_t size() const { return size_; }
  std::size_t of_row(std::size_t row) const {
    return ranks_.empty() ? static_cast<std::size_t>(keys_[row] - lowest_) : ranks_[row];
  }
  std::int64_t key(std::size_t slot) const {
    return ranks_.empty() ? lowest_ + static_cast<std::int64_t>(slot) : distinct_[slot];
  }

 private:
  std::span<const std::int64_t> keys_;
  std::int64_t lowest_ = 0;
  std::size_t size_ = 0;
  // Only for keys that lie far apart.
  std::vector<std::size_t> ranks_;
  std::vector<std::int64_t> distinct_;
};

/// Rows sorted by key, keeping their order within each group.
class Grouping {
 public:
  Grouping(std::span<const std::int64_t> row_keys, Workers& workers);

  /// The row at each position; null if the rows were already in order.
  const std::size_t* order() const { return reinterpret_cast<const std::size_t*>(order_.data()); }

  std::vector<std::int64_t> keys;
  /// The position of each group's first row, and then the number of rows.
  std::vector<std::size_t> starts;

 private:
  bool take_sorted(std::span<const std::int64_t> row_keys);
  void sort(std::span<const std::int64_t> row_keys, Workers& workers);

  Buffer order_;
};

}  // namespace gramfit::detail
