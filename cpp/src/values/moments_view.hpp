#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "values/double_double.hpp"
#include "values/layouts.hpp"

namespace gramfit::detail {

/// The centred moments of `p` columns and `k` targets. It borrows `size(p, k)` doubles that start
/// on a cache line. A *variable* is a column or a target; target t is variable p + t.
template <class T>
class BasicMomentsView {
 public:
  static size_t size(size_t p, size_t k) { return Layout{nullptr, p, k}.size(); }

  BasicMomentsView(T* data, size_t columns, size_t targets, Precision pass = Precision::extended)
      : p(columns), k(targets), precision(pass), data_(data) {}
  operator BasicMomentsView<const T>() const { return {data_, p, k, precision}; }

  size_t p, k;
  Precision precision;  ///< Of the least precise pass that any of the rows went through.
  size_t width() const { return p + k; }

  /// The sum of weight * count.
  Stored<T> weight() const { return at(Layout::weight); }
  /// The sum of the counts.
  T& nobs() const { return data_[Layout::nobs]; }
  /// The sum of count * log(weight).
  T& log_weight() const { return data_[Layout::log_weight]; }
  /// How many rows are present, and how many were dropped as missing.
  T& rows() const { return data_[Layout::rows]; }
  T& dropped() const { return data_[Layout::dropped]; }

  Stored<T> mean(size_t variable) const { return at(Layout::mean + variable); }
  /// The high parts of all means.
  std::span<T> means() const { return {data_ + Layout::mean, width()}; }
  /// 1 if the means have third terms, as those of long integers do, and else 0.
  T& long_means() const { return data_[Layout::long_means]; }
  /// What two terms leave of a mean.
  T& third_term(size_t variable) const { return data_[layout().third() + variable]; }
  /// Just after `Kernels::centre`: how far a mean lies from its shift.
  DoubleDouble gap(size_t variable) const { return at(layout().gap() + variable).value(); }
  /// Just before it: the weighted sum of a variable, less its shift.
  void set_gap(size_t variable, DoubleDouble sum) const { at(layout().gap() + variable).set(sum); }
  /// The centred sum of squares of a variable.
  Stored<T> squares(size_t variable) const { return at(layout().diagonal(variable)); }
  /// The centred product of two variables, in either order. At least one must be a column.
  Stored<T> product(size_t i, size_t j) const {
    return at(layout().cross(std::min(i, j)) + std::max(i, j));
  }
  /// The sum of squares of a variable, about its mean or about 0.
  double squared_norm(size_t variable, bool centred) const {
    const double offset = centred ? 0 : mean(variable).hi;
    return squares(variable).hi + weight().hi * offset * offset;
  }

  /// Counts a row whose values have been merged in.
  void count_row(double row_weight, double count) const {
    nobs() += count;
    rows() += 1;
    if (row_weight != 1) log_weight() += count * std::log(row_weight);
  }
  void clear() const { std::fill_n(data_, size(p, k), 0.0); }
  /// Takes other moments of the same size.
  void assign(BasicMomentsView<const T> other) const {
    std::copy_n(other.data(), size(p, k), data_);
  }
  /// The same, but only the places that are in use, so that the others stay as they are.
  void assign_used(BasicMomentsView<const T> other) const {
    const Layout in = layout();
    for (const size_t plane : {size_t{0}, in.low()}) {
      const auto copy = [&](size_t begin, size_t end) {
        std::copy(other.data() + plane + begin, other.data() + plane + end, data_ + plane + begin);
      };
      copy(0, in.gap());
      for (size_t j = 0; j <= p; ++j) copy(in.diagonal(j), in.cross(j) + width());
    }
  }
  /// Takes some variables of other moments: `picks[i]` becomes variable i. Products of two of their
  /// targets are not known, and are left as they are.
  void assign_picked(BasicMomentsView<const T> other, std::span<const size_t> picks) const {
    weight().set(other.weight().value());
    nobs() = other.nobs();
    log_weight() = other.log_weight();
    rows() = other.rows();
    dropped() = other.dropped();
    long_means() = other.long_means();
    for (size_t j = 0; j < picks.size(); ++j) {
      mean(j).set(other.mean(picks[j]).value());
      third_term(j) = other.third_term(picks[j]);
      squares(j).set(other.squares(picks[j]).value());
      for (size_t i = j + 1; j < p && i < picks.size(); ++i) {
        if (std::min(picks[i], picks[j]) < other.p)
          product(i, j).set(other.product(picks[i], picks[j]).value());
      }
    }
  }

  /// The moments that lie `count` places on, in an array of them.
  BasicMomentsView operator+(size_t count) const {
    return {data_ + count * size(p, k), p, k, precision};
  }
  T* data() const { return data_; }
  /// For the kernels, which take this one type whether or not they write.
  layout::State<double> layout() const { return {const_cast<double*>(data_), p, k}; }

 private:
  using Layout = layout::State<double>;

  Stored<T> at(size_t place) const { return {data_[place], data_[place + layout().low()]}; }

  T* data_;
};

using MomentsView = BasicMomentsView<double>;
using ConstMomentsView = BasicMomentsView<const double>;

}  // namespace gramfit::detail
