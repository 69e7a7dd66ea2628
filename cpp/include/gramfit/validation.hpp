// How well a model predicts rows that it was not fitted to.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "gramfit/export.hpp"
#include "gramfit/options.hpp"

namespace gramfit {

/// Which rows are held out together.
struct Folds {
  /// The rows that are present are dealt at random into so many folds, as evenly as can be.
  std::size_t count = 10;
  std::uint64_t seed = 0;
  /// If given, each distinct key is a fold instead.
  Keys keys = {};
};

/// A penalty `alpha` is that of `fit_map`, and 0 is least squares. Means are weighted by weight
/// times count.
struct Validation {
  /// The mean squared error of all held-out rows. Its axes are alpha and target.
  std::vector<double> mse;
  /// Its standard error, from the spread of the folds. `leave_one_out` needs `residuals` for it.
  std::vector<double> std_errors;
  /// As `mse`, with a first axis of folds; NaN for a fold with no row. Empty for `leave_one_out`.
  std::vector<double> fold_mse;
  /// Of each fold and target: the mean square about its own mean.
  std::vector<double> fold_variance;
  /// The key of each fold or, if the rows were dealt, the fold of each row, with -1 for none.
  std::vector<std::int64_t> keys;
  /// How many folds had a level, or any other direction, that their training rows lacked. The
  /// coefficient that is then aliased counts as 0. Without a penalty, columns that add up to a
  /// constant keep it, as an intercept would.
  std::size_t unseen = 0;
  double nobs = 0, weight = 0;
  std::size_t dropped = 0;
};

/// Reads the rows once, and answers every fold and penalty from the folds' moments.
GRAMFIT_API Validation cross_validate(const Matrix& X, const Matrix& y, const Folds& folds,
                                      std::span<const double> alphas, const Options& options = {});

/// Each row is a fold, or with counts each copy of it. If `residuals` is not empty it receives y
/// less its prediction from the other rows, with the axes alpha, target and row, and NaN for a row
/// that takes no part.
GRAMFIT_API Validation leave_one_out(const Matrix& X, const Matrix& y,
                                     std::span<const double> alphas,
                                     std::span<double> residuals = {}, const Options& options = {});

}  // namespace gramfit
