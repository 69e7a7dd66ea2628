// Residual sums from moments. With slopes b and the mean residual m = mean y - w0 - b' mean x,
//
//   RSS = Cyy - 2 b' Cxy + b' Cxx b + W m^2.
//
// Near the optimum the terms cancel, so all of it is done in double-double.
#pragma once

#include "kernels/double_double.hpp"

namespace gramfit::kernels {
namespace {

/// X'W r, for the ones (if there is an intercept) and then each column.
void residual_score(State<double> state, size_t target, bool intercept, const double* slopes,
                    Pair<double> weighted_miss, double* score) {
  const Array<double> x = elements(state);
  if (intercept) *score++ = weighted_miss.hi + weighted_miss.lo;
  for (size_t j = 0; j < state.p; ++j) {
    Pair<double> total =
        madd(weighted_miss, x[state.mean + j], x[state.cross(j) + state.p + target]);
    for (size_t i = 0; i < state.p; ++i) {
      total = madd(x[state.cross(lesser(i, j)) + greater(i, j)], widened(-slopes[i]), total);
    }
    score[j] = total.hi + total.lo;
  }
}

double residual_squares(State<double> state, size_t target, bool intercept, const double* params,
                        double* score) {
  const Array<double> x = elements(state);
  const size_t p = state.p;
  const double* slopes = intercept ? params + 1 : params;
  // `below` sums b_j b_i C_ij over i > j; `rest` has the diagonal and the terms in y.
  Pair<Vec> below;
  Pair<double> rest = x[state.diagonal(p + target)];
  Pair<double> miss = x[state.mean + p + target] - widened(intercept ? params[0] : 0.0);
  for (size_t j = 0; j < p; ++j) {
    const Array<double> column = x + state.cross(j);
    const Pair<double> slope = widened(slopes[j]), with_y = column[p + target];
    miss = madd(-slope, x[state.mean + j], miss);
    rest = madd(slope, madd(slope, column[j], {-2 * with_y.hi, -2 * with_y.lo}), rest);
    Pair<Vec> partial;
    for (size_t i = (j + 1) / lanes * lanes; i < p; i += lanes) {
      const Vec b = load_first(slopes + i, p - i);
      partial = madd(column.run(i), widened(i > j ? b : b - keep_first(b, j + 1 - i)), partial);
    }
    below = madd(partial, widened(splat(2 * slopes[j])), below);
  }
  miss = exact_sum(miss.hi, miss.lo);
  const Pair<double> weighted_miss = x[state.weight] * miss;
  if (score) residual_score(state, target, intercept, slopes, weighted_miss, score);
  const double rss = (madd(weighted_miss, miss, rest) + sum(below)).hi;
  return rss < 0 ? 0 : rss;
}

}  // namespace
}  // namespace gramfit::kernels
