#pragma once

#include <algorithm>
#include <memory>
#include <span>

#include "support/numbers.hpp"
#include "values/double_double.hpp"
#include "values/shape.hpp"

namespace gramfit::detail {

/// A *record*: the numbers that one least-squares fit reports. It borrows `size(shape)` doubles.
template <class T>
class BasicRecordView {
 public:
  static size_t size(const Shape& shape) { return Layout{shape.params(), shape.k}.size(); }

  BasicRecordView(T* data, const Shape& shape) : data_(data), shape_(shape) {}
  operator BasicRecordView<const T>() const { return {data_, shape_}; }

  const Shape& shape() const { return shape_; }
  /// The record that lies `count` places on, in an array of them.
  BasicRecordView operator+(size_t count) const { return {data_ + count * size(shape_), shape_}; }

  T& nobs() const { return data_[Layout::nobs]; }
  /// The sum of count * log(weight).
  T& log_weight() const { return data_[Layout::log_weight]; }
  T& rank() const { return data_[Layout::rank]; }
  T& condition() const { return data_[Layout::condition]; }
  /// The parameter of the intercept or the first constant column, counted from 1; 0 if none.
  T& constant() const { return data_[Layout::constant]; }

  /// What the solver minimised. NaN if there is no fit.
  T& rss(size_t target) const { return data_[layout().rss(target)]; }
  /// The sum of squares that the model explains, about the mean if it has a constant.
  T& explained(size_t target) const { return data_[layout().explained(target)]; }
  /// The intercept, if there is one, and then the slopes.
  std::span<T> params(size_t target) const { return run(layout().values(target)); }
  std::span<T> slopes(size_t target) const { return params(target).subspan(shape_.lead()); }
  /// How far apart the numbers of one target and the next lie.
  size_t target_step() const { return layout().rss(1) - layout().rss(0); }
  /// What rounding took from the parameters. Predictions add it back.
  std::span<T> low_parts(size_t target) const { return run(layout().low(target)); }
  /// Both, one after the other, as `Kernels::combine_each` takes them.
  std::span<T> params_and_low_parts(size_t target) const {
    return {params(target).data(), 2 * shape_.params()};
  }
  Stored<T> param(size_t target, size_t j) const {
    return {params(target)[j], low_parts(target)[j]};
  }
  std::span<T> std_errors(size_t target) const { return run(layout().errors(target)); }

  /// rss / df_resid, or NaN if no degree of freedom is left.
  double residual_variance(size_t target) const {
    const double freedom = nobs() - rank();
    return freedom > 0 ? rss(target) / freedom : not_a_number;
  }

  /// Whether the solver marked a target as weak, which it does by the sign of its rss.
  bool is_marked(size_t target) const { return layout::is_marked(rss(target)); }
  bool any_marked() const {
    for (size_t t = 0; t < shape_.k; ++t) {
      if (is_marked(t)) return true;
    }
    return false;
  }

  /// Takes another record of the same shape.
  void assign(BasicRecordView<const T> other) const {
    std::copy_n(other.data(), size(shape_), data_);
  }
  /// Takes a target's rss, parameters and standard errors from a target of another record.
  void take(size_t target, BasicRecordView<const T> other, size_t its_target) const {
    rss(target) = other.rss(its_target);
    std::ranges::copy(other.params(its_target), params(target).begin());
    std::ranges::copy(other.low_parts(its_target), low_parts(target).begin());
    std::ranges::copy(other.std_errors(its_target), std_errors(target).begin());
  }

  /// Makes it the record of a fit that had too few rows.
  void leave_unmade(double observations) const {
    layout::leave_unmade(layout(), observations, data_);
  }

  /// For the kernels.
  T* data() const { return data_; }

 private:
  using Layout = layout::Record;

  Layout layout() const { return {shape_.params(), shape_.k}; }
  std::span<T> run(size_t place) const { return {data_ + place, shape_.params()}; }

  T* data_;
  Shape shape_;
};

using RecordView = BasicRecordView<double>;
using ConstRecordView = BasicRecordView<const double>;

/// A record that owns its memory, which starts as zeros.
class OwnedRecord : public RecordView {
 public:
  explicit OwnedRecord(const Shape& shape)
      : OwnedRecord(std::make_unique<double[]>(size(shape)), shape) {}

 private:
  OwnedRecord(std::unique_ptr<double[]> memory, const Shape& shape)
      : RecordView(memory.get(), shape), memory_(std::move(memory)) {}

  std::unique_ptr<double[]> memory_;
};

}  // namespace gramfit::detail
