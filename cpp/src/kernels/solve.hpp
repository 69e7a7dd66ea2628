// From moments to the record of a fit: factor, then read off each target.
#pragma once

#include "kernels/cholesky.hpp"

namespace gramfit::kernels {
namespace {

template <class E, bool Extended>
void write_factor(const Cholesky<E, Extended>& cholesky, State<E> state, E* out,
                  Parallel parallel) {
  const Factor at{state.p};
  out[at.weight] = state.data[state.weight];
  each_index(parallel, state.p, [&](size_t j) {
    out[at.pivots() + j] = cholesky.pivot(j);
    out[at.offsets() + j] = cholesky.pivot(j) > 0.0 ? cholesky.offset(j) : cholesky.alias_bound(j);
    for (size_t i = 0; i <= j; ++i) out[at.column(j) + i] = cholesky.inverse(i, j);
  });
}

template <bool Extended>
void write_rows_of_root(const Cholesky<double, Extended>& cholesky, size_t p, size_t rows,
                        double* out, size_t out_pitch) {
  // A line of columns at a time, since the factor lies the other way.
  for (size_t first = 0; first < p; first += line) {
    for (size_t i = first; i < rows; ++i) {
      for (size_t j = first; j < lesser(i + 1, lesser(first + line, p)); ++j)
        out[i * out_pitch + j] = cholesky.factor(i, j);
    }
  }
}

template <class E, bool Extended>
void solve_state(State<E> state, const Problem& problem, E* space, E* record, E* factor) {
  Cholesky<E, Extended> cholesky(state, problem, space);
  cholesky.factorise();
  if (factor) write_factor(cholesky, state, factor, problem.parallel);
  if constexpr (sizeof(E) == sizeof(double)) {
    if (problem.root) write_rows_of_root(cholesky, state.p, state.width(), problem.root, state.p);
  }

  const size_t p = state.p, lead = problem.intercept ? 1 : 0;
  const Record at{p + lead, state.k};
  const Array<E> moments = elements(state), mean = moments + state.mean;
  const Pair<E> weight = moments[state.weight];
  const E zero{}, one = splat<E>(1), unknown = splat<E>(not_a_number);
  const E aliased = splat<E>(problem.aliased_value);
  const E root_weight = root(weight.hi);
  const auto filled = weight.hi > 0.0;
  const E rank = cholesky.rank() + (problem.intercept ? (filled ? one : zero) : zero);
  const E constant = problem.intercept ? one : cholesky.constant();
  const E freedom = state.data[state.nobs] - rank;
  record[at.nobs] = state.data[state.nobs];
  record[at.log_weight] = state.data[state.log_weight];
  record[at.rank] = rank;
  record[at.condition] = cholesky.condition();
  record[at.constant] = constant;

  E intercept_variance = 1.0 / weight.hi;
  for (size_t j = 0; j < p; ++j) {
    intercept_variance = madd(cholesky.offset(j), cholesky.offset(j), intercept_variance);
  }

  const auto read_off = [&](size_t t, Array<E, Extended> slopes) __attribute__((always_inline)) {
    E *values = record + at.values(t), *low = record + at.low(t), *errors = record + at.errors(t);
    const Pair<E> own = moments[state.diagonal(p + t)];
    const Pair<E> total = problem.intercept ? own : madd(weight * mean[p + t], mean[p + t], own);
    Pair<E> left = total, intercept = mean[p + t];
    // The norms that cancel in the residual: about the means, and of the means themselves.
    E spread = cholesky.size(p + t), level = magnitude(intercept.hi);
    E least_term = splat<E>(infinity);
    for (size_t j = 0; j < p; ++j) {
      const Pair<E> effect = widened(cholesky.effect(t, j)), slope = widened(slopes[j]);
      left = madd(-effect, effect, left);
      intercept = madd(-slope, mean[j], intercept);
      const E term = magnitude(slope.hi) * cholesky.size(j);
      spread += term;
      level += magnitude(slope.hi * mean[j].hi);
      least_term = cholesky.pivot(j) > 0.0 ? lesser(term, least_term) : least_term;
      values[lead + j] = cholesky.pivot(j) > 0.0 ? slope.hi : aliased;
      low[lead + j] = slope.lo;
    }
    const E noise = exact_residual(spread, level * root_weight);
    const E rss = left.hi + left.lo > noise * noise ? left.hi + left.lo : zero;
    // With no row to spare the residuals are 0 by right, and only a tiny term is in doubt.
    if (problem.intercept)
      least_term = lesser(magnitude(intercept.hi + intercept.lo) * root_weight, least_term);
    const E weak = weak_margin * spread + rounding_integer / weak_margin * level * root_weight;
    const E doubt = state.data[state.rows] > rank ? rss : (least_term < noise ? zero : weak * weak);
    const E marked = total.hi > 0.0 ? (doubt < weak * weak ? -rss : rss) : rss;
    record[at.rss(t)] = filled ? (problem.mark_weak ? marked : rss) : unknown;
    record[at.explained(t)] = greater((select(constant > 0.0, own, total) - left).hi, zero);

    const E deviation = freedom > 0.0 ? root(rss / freedom) : unknown;
    for (size_t j = 0; j < p; ++j) {
      errors[lead + j] = cholesky.pivot(j) > 0.0 ? deviation * root(cholesky.variance(j)) : unknown;
    }
    if (problem.intercept) {
      intercept = exact_sum(intercept.hi, intercept.lo);
      values[0] = filled ? intercept.hi : unknown;
      low[0] = intercept.lo;
      errors[0] = deviation * root(intercept_variance);
    }
  };
  const size_t tasks = cholesky.target_tasks(p, state.k), share = (state.k + tasks - 1) / tasks;
  each_task(tasks > 1 ? problem.parallel : Parallel{}, tasks, [&](size_t task) {
    constexpr size_t together = Cholesky<E, Extended>::together;
    const size_t end = lesser((task + 1) * share, state.k);
    for (size_t t = task * share, place = 0, found = 0; t < end; ++t, ++place) {
      if (place == found) {
        place = 0;
        found = t + together <= end ? together : 1;
        found == 1 ? cholesky.template find_slopes<1>(t, task)
                   : cholesky.template find_slopes<together>(t, task);
      }
      read_off(t, cholesky.slopes(task, place));
    }
  });
}

void solve(State<double> state, const Problem& problem, Precision precision, double* space,
           double* record, double* factor) {
  if (precision == Precision::plain) {
    solve_state<double, false>(state, problem, space, record, factor);
  } else {
    solve_state<double, true>(state, problem, space, record, factor);
  }
}

template <bool Extended>
void write_root(State<double> state, const Problem& problem, double* space, double* out,
                size_t out_pitch, double* factor) {
  Cholesky<double, Extended> cholesky(state, problem, space);
  cholesky.factorise();
  if (factor) write_factor(cholesky, state, factor, problem.parallel);
  write_rows_of_root(cholesky, state.p, state.p, out, out_pitch);
}

void square_root(State<double> state, const Problem& problem, Precision precision, double* space,
                 double* out, size_t out_pitch, double* factor) {
  (precision == Precision::plain ? write_root<false> : write_root<true>)(state, problem, space, out,
                                                                         out_pitch, factor);
}

}  // namespace
}  // namespace gramfit::kernels
