// Least squares whose answer is the parameters alone, as scikit-learn's estimators have it.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "gramfit/estimate.hpp"
#include "gramfit/moments.hpp"

namespace gramfit {

/// For each target in turn, the intercept, which is 0 if none was fitted, and then the slopes.
struct Coefficients {
  std::size_t columns = 0;
  std::vector<double> params;
  /// What rounding took from each of `params`. With it, a large offset costs predictions nothing.
  std::vector<double> low;
};

/// Writes a value for each row and target, row-major. Reads `missing`, `threads` and `poll`.
GRAMFIT_API void predict(const Matrix& X, const Coefficients& coefficients, std::span<double> out,
                         const Options& options = {});

/// A model for each column, which predicts that column less its mean.
GRAMFIT_API Coefficients centring(const Moments& moments);

/// The shortest slopes that fit as those of an estimate from these moments do: aliased columns take
/// their share. If the kept columns are so nearly dependent that this would change the fit, the
/// slopes stay as they are. Reads `threads` and `poll`.
GRAMFIT_API Coefficients least_norm(const Estimate& estimate, const Moments& moments,
                                    const Options& options = {});

/// For fewer rows than columns, or for sparse columns that include the dummies of a large category:
/// the shortest slopes that minimise RSS + alpha |slopes|^2. `alphas` has a value for each target.
/// It writes `params` and `low` as `Coefficients` has them, but leaves a low part that is 0 as it
/// finds it. It returns the rank: of the centred X if the last alpha is 0, and else of the
/// penalised one. It returns nothing where the columns' own moments are the better way: if they are
/// few, or are within the limit and keep more digits.
GRAMFIT_API std::optional<std::size_t> shortest_fit(const Matrix& X, const Matrix& y,
                                                    std::span<const double> alphas,
                                                    std::span<double> params, std::span<double> low,
                                                    const Options& options = {});

/// Minimises RSS + alpha |slopes|^2 over slopes of 0 or more, with the accuracy of `Moments::fit`
/// on the columns that it uses. `alphas` has a value for each target, or is empty for no penalty.
/// Where several answers fit alike, it gives one whose columns are independent. Reads `intercept`,
/// `threads` and `poll`.
GRAMFIT_API Coefficients non_negative(const Moments& moments, std::span<const double> alphas = {},
                                      const Options& options = {});
/// The same, given also the rows and options that made the moments. It reads the rows only for a
/// target that is fitted almost exactly, as beside a wild row, where moments lose digits.
GRAMFIT_API Coefficients non_negative(const Moments& moments, const Matrix& X, const Matrix& y,
                                      std::span<const double> alphas = {},
                                      const Options& options = {});

/// Those of the weighted X, centred if there is an intercept: largest first, and as many as it has
/// rows or columns, whichever is fewer. They are those of an X whose columns differ by at most
/// 2e-14 sqrt(columns) of their own norms. Reads `intercept`, `threads` and `poll`.
GRAMFIT_API std::vector<double> singular_values(const Moments& moments,
                                                const Options& options = {});
/// The same from rows, of which there may be far fewer than columns.
GRAMFIT_API std::vector<double> singular_values(const Matrix& X, const Options& options = {});

}  // namespace gramfit
