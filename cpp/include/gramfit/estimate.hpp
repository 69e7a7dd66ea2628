#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "gramfit/export.hpp"
#include "gramfit/options.hpp"
#include "gramfit/views.hpp"

namespace gramfit {

namespace detail {
struct Solution;
}

/// What every fitted linear model has: parameters, their uncertainty, and predictions.
///
/// An estimate is an immutable value that holds no reference to the data. Copies are cheap, and
/// any number of threads may read one. Spans stay valid until it is destroyed or assigned to.
/// `target` picks a column of y; one that does not exist is an Error.
class GRAMFIT_API Estimate {
 public:
  /// Has no parameters and no targets.
  Estimate();

  std::size_t columns() const;
  std::size_t targets() const;
  bool has_intercept() const;

  /// The intercept, if there is one, then a slope for each column.
  std::span<const double> params(std::size_t target = 0) const;
  double intercept(std::size_t target = 0) const;
  std::span<const double> coef(std::size_t target = 0) const;
  std::span<const double> std_errors(std::size_t target = 0) const;
  /// The covariance of `params`, square and symmetric. Computed on each call. Reads `poll`.
  std::vector<double> cov(std::size_t target = 0, const Options& options = {}) const;

  /// Whether a parameter's column is, to rounding, a combination of the earlier ones. If so its
  /// coefficient is 0 and its standard error NaN.
  bool aliased(std::size_t param) const;
  /// For an aliased parameter, the slopes of that combination; otherwise zeros.
  std::vector<double> dependence(std::size_t param) const;
  std::size_t rank() const;
  /// One over the smallest margin of a column that was kept: 1 for orthogonal columns.
  double condition() const;
  /// The sum of the counts of the rows that took part.
  double nobs() const;
  /// How many rows `Missing::drop` left out.
  std::size_t dropped() const;

  // The next three write one value for each row and target, row-major, NaN where the row has NaN.
  // Of the options they read `threads` and `poll`, and refuse weights and counts. A fit with
  // effects needs `absorb`, and gives NaN where it lacks a level or the data do not link the row's
  // levels.

  void predict(const Matrix& X, std::span<double> out, const Options& options = {}) const;
  void residuals(const Matrix& X, const Matrix& y, std::span<double> out,
                 const Options& options = {}) const;
  /// The standard error of each prediction as an estimate of the mean. It is infinite for a row
  /// that breaks the relation by which a column is aliased, since the data say nothing of it.
  void mean_errors(const Matrix& X, std::span<double> out, const Options& options = {}) const;

  std::vector<double> predict(const Matrix& X) const;
  std::vector<double> residuals(const Matrix& X, const Matrix& y) const;

  /// In the format of docs/formats.md. Each kind of estimate has its own `from_bytes`.
  std::vector<std::byte> to_bytes() const;

  // For the library's own use.
  explicit Estimate(std::shared_ptr<detail::Solution> solution);
  const detail::Solution& solution() const;

 private:
  friend class Moments;
  std::shared_ptr<detail::Solution> solution_;
};

/// Predictions at any parameters: those of each target in turn, and a value for each row and
/// target, row-major. Reads `intercept`, `missing`, `threads` and `poll`.
GRAMFIT_API void predict(const Matrix& X, std::span<const double> params, std::span<double> out,
                         const Options& options = {});

}  // namespace gramfit
