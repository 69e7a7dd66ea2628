#pragma once

#include <algorithm>
#include <span>

#include "values/layouts.hpp"

namespace gramfit::detail {

/// A *factor*: the inverse Cholesky factor of one fit. It borrows `size(p)` doubles.
///
/// With B its upper triangle, and zeros for its aliased columns, B B' inverts the cross products of
/// the `p` columns.
template <class T>
class BasicFactorView {
 public:
  static size_t size(size_t p) { return layout::Factor{p}.size(); }

  /// No factor: a solver that is given this writes none.
  BasicFactorView() = default;
  BasicFactorView(T* data, size_t p) : data_(data), at_{p} {}
  operator BasicFactorView<const T>() const { return {data_, at_.p}; }

  size_t columns() const { return at_.p; }
  /// The factor that lies `count` places on, in an array of them.
  BasicFactorView operator+(size_t count) const {
    return {data_ ? data_ + count * at_.size() : nullptr, at_.p};
  }

  /// The sum of weight * count.
  T& weight() const { return data_[layout::Factor::weight]; }
  /// 1 over the norm of what the earlier columns leave of column j; 0 if it is aliased.
  T& pivot(size_t j) const { return data_[at_.pivots() + j]; }
  bool aliased(size_t j) const { return pivot(j) == 0; }
  /// Rows 0 to j of column j of B. For an aliased column, the combination of columns that vanishes.
  std::span<T> column(size_t j) const { return {data_ + at_.column(j), j + 1}; }
  /// Element j of mean' B, to full precision. Only for a column that is not aliased.
  T& offset(size_t j) const { return data_[at_.offsets() + j]; }
  /// The most that rounding could make of the norm of its combination. Only for an aliased column.
  T& alias_bound(size_t j) const { return data_[at_.alias_bound(j)]; }

  /// For the kernels.
  T* data() const { return data_; }
  void clear() const { std::fill_n(data_, at_.size(), 0.0); }

 private:
  T* data_ = nullptr;
  layout::Factor at_{};
};

using FactorView = BasicFactorView<double>;
using ConstFactorView = BasicFactorView<const double>;

}  // namespace gramfit::detail
