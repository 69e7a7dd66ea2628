#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "gramfit/fit.hpp"
#include "kernels/dispatch.hpp"
#include "support/buffer.hpp"
#include "support/numbers.hpp"

namespace gramfit::detail {

struct Shape {
  size_t p = 0, k = 0;
  bool intercept = false;

  size_t lead() const { return intercept ? 1 : 0; }
  size_t params() const { return p + lead(); }
  Record record() const { return {params(), k}; }
  Factor factor() const { return {p}; }
  void check_target(size_t target) const;
};

/// The values are stored, so they never change.
enum class Kind : std::uint8_t { gaussian = 0, map = 1, robust = 2 };

/// What an Estimate holds.
///
/// The factor defines a basis in which the columns are orthonormal: a row x becomes
/// q = (1 / sqrt(weight), (x - mean)' B). Covariances are kept in that basis, where they are well
/// conditioned: `variance(t)` times the identity, or F F' for each target's lower triangular
/// F in `meat`.
struct Solution : Shape {
  Kind kind = Kind::gaussian;
  Covariance covariance = Covariance::classical;
  bool extended = true;
  size_t dropped = 0, clusters = 0, unit_leverage_rows = 0;
  std::array<double, 4> details{};  ///< Their meaning depends on the kind.
  /// The record, the factor, the means of columns and targets, their low parts, the variances.
  std::vector<double> values;
  std::vector<double> meat;
  /// Likewise the factor of the projection onto the directions whose variance rows of leverage 1
  /// leave undefined, if any.
  std::vector<double> undefined;

  void resize(const Shape& shape);
  /// Takes the means and the counts from the moments, and the variances from the record.
  void complete(State state);

  size_t factor_at() const { return record().size(); }
  size_t means_at() const { return factor_at() + factor().size(); }
  size_t variances_at() const { return means_at() + 2 * (p + k); }
  size_t size() const { return variances_at() + k; }

  const double* factor_values() const { return values.data() + factor_at(); }
  double mean(size_t j) const { return values[means_at() + j]; }
  double mean_low(size_t j) const { return values[means_at() + p + k + j]; }
  double weight() const { return factor_values()[Factor::weight]; }
  double variance(size_t target) const { return values[variances_at() + target]; }
  /// Sets the variance of the noise, and the standard errors that follow from it.
  void set_variance(size_t target, double variance);
  bool aliased(size_t param) const {
    return param >= lead() && factor_values()[factor().pivots() + param - lead()] == 0;
  }

  /// Workspace for refitting. A copy starts without it.
  struct Workspace : Buffer {
    Workspace() = default;
    Workspace(const Workspace& /*other*/) : Buffer() {}
    Workspace& operator=(const Workspace&) = delete;
  } workspace;
};

/// Refuses a model with neither columns nor an intercept.
void require_params(const Shape& shape);

}  // namespace gramfit::detail
