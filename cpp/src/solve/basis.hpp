#pragma once

#include <span>
#include <vector>

#include "solve/dense.hpp"
#include "support/vectors.hpp"
#include "support/workers.hpp"
#include "values/solution.hpp"

namespace gramfit::detail {

/// The upper triangular T with params = T * (coordinates in the orthonormal basis), so that a
/// covariance M in that basis is T M T' for the parameters. Aliased columns of T are zero.
class Basis {
 public:
  Basis(const Shape& shape, ConstFactorView factor) : shape_(shape), factor_(factor) {}
  explicit Basis(const Solution& solution) : Basis(solution, solution.with_factor().factor()) {}

  double operator()(size_t i, size_t j) const;
  std::vector<double> row(size_t i) const;
  /// The norms of its rows, which are the standard errors for a variance of 1; NaN if aliased.
  std::vector<double> unit_errors() const;
  /// The same matrix but for the means' part: it takes centred rows into the basis.
  Dense of_centred() const;
  /// T times a row-major lower triangle.
  Dense times(std::span<const double> lower, Workers& workers) const;
  /// T M T', with M = F F' for the meat F or, if that is empty, `variance` times the identity. Rows
  /// and columns whose standard error is NaN are NaN, as are those that the meat
  /// cannot tell from rounding: `least` is the `least_error`. Throws Error if float64 cannot hold
  /// it.
  std::vector<double> covariance(double variance, std::span<const double> meat,
                                 const double* std_errors, Workers& workers,
                                 double least = 0) const;

 private:
  Dense matrix() const;

  Shape shape_;
  ConstFactorView factor_;
};

/// A direction has an undefined variance if more than this share of its length lies in `undefined`.
inline constexpr double undefined_share = 1e-6;

/// Sets the variance of a target's noise, and its standard errors from those for a variance of 1.
void set_variance(Solution& solution, size_t target, double variance,
                  std::span<const double> units);

/// Sets every standard error, as `error_along` would give it.
void write_errors(Solution& solution, Workers& workers);

/// The least robust standard error, in a direction of length 1, that is more than rounding.
double least_error(const Solution& solution, size_t target);

/// The standard error of a' (coordinates). It is NaN if rows of leverage 1 leave it undefined, or
/// if the scores cancel in that direction and leave only their rounding.
double error_along(const Solution& solution, size_t target, std::span<const double> a);

}  // namespace gramfit::detail
