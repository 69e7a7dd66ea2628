#pragma once

#include "kernels/api.hpp"

namespace gramfit::detail {

using kernels::Factor;
using kernels::Precision;
using kernels::Record;
using kernels::Source;
using State = kernels::State<double>;

/// The kernels for this CPU, or those that GRAMFIT_ISA names. Chosen on first use.
const kernels::Kernels& cpu();

}  // namespace gramfit::detail
