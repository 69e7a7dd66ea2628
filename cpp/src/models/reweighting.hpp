#pragma once

#include <memory>
#include <vector>

#include "gramfit/noise.hpp"
#include "solve/fitter.hpp"
#include "support/stretches.hpp"

namespace gramfit::detail {

/// For each row, 0 in all if it takes no part.
struct RowValues {
  std::vector<double> response, residuals, weights, counts;
};

/// The residuals of a fit's first target. Throws Error if these are not its rows.
RowValues row_values(const Solution& solution, const Table& table, Workers& workers);

/// Writes a column of residuals for each target, 0 where `present` is. `out` may be the table's y.
void write_residuals(const Solution& solution, const Table& table, const double* present,
                     double* out, Workers& workers);

/// What the fits by iterated weighted least squares share. It starts from least squares and
/// leaves out the columns that are aliased there.
class Reweighting {
 public:
  Reweighting(const Matrix& X, const Column& y, const Options& options);

  const Solution& start() const { return *solution_; }
  double nobs() const { return solution_->record().nobs(); }
  size_t rows() const { return table_.rows(); }
  /// About the median distance of y from its median, ties left out: a yardstick for convergence
  /// that one wild value cannot stretch.
  double spread();
  const Table& table() const { return table_; }
  Workers& workers() { return workers_; }
  RowValues& values() { return values_; }

  /// Regresses `target` on X under `weights`, and writes what is left of it unless `left` is empty.
  /// Returns the weighted sum of squares of the fitted values.
  double regress(const std::vector<double>& target, const std::vector<double>& weights,
                 std::vector<double>& left);
  /// Moves the parameters by a share of the last regression.
  void advance(double share);
  /// Recomputes the residuals from the parameters.
  void refresh();
  /// Goes back to the parameters of an earlier copy of `start()`.
  void restart(const Solution& from);
  void restart_at_zero();
  /// Adds the parameters of a fit to the centred columns.
  void add_centred(const Solution& step);

  /// `variance` is the factor on inverse(X'WX) in the covariance.
  RobustFit finish(const RobustModel& noise, double variance);

 private:
  Table table_;
  Workers workers_;
  std::shared_ptr<Solution> solution_, step_;
  RowValues values_;
  std::vector<Column> kept_;
  std::vector<double> rounding_;
  std::unique_ptr<Fitter> fitter_;
};

}  // namespace gramfit::detail
