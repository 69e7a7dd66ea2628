// Predictions and residuals of one target, for arrays of one type that have no gaps.
#pragma once

#include <optional>

#include "kernels/dispatch.hpp"
#include "support/workers.hpp"

namespace gramfit::detail {

/// X as the kernels take it, if its values are floats of one type and its columns or else its rows
/// are contiguous. It points into X's own list of columns.
std::optional<kernels::FloatArray> float_array(const Matrix& X);

/// Writes the predictions, or with `y` the residuals, to `out` unless that is null. Returns the
/// sum of the residuals' squares, or nothing if the general path must do the job: the input is of
/// another kind or not finite, or its terms cancel in many rows.
std::optional<double> quick_pass(const Matrix& X, const Column* y, const kernels::Linear& model,
                                 double* out, Workers& workers);

}  // namespace gramfit::detail
