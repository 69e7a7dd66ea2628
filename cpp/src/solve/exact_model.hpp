#pragma once

#include <optional>

#include "solve/solved.hpp"

namespace gramfit::detail {

/// Looks for a model of a target that leaves every row within its own rounding. `start` is the
/// least-squares model, and `record` a solve of the same columns, which tells the aliased ones.
std::optional<Stages> find_exact_model(const Solved& fit, const Stages& start,
                                       ConstRecordView record, Workers& workers);

}  // namespace gramfit::detail
