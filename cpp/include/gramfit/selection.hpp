// Choosing the columns of a model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "gramfit/moments.hpp"
#include "gramfit/validation.hpp"

namespace gramfit {

/// The most terms, beside those that are kept, among which the best subset is sought. The smaller
/// limit holds where every subset must be tried: by cross-validation, or if all terms together
/// leave no degree of freedom.
inline constexpr std::size_t max_bounded_terms = 40, max_enumerated_terms = 16;

/// What is minimised. It is summed over the targets.
enum class Criterion : std::uint8_t { bic, aic, cv };

/// Columns that enter and leave together.
struct Term {
  std::vector<std::size_t> columns;
  /// The terms without which it may not be in the model, as an interaction needs its main effects.
  std::vector<std::size_t> needs = {};
};

struct SelectionOptions {
  Criterion by = Criterion::bic;
  /// Find the best of all subsets. Otherwise it starts from `keep`, and adds or drops one term at a
  /// time until no such step helps.
  bool best = false;
  /// No column may be in two. By default each column is a term.
  std::span<const Term> terms = {};
  /// Terms that must be in the model.
  std::span<const std::size_t> keep = {};
  Folds folds = {};
};

struct Selection {
  struct Step {
    std::size_t term;
    bool added;
    double score;  ///< After the step.
  };

  /// Those that were chosen, rising.
  std::vector<std::size_t> terms, columns;
  /// The score of `keep` alone, and the steps from there. For the best subset, they add its terms
  /// in the order in which they help most.
  double start = 0;
  std::vector<Step> path;
  /// On those columns, and the rows that all columns have.
  Fit fit;
};

GRAMFIT_API Selection select_columns(const Matrix& X, const Matrix& y,
                                     const SelectionOptions& selection = {},
                                     const Options& options = {});
/// Moments cannot be cross-validated. Reads `intercept`, `threads` and `poll`.
GRAMFIT_API Selection select_columns(const Moments& moments, const SelectionOptions& selection = {},
                                     const Options& options = {});

}  // namespace gramfit
