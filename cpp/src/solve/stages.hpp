#pragma once

#include <cmath>
#include <vector>

#include "passes/row_pass.hpp"
#include "values/moments_view.hpp"

namespace gramfit::detail {

/// Each stage gains 14 digits or more, and values span some 300.
inline constexpr int most_stages = 24;

/// A linear model of one target, held as a sum of stages, each a fit of what the earlier ones left.
///
/// A stage is subtracted in double-double, so it rounds a row by 1e-32 of that row's own terms. The
/// next stage takes what is left as data. Thus a wild row, however large, passes no error on to the
/// others, provided that no stage holds a parameter which is only that row's rounding.
class Stages {
 public:
  /// Columns of a block's `spare` that `subtract` fills.
  enum Spare : std::uint8_t { high, low, own_rounding, columns };

  /// `rounding` is the table's, and `target` the column of y.
  Stages(const Shape& shape, const double* rounding, size_t target)
      : shape_(shape), rounding_(rounding), target_(target) {}

  size_t target() const { return target_; }

  /// Adds the parameters of the target in a record, but for those whose terms are under
  /// `least_share` of the rest, and so not to be trusted. `sums` has the moments of X.
  void add(ConstRecordView record, ConstMomentsView sums, double least_share = least_margin);
  /// Adds the stages to the parameters of a target in a record.
  void add_to(RecordView record, size_t target) const;
  /// Parameter j of the model.
  DoubleDouble param(size_t j, DoubleDouble start = {}) const;

  /// Writes each row's residual, and the most that the rounding of its own values could explain.
  void subtract(const RowBlock& block) const;
  /// Only the former.
  void write_residuals(const RowBlock& block) const;
  /// After `subtract`: whether a row that takes part has more of a residual than that.
  static bool misses(const RowBlock& block, size_t i) {
    const bool present = block.roots()[i] != 0;
    const bool large = std::abs(block.spare(high)[i]) > block.spare(own_rounding)[i];
    return present & large;  // Without a branch, so that loops over rows are vectorised.
  }
  static bool misses_any(const RowBlock& block) {
    bool missed = false;
    for (size_t i = 0; i < block.rows; ++i) missed |= misses(block, i);
    return missed;
  }
  double work_per_row() const {
    return work::double_double_term * real(params_.size() / 2 + shape_.p);
  }

  /// Whether every column and the target are integers.
  bool all_whole() const;

 private:
  bool is_whole(size_t j) const;
  void measure_rounding(ConstMomentsView sums);

  Shape shape_;
  const double* rounding_;
  size_t target_;
  std::vector<double> params_;  ///< For each stage: the intercept, the slopes, their low parts.
  /// A row's own rounding is `floor_` plus these times the magnitudes of its x.
  std::vector<double> factors_;
  double floor_ = 0;
};

}  // namespace gramfit::detail
