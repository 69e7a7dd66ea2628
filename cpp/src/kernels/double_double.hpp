// Double-double on vectors, and arrays that serve both precisions.
#pragma once

#include "kernels/simd.hpp"

template <>
struct gramfit::detail::Fma<gramfit::kernels::Vec> {
  using V = kernels::Vec;

  GRAMFIT_INLINE static V of(V a, V b, V c) { return kernels::madd(a, b, c); }
  GRAMFIT_INLINE static V fused(V a, V b, V c) { return of(a, b, c); }
  static constexpr bool exact = has_fma;
};

namespace gramfit::kernels {
namespace {

/// A sum that starts from so many times its terms' magnitudes never changes by a factor of two.
constexpr double anchor_factor = 4;

/// Adds a * b to `sum` and what that rounds away to `error`. The sum must start from an anchor
/// so large that it never changes by a factor of two: then `sum - next` is exact.
GRAMFIT_INLINE void add_anchored(Vec& sum, Vec& error, Vec a, Vec b) {
  if constexpr (has_fma) {
    const Vec next = madd(a, b, sum);
    error += madd(a, b, sum - next);
    sum = next;
  } else {
    const Pair<Vec> p = exact_product(a, b);
    const Vec next = sum + p.hi;
    error += ((sum - next) + p.hi) + p.lo;
    sum = next;
  }
}

// The functions below take plain numbers too, so that one template serves both precisions.

template <class V>
GRAMFIT_INLINE Pair<V> settled(Pair<V> a) {
  return ordered_sum(a.hi, a.lo);
}
template <class V>
GRAMFIT_INLINE V settled(V a) {
  return a;
}

template <class V>
GRAMFIT_INLINE V high(Pair<V> a) {
  return a.hi;
}
template <class V>
GRAMFIT_INLINE V high(V a) {
  return a;
}

template <class V>
GRAMFIT_INLINE Pair<V> widened(Pair<V> a) {
  return a;
}
template <class V>
GRAMFIT_INLINE Pair<V> widened(V a) {
  return {a, V{}};
}

template <class V>
GRAMFIT_INLINE Pair<Vec> splat(Pair<V> a) {
  return {splat(a.hi), splat(a.lo)};
}

template <class Mask, class V>
GRAMFIT_INLINE Pair<V> select(Mask mask, Pair<V> a, Pair<V> b) {
  return {mask ? a.hi : b.hi, mask ? a.lo : b.lo};
}
template <class Mask, class V>
GRAMFIT_INLINE V select(Mask mask, V a, V b) {
  return mask ? a : b;
}

template <class V>
GRAMFIT_INLINE V inverse_root(V a) {
  return 1.0 / root(a);
}
/// One Newton step from the plain result r: r + r (1 - a r^2) / 2.
template <class V>
GRAMFIT_INLINE Pair<V> inverse_root(Pair<V> a) {
  const V r = inverse_root(a.hi);
  const Pair<V> unit = a * r * r;
  return {r, 0.5 * r * ((1.0 - unit.hi) - unit.lo)};
}

template <size_t Span = lanes / 2>
GRAMFIT_INLINE Pair<double> sum(Pair<Vec> v) {
  if constexpr (Span == 0) {
    return {v.hi[0], v.lo[0]};
  } else {
    return sum<Span / 2>(
        v + Pair<Vec>{interleave<Span, true>(v.hi, v.hi), interleave<Span, true>(v.lo, v.lo)});
  }
}

/// Elements of an array that one vector holds: `lanes` doubles, or one vector of problems.
template <class E>
constexpr size_t run_length = std::is_same_v<E, Vec> ? 1 : lanes;

/// An array of E, with an array of low parts `low` elements on if Extended. It is read and
/// written an element or a vector-sized run at a time.
template <class E, bool Extended = true>
struct Array {
  template <class V>
  using Of = std::conditional_t<Extended, Pair<std::remove_const_t<V>>, std::remove_const_t<V>>;

  E* data;
  size_t low = 0;

  GRAMFIT_INLINE Array operator+(size_t offset) const { return {data + offset, low}; }

  GRAMFIT_INLINE Of<E> operator[](size_t i) const {
    if constexpr (Extended) {
      return {data[i], data[i + low]};
    } else {
      return data[i];
    }
  }
  GRAMFIT_INLINE void set(size_t i, Of<E> value) const {
    data[i] = high(value);
    if constexpr (Extended) data[i + low] = value.lo;
  }
  GRAMFIT_INLINE Of<Vec> run(size_t i) const {
    if constexpr (Extended) {
      return {load(data + i), load(data + i + low)};
    } else {
      return load(data + i);
    }
  }
  GRAMFIT_INLINE void set_run(size_t i, Of<Vec> value) const {
    store(data + i, high(value));
    if constexpr (Extended) store(data + i + low, value.lo);
  }
  /// Rounds to this array's precision.
  template <class V>
  GRAMFIT_INLINE static Of<V> narrowed(Pair<V> value) {
    if constexpr (Extended) {
      return value;
    } else {
      return value.hi;
    }
  }
};

template <class E>
GRAMFIT_INLINE Array<E> elements(State<E> state) {
  return {state.data, state.low()};
}

}  // namespace
}  // namespace gramfit::kernels
