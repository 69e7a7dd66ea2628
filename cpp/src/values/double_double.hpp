// Scalar double-double for source files outside the kernels. Like all of the kernels it has no
// linkage, so no other header may include this one.
#pragma once

#include "kernels/double_double.hpp"

namespace gramfit::detail {
namespace {

using DoubleDouble = kernels::Pair<double>;

}  // namespace
}  // namespace gramfit::detail
