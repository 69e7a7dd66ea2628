// Moments add. For parts of weights A and B whose means differ by d,
//
//   mean = mean_a + d B / (A + B),     cross = cross_a + cross_b + d d' A B / (A + B).
//
// A row is a part with no cross products. Nothing is ever subtracted, so no digit is lost.
//
// Two terms hold a mean near 1e18 only to 1e-14. That error in d reaches the slopes, and the
// intercept multiplies it by the mean again. So the means of long integers have a third term.
#pragma once

#include "kernels/double_double.hpp"

namespace gramfit::kernels {
namespace {

/// The last term above, with d in `into.gap()`: cross = before + gain d d', where `before(i)`
/// gives the run of elements at position i.
template <class E, class Before>
GRAMFIT_INLINE void add_outer(State<E> into, Pair<E> gain, Before before, Parallel parallel = {}) {
  constexpr size_t step = run_length<E>;
  const Array<E> out = elements(into), gap = out + into.gap();
  const size_t width = into.width();
  each_index(parallel, into.p, [=](size_t j) __attribute__((always_inline)) {
    const Pair<Vec> factor = splat(gain * gap[j]);
    const size_t column = into.cross(j);
    for (size_t i = j / step * step; i < width; i += step) {
      out.set_run(column + i, settled(madd(factor, gap.run(i), before(column + i))));
    }
  });
  const size_t own = into.cross(into.p);
  for (size_t i = into.p / step * step; i < width; i += step) {
    out.set_run(own + i, settled(madd(splat(gain) * gap.run(i), gap.run(i), before(own + i))));
  }
}

/// Sets the weight, the means and the gap of `into`, and returns the gain of the last term.
template <class E, class Mean>
GRAMFIT_INLINE Pair<E> merge_means(State<E> into, State<E> a, Pair<E> weight_a, Pair<E> weight_b,
                                   Mean mean_b) {
  const Array<E> out = elements(into), mean_a = elements(a) + a.mean;
  const Pair<E> total = weight_a + weight_b;
  const Pair<E> share = select(total.hi > 0.0, weight_b / total, Pair<E>{});
  out.set(into.weight, total);
  for (size_t i = 0; i < into.width(); i += run_length<E>) {
    const Pair<Vec> mean = mean_a.run(i), gap = mean_b(i) - mean;
    out.set_run(into.gap() + i, gap);
    out.set_run(into.mean + i, settled(madd(gap, splat(share), mean)));
  }
  return weight_a * share;
}

template <class E>
GRAMFIT_INLINE Triple<Vec> long_mean(State<E> state, size_t i) {
  return {elements(state).run(state.mean + i), load(state.data + state.third() + i)};
}

/// The same as `merge_means`, in three terms. The mean moves from that of the heavier part, since
/// the step is good to two terms only, and an empty or faded part may lie anywhere.
template <class E, class Mean>
GRAMFIT_INLINE Pair<E> merge_long_means(State<E> into, State<E> a, Pair<E> weight_a,
                                        Pair<E> weight_b, Mean mean_b) {
  const Array<E> out = elements(into);
  const Pair<E> total = weight_a + weight_b;
  const auto from_a = weight_a.hi >= weight_b.hi;
  const Pair<E> share =
      select(total.hi > 0.0, select(from_a, weight_b, -weight_a) / total, Pair<E>{});
  out.set(into.weight, total);
  for (size_t i = 0; i < into.width(); i += run_length<E>) {
    const Triple<Vec> x = long_mean(a, i), y = mean_b(i);
    const Triple<Vec> start{select(from_a, x.pair, y.pair), select(from_a, x.third, y.third)};
    const Pair<Vec> gap = difference(y, x);
    const Triple<Vec> mean = start + gap * splat(share);
    out.set_run(into.gap() + i, gap);
    out.set_run(into.mean + i, mean.pair);
    store(into.data + into.third() + i, mean.third);
  }
  return select(from_a, weight_a, -weight_b) * share;
}

/// A factor on the counts of the older part. With Active false it is 1 and costs nothing.
template <class E, bool Active>
struct Fade {
  E factor;

