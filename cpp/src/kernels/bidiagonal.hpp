// Making a bidiagonal matrix, and solving with one for many rows at once.
#pragma once

#include "kernels/simd.hpp"

namespace gramfit::kernels {
namespace {

/// Count rows share the loads of the reflector and of the products.
template <size_t Count>
GRAMFIT_INLINE void reflect_some(double* rows, size_t length, const Reflection& step, double* u) {
  const size_t start = step.k / lanes * lanes;
  const double* v = step.v;
  double* products = step.products;
  Vec along[Count] = {}, next[Count];
  for (size_t j = start; j < length; j += lanes) {
    GRAMFIT_UNROLL for (size_t i = 0; i < Count; ++i) along[i] =
        madd(load(rows + i * length + j), load(v + j), along[i]);
  }
  const Vec parts = -sum_each<Count>(along);
  GRAMFIT_UNROLL for (size_t i = 0; i < Count; ++i) {
    u[i] = madd(parts[i], v[step.k], rows[i * length + step.k]) - step.above * u[i];
    along[i] = splat(parts[i]);
    next[i] = splat(u[i]);
  }
  for (size_t j = start; j < length; j += lanes) {
    Vec total = load(products + j), values[Count];
    GRAMFIT_UNROLL for (size_t i = 0; i < Count; ++i) {
      values[i] = madd(along[i], load(v + j), load(rows + i * length + j));
      total = madd(next[i], values[i], total);
    }
    GRAMFIT_UNROLL for (size_t i = 0; i < Count; ++i) store(rows + i * length + j, values[i]);
    store(products + j, total);
  }
}

void reflect_rows(const ReflectedRows& job, const Reflection& step) {
  for (size_t j = step.k / lanes * lanes; j < job.pitch; j += lanes)
    store(step.products + j, Vec{});
  size_t i = 0;
  for (; i + group <= job.count; i += group)
    reflect_some<group>(job.rows + i * job.pitch, job.pitch, step, step.u + i);
  for (; i < job.count; ++i) reflect_some<1>(job.rows + i * job.pitch, job.pitch, step, step.u + i);
}

/// Count rows stay in the first-level cache. One sweep ends a reflection and begins the next.
template <size_t Count>
GRAMFIT_INLINE void follow_some(double* rows, size_t length, const double* vectors, size_t steps) {
  Vec parts{};
  for (size_t k = 0; k <= steps; ++k) {
    const size_t last = k > 0 ? k - 1 : 0;
    const double *v = vectors + last * length, *coming = vectors + lesser(k, steps - 1) * length;
    Vec along[Count] = {};
    for (size_t j = last / lanes * lanes; j < length; j += lanes) {
      const Vec own = load(v + j), next = load(coming + j);
      GRAMFIT_UNROLL for (size_t i = 0; i < Count; ++i) {
        const Vec value = madd(splat(parts[i]), own, load(rows + i * length + j));
        store(rows + i * length + j, value);
        along[i] = madd(value, next, along[i]);
      }
    }
    parts = -sum_each<Count>(along);
  }
}

void follow_reflections(const ReflectedRows& job, const double* vectors, size_t steps) {
  size_t i = 0;
  for (; i + lanes <= job.count; i += lanes)
    follow_some<lanes>(job.rows + i * job.pitch, job.pitch, vectors, steps);
  for (; i < job.count; ++i) follow_some<1>(job.rows + i * job.pitch, job.pitch, vectors, steps);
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
