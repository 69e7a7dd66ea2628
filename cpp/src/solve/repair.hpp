#pragma once

#include <vector>

#include "solve/solved.hpp"
#include "support/buffer.hpp"

namespace gramfit::detail {

/// Refits the marked targets of a record from the rows, and clears the marks. Returns the stages
/// that it found for each. The moments serve as workspace, and are as before when it returns.
std::vector<Stages> repair(const Solved& fit, Workers& workers, Buffer& space, RecordView record);

}  // namespace gramfit::detail
