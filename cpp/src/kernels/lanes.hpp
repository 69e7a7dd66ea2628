// Many small problems at once, one in each lane of a vector.
#pragma once

#include "kernels/solve.hpp"

namespace gramfit::kernels {
namespace {

/// Calls `visit(single, lane)` with the two positions of each number that a state holds.
template <class Visit>
GRAMFIT_INLINE void each_position(State<double> single, State<Vec> many, bool long_means,
                                  Visit visit) {
  const auto both = [&](size_t a, size_t b) __attribute__((always_inline)) {
    visit(a, b);
    visit(a + single.low(), b + many.low());
  };
  both(single.weight, many.weight);
  for (size_t i = single.nobs; i <= single.dropped; ++i) visit(i, i);
  for (size_t i = 0; i < single.width(); ++i) both(single.mean + i, many.mean + i);
  for (size_t i = 0; long_means && i < single.width(); ++i)
    visit(single.third() + i, many.third() + i);
  for (size_t j = 0; j <= single.p; ++j) {
    for (size_t i = j; i < single.width(); ++i) both(single.cross(j) + i, many.cross(j) + i);
  }
}

/// Lane l takes the state at states[l], or an empty one if that is null.
void fill_lanes(const double* const* states, State<Vec> into, bool long_means) {
  each_position({nullptr, into.p, into.k}, into, long_means, [&](size_t from, size_t to) {
    Vec value{};
    GRAMFIT_UNROLL for (size_t l = 0; l < lanes; ++l) value[l] = states[l] ? states[l][from] : 0;
    into.data[to] = value;
  });
}

void extract_lane(State<Vec> from, size_t lane, State<double> into, bool long_means) {
  __builtin_memset(into.data, 0, into.size() * sizeof(double));
  into.data[into.long_means] = long_means ? 1 : 0;
  each_position(into, from, long_means,
                [&](size_t to, size_t at) { into.data[to] = from.data[at][lane]; });
}

/// Writes lane l of `count` vectors to outputs[l], unless that is null.
GRAMFIT_INLINE void scatter_lanes(const Vec* values, size_t count, double* const* outputs) {
  for (size_t l = 0; l < lanes; ++l) {
    double* out = outputs[l];
    for (size_t i = 0; out && i < count; ++i) out[i] = values[i][l];
  }
}

/// Of a factor and the centre after it.
GRAMFIT_INLINE size_t centred_factor_size(size_t p, size_t k) {
  return Factor{p}.size() + layout::Centre{p + k}.size();
}

/// Vectors of workspace for `solve_each_lane`.
size_t lane_space(size_t p, size_t k) {
  return fenced(Record{p + 1, k}.size()) + fenced(centred_factor_size(p, k)) +
         Cholesky<Vec, true>::space(p, k);
}

void solve_each_lane(State<Vec> state, const Problem& problem, Vec* space, double* const* records,
                     double* const* factors) {
  const size_t record_size = Record{state.p + (problem.intercept ? 1 : 0), state.k}.size();
  const size_t factor_size = centred_factor_size(state.p, state.k);
  Vec *record = carve(space, record_size), *factor = carve(space, factor_size);
  solve_state<Vec, true>(state, problem, space, record, factors ? factor : nullptr);
  scatter_lanes(record, record_size, records);
  if (!factors) return;
  layout::write_centre(state, Precision::extended, factor + Factor{state.p}.size());
  scatter_lanes(factor, factor_size, factors);
}

void solve_lanes(State<double> first, size_t count, const Problem& problem, double* space,
                 double* const* records, double* const* factors) {
  auto* rest = reinterpret_cast<Vec*>(space);
  State<Vec> state{nullptr, first.p, first.k};
  state.data = carve(rest, state.size());
  const double* states[lanes] = {};
  for (size_t l = 0; l < count; ++l) states[l] = first.data + l * first.size();
  fill_lanes(states, state, false);
  solve_each_lane(state, problem, rest, records, factors);
}

size_t solve_space(size_t p, size_t k, Precision precision, bool in_lanes) {
  if (in_lanes) return lanes * (fenced(State<Vec>{nullptr, p, k}.size()) + lane_space(p, k));
  return precision == Precision::plain ? Cholesky<double, false>::space(p, k)
                                       : Cholesky<double, true>::space(p, k);
}

}  // namespace
}  // namespace gramfit::kernels
