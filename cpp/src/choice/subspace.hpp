#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "solve/square_root.hpp"

namespace gramfit::detail {

/// The fit of one problem on a changing set of its columns, by updates to its square root.
///
/// Each variable is a vector: its coordinates among the fitted rows, and then any among held-out
/// ones, which follow every step but take no part in the products. A column outside the model, like
/// a target, holds its residual on the model. One inside holds its *dual*: the vector in the
/// model's span whose product is 1 with it and 0 with the others.
class Subspace {
 public:
  using Columns = std::span<const size_t>;

  /// It starts with no column. `held` may be null. It is that of `write_held_out`.
  Subspace(ConstMomentsView sums, const double* rounding, bool intercept, const SquareRoot& fitted,
           const SquareRoot* held);

  size_t rank() const { return rank_; }
  /// Whether a column is in the model and not aliased.
  bool is_kept(size_t column) const { return states_[column] == State::kept; }

  void add(Columns columns);
  /// If `for_good`, neither these nor any other column outside the model is added later.
  void drop(Columns columns, bool for_good);

  /// These write each target's residual sum of squares after such a change, without making it. That
  /// is of the held-out rows if there are any. They return the rank. `space` is workspace.
  size_t try_adding(Columns columns, double* squares, std::vector<double>& space) const;
  size_t try_dropping(Columns columns, double* squares, std::vector<double>& space) const;

 private:
  enum class State : std::uint8_t { outside, kept, aliased };

  /// What copies share. Columns are scaled to a norm of 1.
  struct Given {
    size_t p, k, fitted, size;
    bool holds_out;
    std::vector<double> vectors;
    std::vector<double> slacks;  ///< Of the columns, for the aliasing rule.
    double most_slack = 0;
    std::vector<double> unexplained, least_squares;  ///< Of each target.
  };

  double* vector(size_t j) { return &vectors_[j * given_->size]; }
  const double* vector(size_t j) const { return &vectors_[j * given_->size]; }
  const double* original(size_t j) const { return &given_->vectors[j * given_->size]; }
  double product(const double* a, const double* b) const { return cpu().dot(a, b, given_->fitted); }
  void add_multiple(const double* a, double factor, double* out) const {
    cpu().add_multiple(a, factor, given_->size, out);
  }

  bool is_aliased(size_t column, double squares) const;
  void add_one(size_t column);
  /// `vectors` has the residuals of some columns and then those of the targets. Returns how many
  /// columns were kept, which is at most `room`.
  size_t fit_residuals(Columns columns, size_t room, double* vectors, double* squares) const;

  std::shared_ptr<const Given> given_;
  std::vector<double> vectors_;
  std::vector<State> states_;
  size_t rank_ = 0, aliased_ = 0;
};

}  // namespace gramfit::detail
