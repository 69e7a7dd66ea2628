#pragma once

#include "kernels/api.hpp"

namespace gramfit::detail {

using kernels::Factor;
using kernels::Record;
using kernels::Source;
using State = kernels::State<double>;

/// Of a column or target.
inline double squared_norm(State state, std::size_t j, bool centred) {
  const double mean = centred ? 0 : state.data[State::mean + j];
  return state.data[state.diagonal(j)] + state.data[State::weight] * mean * mean;
}

/// Counts a row that `merge_row` has added.
inline void tally_row(State state, double weight, double count) {
  state.data[State::nobs] += count;
  state.data[State::rows] += 1;
  if (weight != 1) state.data[State::log_weight] += count * __builtin_log(weight);
}

const kernels::Kernels& choose_kernels();

/// The kernels for this CPU, or those that GRAMFIT_ISA names. Chosen on first use.
inline const kernels::Kernels& cpu() {
  static const kernels::Kernels& chosen = choose_kernels();
  return chosen;
}

}  // namespace gramfit::detail
