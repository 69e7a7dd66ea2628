#pragma once

#include "kernels/api.hpp"

namespace gramfit::detail {

using kernels::Factor;
using kernels::Precision;
using kernels::Record;
using kernels::Source;
using State = kernels::State<double>;

const kernels::Kernels& choose_kernels();

/// The kernels for this CPU, or those that GRAMFIT_ISA names. Chosen on first use.
inline const kernels::Kernels& cpu() {
  static const kernels::Kernels& chosen = choose_kernels();
  return chosen;
}

}  // namespace gramfit::detail
