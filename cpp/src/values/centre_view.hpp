#pragma once

#include <span>

#include "values/factor_view.hpp"
#include "values/moments_view.hpp"
#include "values/shape.hpp"

namespace gramfit::detail {

/// The *centre* of one fit among many: its means, and the rest that it needs to stand alone.
template <class T>
class BasicCentreView {
 public:
  static size_t size(const Shape& shape) { return layout::Centre{shape.p + shape.k}.size(); }

  /// The one that lies after a factor.
  BasicCentreView(BasicFactorView<T> factor, const Shape& shape)
      : data_(factor.data() + FactorView::size(factor.columns())), at_{shape.p + shape.k} {}

  T& dropped() const { return data_[at_.dropped]; }
  bool extended() const { return data_[at_.extended] != 0; }
  DoubleDouble mean(size_t j) const { return {data_[at_.means + j], data_[at_.low() + j]}; }
  std::span<T> numbers() const { return {data_, at_.size()}; }

  void take(ConstMomentsView sums) const {
    layout::write_centre(sums.layout(), sums.precision, data_);
  }

 private:
  T* data_;
  layout::Centre at_;
};

using CentreView = BasicCentreView<double>;
using ConstCentreView = BasicCentreView<const double>;

/// Doubles for a factor of so many columns, and the centre after it.
inline size_t centred_factor_size(size_t columns, const Shape& shape) {
  return FactorView::size(columns) + CentreView::size(shape);
}

}  // namespace gramfit::detail
