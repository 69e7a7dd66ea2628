#pragma once

#include <optional>

#include "models/centred_rows.hpp"
#include "models/spectrum.hpp"
#include "passes/accumulator.hpp"
#include "values/solution.hpp"

namespace gramfit::detail {

/// Ridge regression with fewer rows than columns. With Z the centred rows and K = Z Z', the slopes
/// are Z' a, where (K + alpha) a = y. K is the moments of Z', so the same passes and solver serve.
class Dual {
 public:
  /// Whether it is the quicker way.
  static bool suits(size_t rows, size_t columns);

  Dual(const Table& table, bool intercept, Workers& workers);

  const CentredRows& rows() const { return rows_; }
  /// The solution of K + alpha, whose parameters are a.
  const Solution& inner() const { return inner_; }

  /// Returns false if the penalty has drowned in rounding beside rows that depend on each other.
  bool solve(double alpha);
  /// The same with no penalty, for the least-squares slopes of least norm. Returns whether the rank
  /// is clear, so that the aliasing rule would find the same among the columns.
  bool solve_shortest();

  /// Of the last solve: writes the slopes of `count` targets from `first` on, `step` doubles apart,
  /// and gives their intercepts.
  std::vector<DoubleDouble> write_slopes(size_t first, size_t count, double* slopes, size_t step);
  /// Whether the slopes that were last written keep the promise, although the rows were rounded.
  bool keeps_promise() const { return keeps_promise_; }
  /// y' a.
  double along_target(size_t target) const;

  Spectrum spectrum(std::span<const size_t> targets);

 private:
  void take_moments(Precision precision);
  void take_levels_off();
  bool solve(double alpha, const double* rounding);
  void set_targets(std::span<const double> values);
  double usual_squares() const;

  const Table& table_;
  bool intercept_;
  Workers& workers_;
  CentredRows rows_;
  Accumulator accumulator_;
  double inflation_ = 1;
  Buffer memory_;
  MomentsView sums_;  ///< K, with y for its products with the targets.
  std::vector<double> least_rounding_;
  Solution inner_;
  bool keeps_promise_ = false;
};

}  // namespace gramfit::detail
