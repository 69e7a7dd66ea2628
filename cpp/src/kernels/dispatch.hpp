#pragma once

#include "kernels/api.hpp"
#include "values/moments_view.hpp"

namespace gramfit::detail {

using kernels::Source;

const kernels::Kernels& choose_kernels();

/// The kernels for this CPU, or those that GRAMFIT_ISA names. Chosen on first use.
inline const kernels::Kernels& cpu() {
  static const kernels::Kernels& chosen = choose_kernels();
  return chosen;
}

inline void merge(MomentsView into, ConstMomentsView other) {
  cpu().merge(into.layout(), other.layout());
}

/// Multiplies the count of every row by `factor`.
inline void decay(MomentsView moments, double factor) { cpu().decay(moments.layout(), factor); }

}  // namespace gramfit::detail
