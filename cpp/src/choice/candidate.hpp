#pragma once

#include <span>
#include <vector>

#include "choice/subspace.hpp"
#include "gramfit/selection.hpp"

namespace gramfit::detail {

/// What a search is given.
struct Choices {
  Criterion by;
  Shape shape;
  std::vector<Term> terms;
  /// For each term, those that need it, directly or not, in rising order.
  std::vector<std::vector<size_t>> dependents;
  std::vector<bool> kept;
  double nobs, log_weight, weight;

  /// What each unit of rank adds to the score.
  double penalty() const;
};

/// One model in a search: a set of terms, and its fit to all rows or to each fold's training rows.
class Candidate {
 public:
  struct Score {
    double value;   ///< By the criterion.
    double misfit;  ///< The same without the penalty on the slopes. More columns never raise it.
    size_t columns;
    bool allowed;  ///< It has a parameter, and leaves a degree of freedom.

    /// Where rounding alone parts two scores, the model with fewer columns is the better.
    bool beats(const Score& other) const;
  };
  using Terms = std::span<const size_t>;

  /// It starts with no term.
  Candidate(const Choices& choices, std::vector<Subspace> fits);

  bool has(size_t term) const { return has_[term]; }
  /// How many of a term's columns are not aliased. Such columns are independent in any subset too.
  size_t least_rank(size_t term) const;

  void add(size_t term);
  void drop(Terms terms, bool for_good = false);

  Score score() const { return after({}, true); }
  /// That of the model with these terms added or dropped.
  Score after(Terms terms, bool adding) const;

 private:
  Subspace::Columns columns_of(Terms terms) const;

  const Choices* choices_;
  std::vector<Subspace> fits_;
  std::vector<bool> has_;
  size_t columns_ = 0;
  mutable std::vector<size_t> listed_;
  mutable std::vector<double> squares_, space_;
};

}  // namespace gramfit::detail
