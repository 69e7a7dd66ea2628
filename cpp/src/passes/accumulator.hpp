#pragma once

#include <span>

#include "input/table.hpp"
#include "passes/gram.hpp"

namespace gramfit::detail {

/// Turns rows into moments, and keeps its memory for the next rows.
class Accumulator {
 public:
  Accumulator(size_t p, size_t k);

  /// The moments of the last pass.
  MomentsView sums() { return {sums_, p_, k_, precision_}; }
  ConstMomentsView sums() const { return {sums_, p_, k_, precision_}; }

  /// The plain pass. Returns how much the shifts' distance from the means has multiplied its
  /// rounding errors: at least 1, and infinite if the sums are of no use. Throws on invalid values.
  double plain(const Rows& rows, Workers& workers);

  /// The extended pass. Throws on invalid values, and on columns out of range.
  void extended(const Rows& rows, Workers& workers);

  /// The same, but returns false in place of throwing, unless a value beside sparse ones is
  /// invalid.
  bool try_extended(const Rows& rows, Workers& workers) {
    return sum_extended(rows, nullptr, workers);
  }

  /// The same, reading sparse columns as dense ones.
  bool try_dense(const Rows& rows, Workers& workers) { return sum_dense(rows, nullptr, workers); }

  /// The same, but brings such columns into range. Returns the power of two by which it
  /// multiplied each column, or nothing if there was no need.
  std::span<const double> extended_rescaled(const Rows& rows, Workers& workers);

  /// Makes later extended passes on one thread allocate nothing.
  void reserve() { gram_.reserve(p_ + k_); }
  /// Memory for other use between passes. Fresh pages cost as much as a pass over them.
  Buffer& spare_memory() { return gram_.spare_memory(); }

 private:
  bool sum(const Rows& rows, Precision precision, const double* scale, Workers& workers,
           bool guess);
  bool sum_sparse(const Rows& rows, Workers& workers);
  bool finish(const Rows& rows, const kernels::Tally& tally, Workers& workers);
  bool sum_extended(const Rows& rows, const double* scale, Workers& workers);
  bool sum_dense(const Rows& rows, const double* scale, Workers& workers);
  void lengthen_means();
  size_t integers_past(const Table& table, double limit) const;
  double inflation() const;
  bool weight_in_range() const;
  bool in_range(size_t j) const;
  [[noreturn]] void refuse_range(const Table& table) const;

  size_t p_, k_;
  Precision precision_ = Precision::extended;
  Gram gram_;
  Buffer memory_;
  double *sums_, *shift_, *scale_, *nonzero_;
};

/// The extended pass into other memory. Returns false if a value is invalid or out of range.
bool extended_moments(const Rows& rows, Workers& workers, MomentsView out);

}  // namespace gramfit::detail
