#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "support/buffer.hpp"
#include "support/workers.hpp"

namespace gramfit::detail {

/// Numbers the distinct keys from 0, in their order. It holds nothing for each row, until
/// `keep_codes` is called. It borrows the keys.
class KeySlots {
 public:
  KeySlots(std::span<const std::int64_t> keys, Workers& workers);

  std::size_t size() const { return distinct_.size(); }
  std::size_t rows() const { return keys_.size(); }
  bool are_of(Keys keys) const { return keys.data() == keys_.data() && keys.size() == rows(); }
  const std::vector<std::int64_t>& distinct() const { return distinct_; }
  /// Whether no key is less than the one before it.
  bool sorted() const { return sorted_; }

  std::uint32_t of_row(std::size_t row) const {
    const std::int64_t key = keys_[row];
    if (!far_.empty()) return far_[place_of(key)].slot;
    const auto offset = static_cast<std::size_t>(key - lowest_);
    return near_.empty() ? static_cast<std::uint32_t>(offset) : near_[offset];
  }
  /// The slots of some rows. They are written to `space` unless they are kept.
  const std::uint32_t* codes(std::size_t first, std::size_t count, std::uint32_t* space) const;
  void keep_codes(Workers& workers);
  /// Those of all rows, once they are kept.
  const std::uint32_t* codes() const { return reinterpret_cast<std::uint32_t*>(codes_.data()); }

 private:
  struct Entry {
    std::int64_t key = 0;
    std::uint32_t slot = UINT32_MAX;  ///< That of a free place.
  };

  void number_near(std::size_t range, Workers& workers);
  void number_far(Workers& workers);
  /// Where a key is in `far_`, or would be.
  std::size_t place_of(std::int64_t key) const;

  std::span<const std::int64_t> keys_;
  std::vector<std::int64_t> distinct_;
  std::int64_t lowest_ = 0;
  bool sorted_ = true;
  std::vector<std::uint32_t> near_;  ///< Only for keys that lie close together, but with gaps.
  std::vector<Entry> far_;           ///< Only for keys that lie far apart: a hash table.
  Buffer codes_;
};

}  // namespace gramfit::detail
