// Making a bidiagonal matrix, and solving with one for many rows at once.
#pragma once

#include "kernels/simd.hpp"

namespace gramfit::kernels {
namespace {

/// Count rows share the loads of the reflector and of the products.
template <size_t Count>
GRAMFIT_INLINE void reflect_some(const Reflection& job, size_t first) {
  double* rows = job.rows + first * job.pitch;
  const size_t length = job.length, step = job.pitch;
  const auto each_run = [&](auto visit) __attribute__((always_inline)) {
    size_t j = 0;
    for (; j + lanes <= length; j += lanes) visit(j, lanes);
    if (j < length) visit(j, length - j);
  };
  Vec along[Count] = {}, next[Count];
  each_run([&](size_t j, size_t count) __attribute__((always_inline)) {
    const Vec v = load_first(job.v + j, count);
    GRAMFIT_UNROLL for (size_t i = 0; i < Count; ++i) along[i] =
        madd(load_first(rows + i * step + j, count), v, along[i]);
  });
  GRAMFIT_UNROLL for (size_t i = 0; i < Count; ++i) {
    const double part = -sum(along[i]);
    double& u = job.u[first + i];
    u = madd(part, job.v[0], rows[i * step]) - job.above * u;
    along[i] = splat(part);
    next[i] = splat(u);
  }
  each_run([&](size_t j, size_t count) __attribute__((always_inline)) {
    const Vec v = load_first(job.v + j, count);
    Vec products = load_first(job.products + j, count), values[Count];
    GRAMFIT_UNROLL for (size_t i = 0; i < Count; ++i) {
      values[i] = madd(along[i], v, load_first(rows + i * step + j, count));
      products = madd(next[i], values[i], products);
    }
    GRAMFIT_UNROLL for (size_t i = 0; i < Count; ++i)
        store_first(rows + i * step + j, values[i], count);
    store_first(job.products + j, products, count);
  });
}

void reflect_rows(const Reflection& job) {
  constexpr size_t together = 4;
  for (size_t j = 0; j < job.length; ++j) job.products[j] = 0;
  size_t i = 0;
  for (; i + together <= job.count; i += together) reflect_some<together>(job, i);
  for (; i < job.count; ++i) reflect_some<1>(job, i);
}

template <size_t Runs>
GRAMFIT_INLINE void slacken_runs(const Slackening& job, size_t first) {
  Vec v[Runs] = {}, sums[Runs] = {};
  for (size_t j = 0; j < job.size; ++j) {
    const Vec multiplier = splat(-job.multipliers[j]), share = splat(job.shares[j]);
    GRAMFIT_UNROLL for (size_t r = 0; r < Runs; ++r) {
      v[r] = madd(multiplier, v[r], load(job.q + j * pitch + first + r * lanes));
      sums[r] = madd(share * v[r], v[r], sums[r]);
    }
  }
  GRAMFIT_UNROLL for (size_t r = 0, i = first; r < Runs; ++r, i += lanes) {
    const Vec factor = load(job.factors + i);
    const Vec slack = madd(load(job.weights + i), sums[r], load(job.slacks + i));
    store(job.out + i, factor != 0.0 ? factor / slack : Vec{});
  }
}

void slacken(const Slackening& job) {
  constexpr size_t together = registers / 4;
  size_t i = 0;
  for (; i + together * lanes < job.rows + lanes; i += together * lanes)
    slacken_runs<together>(job, i);
  for (; i < job.rows; i += lanes) slacken_runs<1>(job, i);
}

}  // namespace
}  // namespace gramfit::kernels
