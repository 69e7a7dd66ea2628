#pragma once

#include <span>
#include <vector>

#include "input/key_slots.hpp"
#include "input/table.hpp"

namespace gramfit::detail {

/// The absorbed factors of a table's rows. The one with the most levels comes first, and so on, and
/// all their levels are numbered in that order.
class Factors {
 public:
  Factors(const Table& table, std::span<const Keys> keys, Workers& workers);

  size_t size() const { return slots_.size(); }
  size_t rows() const { return slots_.front()->rows(); }
  const KeySlots& operator[](size_t f) const { return *slots_[f]; }
  std::span<const KeySlots* const> all() const { return slots_; }
  /// The place that a factor had among the keys.
  size_t given_place(size_t f) const { return static_cast<size_t>(slots_[f] - given_.data()); }
  /// The number of a factor's first level. That of `size()` is how many there are in all.
  size_t offset(size_t f) const { return offsets_[f]; }

  /// Each row's weight times its count, and 0 if it takes no part. Null if all are 1.
  const double* weights() const { return weights_.data(); }
  bool present(size_t row) const { return !weights() || weights()[row] > 0; }
  /// The largest of those over the smallest that is not 0.
  double weight_range() const { return weight_range_; }

  /// Whether each of a factor's levels lies within one cluster.
  bool is_nested(size_t f, const KeySlots& clusters) const;

  /// Of each level, once the first sums have given them. One of weight 0 has no rows.
  std::vector<double> level_weights;
  /// How many of a factor's levels have rows.
  size_t used_levels(size_t f) const;

 private:
  void weigh_rows(const Table& table, Workers& workers);

  std::vector<KeySlots> given_;
  std::vector<const KeySlots*> slots_;
  std::vector<size_t> offsets_{0};
  Buffer weights_;
  double weight_range_ = 1;
};

}  // namespace gramfit::detail
