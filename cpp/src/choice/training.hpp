#pragma once

#include <bit>

#include "kernels/dispatch.hpp"
#include "support/workers.hpp"

namespace gramfit::detail {

/// Adds one part to some moments.
using AddPart = Callback<MomentsView, size_t>;
/// Takes a part, the moments of all others, and the threads that it may use.
using VisitTraining = Callback<size_t, ConstMomentsView, Workers&>;

/// Visits each of `parts`, on any thread, with the sum of `common` and the other parts. Those are
/// added by halves, and nothing is subtracted.
void each_training(ConstMomentsView common, size_t parts, AddPart add, VisitTraining visit,
                   Workers& workers);

/// Whether models are to be fitted with an intercept. Columns that add up to a constant are given
/// one, which changes no fitted value, so that a row of an unseen level still has that constant.
bool with_intercept(ConstMomentsView all, const double* rounding, bool intercept, Workers& workers);

}  // namespace gramfit::detail
