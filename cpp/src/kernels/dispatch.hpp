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

/// Those that suit this CPU's adders, or the adders that GRAMFIT_ADDERS names.
const kernels::PanelKernels& panel_kernels();

inline void merge(MomentsView into, ConstMomentsView other) {
  cpu().merge(into.layout(), other.layout());
}

/// Multiplies the count of every row by `factor`.
inline void decay(MomentsView moments, double factor) { cpu().decay(moments.layout(), factor); }

}  // namespace gramfit::detail
