#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "support/buffer.hpp"
#include "support/workers.hpp"

namespace gramfit::detail {

/// Numbers the distinct keys from 0, in their order. It holds nothing for each row.
class KeySlots {
 public:
  KeySlots(std::span<const std::int64_t> keys, Workers& workers);

  std::size_t size() const { return distinct_.size(); }
  std::int64_t key(std::size_t slot) const { return distinct_[slot]; }
  std::size_t of_row(std::size_t row) const {
    if (!far_.empty()) return far_.find(keys_[row])->second;
    const auto offset = static_cast<std::size_t>(keys_[row] - distinct_[0]);
    if (words_.empty()) return offset;
    const Word& word = words_[offset / 64];
    const std::uint64_t below = (std::uint64_t{1} << (offset % 64)) - 1;
    return word.before + static_cast<std::size_t>(std::popcount(word.present & below));
  }

 private:
  /// Of 64 consecutive values: which are keys, and how many keys are less than them all.
  struct Word {
    std::uint64_t present = 0;
    std::size_t before = 0;
  };

  void number_near(std::int64_t lowest, std::uint64_t range, Workers& workers);
  void number_far(Workers& workers);

  std::span<const std::int64_t> keys_;
  std::vector<std::int64_t> distinct_;
  std::vector<Word> words_;  ///< Only for keys that lie close together, but with gaps.
  std::unordered_map<std::int64_t, std::size_t> far_;  ///< Only for keys that lie far apart.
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
