#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "input/key_slots.hpp"
#include "support/buffer.hpp"
#include "support/workers.hpp"

namespace gramfit::detail {

/// Rows sorted by key, keeping their order within each group.
class Grouping {
 public:
  Grouping(std::span<const std::int64_t> row_keys, Workers& workers);
  /// The same without `keys`, from slots whose codes are kept.
  Grouping(const KeySlots& slots, Workers& workers);

  /// The row at each position; null if the rows were already in order.
  const std::size_t* order() const { return reinterpret_cast<const std::size_t*>(order_.data()); }

  std::vector<std::int64_t> keys;
  /// The position of each group's first row, and then the number of rows.
  std::vector<std::size_t> starts;

 private:
  bool take_sorted(std::span<const std::int64_t> row_keys);
  void sort(const KeySlots& slots, Workers& workers);

  Buffer order_;
};

}  // namespace gramfit::detail