  template <class V>
  GRAMFIT_INLINE Pair<V> operator()(Pair<V> x) const {
    if constexpr (!Active) {
      return x;
    } else if constexpr (sizeof(V) == sizeof(E)) {
      return x * factor;
    } else {
      return x * splat(factor);
    }
  }
};

template <class E>
struct Counts {
  E nobs, log_weight, rows, dropped;
};

template <class E, bool Active>
GRAMFIT_INLINE void merge_counts(State<E> into, State<E> a, Fade<E, Active> fade, Counts<E> b) {
  const E factor = Active ? fade.factor : splat<E>(1);
  into.data[into.nobs] = a.data[a.nobs] * factor + b.nobs;
  into.data[into.log_weight] = a.data[a.log_weight] * factor + b.log_weight;
  into.data[into.rows] = a.data[a.rows] + b.rows;
  into.data[into.dropped] = a.data[a.dropped] + b.dropped;
}

/// into = fade(a) + b. `into` may be either of them.
template <class E, bool Active>
GRAMFIT_INLINE void merge_states(State<E> into, State<E> a, Fade<E, Active> fade, State<E> b,
                                 bool long_means) {
  const Array<E> x = elements(a), y = elements(b);
  const Pair<E> weight = fade(x[a.weight]);
  const Pair<E> gain = long_means ? merge_long_means(into, a, weight, y[b.weight],
                                                     [&](size_t i) { return long_mean(b, i); })
                                  : merge_means(into, a, weight, y[b.weight],
                                                [&](size_t i) { return y.run(b.mean + i); });
  add_outer(into, gain, [&](size_t i) { return fade(x.run(i)) + y.run(i); });
  merge_counts(into, a, fade,
               {b.data[b.nobs], b.data[b.log_weight], b.data[b.rows], b.data[b.dropped]});
}

/// into = fade(a) + a row, but for the counts. `into` may be `a`. `values(i)` gives two terms.
template <class E, bool Active, class Values>
GRAMFIT_INLINE void merge_values(State<E> into, State<E> a, Fade<E, Active> fade, Values values,
                                 E weight, bool long_means) {
  const Array<E> x = elements(a);
  const Pair<E> older = fade(x[a.weight]);
  const Pair<E> gain = long_means
                           ? merge_long_means(into, a, older, widened(weight),
                                              [&](size_t i) { return Triple<Vec>{values(i)}; })
                           : merge_means(into, a, older, widened(weight), values);
  add_outer(into, gain, [&](size_t i) { return fade(x.run(i)); });
}

void merge(State<double> into, State<double> other) {
  double& long_means = into.data[into.long_means];
  long_means = greater(long_means, other.data[other.long_means]);
  merge_states(into, into, Fade<double, false>{1}, other, long_means != 0);
}

bool merge_row(State<double> into, const double* x, const double* y, const double* low,
               double weight, bool checked) {
  const size_t p = into.p, width = into.width();
  const auto values = [&](size_t i) __attribute__((always_inline)) {
    Vec run = i < p ? load_first(x + i, p - i) : Vec{};
    for (size_t j = greater(i, p); j < lesser(i + lanes, width); ++j) {
      run = lane_numbers() == static_cast<double>(static_cast<int>(j - i)) ? splat(y[j - p]) : run;
    }
    return run;
  };
  Vec unusual = splat(weight < usual_limit && weight > 1 / usual_limit ? 0 : 1);
  for (size_t i = 0; i < width; i += lanes) {
    const Vec size = magnitude(values(i));
    unusual += size < usual_limit ? (size < 1 / usual_limit ? size : Vec{}) : splat(1.0);
  }
  if (!checked && any(unusual != 0.0)) return false;
  const auto terms = [&](size_t i) __attribute__((always_inline)) {
    return Pair<Vec>{values(i), low ? load_first(low + i, width - i) : Vec{}};
  };
  merge_values(into, into, Fade<double, false>{1}, terms, weight, into.data[into.long_means] != 0);
  return true;
}

void decay(State<double> state, double factor) {
  const Fade<double, true> fade{factor};
  const Array<double> x = elements(state);
  x.set(state.weight, settled(fade(x[state.weight])));
  for (size_t j = 0; j <= state.p; ++j) {
    const Array<double> column = x + state.cross(j);
    for (size_t i = j / lanes * lanes; i < state.pitch(); i += lanes)
      column.set_run(i, settled(fade(column.run(i))));
  }
  merge_counts(state, state, fade, {0, 0, 0, 0});
}

/// Takes unpacked products about the means. With sums s of the shifted columns, which the gap
/// holds, and weight W: mean = shift + s / W, cross = raw - s s' / W. It leaves s / W in the gap.
void centre(const double* shift, State<double> out, Parallel parallel) {
  const Array<double> x = elements(out);
  const size_t width = out.width();
  const Pair<double> weight = x[out.weight];
  if (weight.hi == 0) return;
  for (size_t i = 0; i < width; i += lanes) {
    const Pair<Vec> gap = settled(x.run(out.gap() + i)) / splat(weight);
    x.set_run(out.gap() + i, gap);
    x.set_run(out.mean + i, gap + widened(load_first(shift + i, width - i)));
  }
  add_outer(out, -weight, [&](size_t i) { return x.run(i); }, parallel);
}

}  // namespace
}  // namespace gramfit::kernels
