#pragma once

#include <vector>

#include "choice/training.hpp"
#include "gramfit/validation.hpp"
#include "input/key_slots.hpp"
#include "input/table.hpp"

namespace gramfit::detail {

/// The moments of each fold of a table, from one pass.
class FoldMoments {
 public:
  /// Throws Error unless two folds have rows.
  FoldMoments(const Table& table, const Folds& folds, Workers& workers);

  size_t size() const { return size_; }
  ConstMomentsView fold(size_t index) const { return at(index); }
  ConstMomentsView all() const { return at(size_); }
  /// As `each_training`, for the folds that have rows.
  void each(VisitTraining visit, Workers& workers) const;

  /// As `Validation::keys`.
  std::vector<std::int64_t> keys;

 private:
  MomentsView at(size_t index) const { return MomentsView(memory_.data(), p_, k_) + index; }
  void sum_dense(const Table& table, const KeySlots& slots, Workers& workers);
  void sum_sparse(const Table& table, const KeySlots& slots, Workers& workers);

  size_t p_, k_, size_ = 0;
  Buffer memory_;  ///< The folds, all rows, and no rows.
};

/// Writes moments from which a model without an intercept has the residuals that the held-out rows
/// have under the training rows' intercept, if there is one, and the same slopes.
void write_held_out(ConstMomentsView held, ConstMomentsView training, bool intercept,
                    MomentsView out);

}  // namespace gramfit::detail
