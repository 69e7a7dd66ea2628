// Numbers of about 106 bits, as the unevaluated sum of two doubles or, in the kernels, of two
// vectors. Sums are accurate relative to their operands, not their result, which is all that
// moments need.
#pragma once

#include "support/lines.hpp"

namespace gramfit::detail {

#if defined(__FMA__) || defined(__aarch64__)
constexpr bool has_fma = true;
#else
constexpr bool has_fma = false;
#endif

/// a * b + c. The kernels specialise it for their vectors.
template <class V>
struct Fma {
  /// With one rounding if the instruction set has that.
  GRAMFIT_INLINE static V of(V a, V b, V c) { return has_fma ? fused(a, b, c) : a * b + c; }
  /// With one rounding, if `exact`.
  GRAMFIT_INLINE static V fused(V a, V b, V c) { return __builtin_fma(a, b, c); }
#ifdef GRAMFIT_ISA
  static constexpr bool exact = has_fma;
#else
  /// Outside the kernels values may be too large to split, so the C library's fma serves.
  static constexpr bool exact = true;
#endif
};

template <class V>
struct Pair {
  V hi{}, lo{};
};

template <class V>
GRAMFIT_INLINE Pair<V> exact_sum(V a, V b) {
  const V s = a + b, part = s - a;
  return {s, (a - (s - part)) + (b - part)};
}

/// Requires |a| >= |b|.
template <class V>
GRAMFIT_INLINE Pair<V> ordered_sum(V a, V b) {
  const V s = a + b;
  return {s, b - (s - a)};
}

template <class V>
GRAMFIT_INLINE Pair<V> exact_product(V a, V b) {
  const V p = a * b;
  if constexpr (Fma<V>::exact) return {p, Fma<V>::fused(a, b, -p)};
  // Dekker: halves of 26 bits multiply exactly.
  constexpr double splitter = 0x1p27 + 1;
  const V as = a * splitter, a1 = as - (as - a), a2 = a - a1;
  const V bs = b * splitter, b1 = bs - (bs - b), b2 = b - b1;
  return {p, ((a1 * b1 - p) + a1 * b2 + a2 * b1) + a2 * b2};
}

template <class V>
GRAMFIT_INLINE Pair<V> operator-(Pair<V> a) {
  return {-a.hi, -a.lo};
}
template <class V>
GRAMFIT_INLINE Pair<V> operator+(Pair<V> a, Pair<V> b) {
  const Pair<V> s = exact_sum(a.hi, b.hi);
  return ordered_sum(s.hi, s.lo + (a.lo + b.lo));
}
template <class V>
GRAMFIT_INLINE Pair<V> operator-(Pair<V> a, Pair<V> b) {
  return a + -b;
}
/// Products are left as they come: the low part may reach a few units of the high one's last place.
template <class V>
GRAMFIT_INLINE Pair<V> operator*(Pair<V> a, Pair<V> b) {
  const Pair<V> p = exact_product(a.hi, b.hi);
  return {p.hi, Fma<V>::of(a.hi, b.lo, Fma<V>::of(a.lo, b.hi, p.lo))};
}
template <class V>
GRAMFIT_INLINE Pair<V> operator*(Pair<V> a, V b) {
  const Pair<V> p = exact_product(a.hi, b);
  return {p.hi, Fma<V>::of(a.lo, b, p.lo)};
}
/// a / a is exactly 1.
template <class V>
GRAMFIT_INLINE Pair<V> operator/(Pair<V> a, Pair<V> b) {
  const V q = a.hi / b.hi;
  const Pair<V> back = b * q;
  return ordered_sum(q, ((a.hi - back.hi) + (a.lo - back.lo)) / b.hi);
}

/// a * b + c. The low part grows along a chain of these, so end the chain with `settled`.
template <class V>
GRAMFIT_INLINE Pair<V> madd(Pair<V> a, Pair<V> b, Pair<V> c) {
  const Pair<V> p = a * b, s = exact_sum(c.hi, p.hi);
  return {s.hi, c.lo + (s.lo + p.lo)};
}

/// A pair, and what its rounding left out.
template <class V>
struct Triple {
  Pair<V> pair;
  V third{};
};

/// Where the high parts cancel, the difference still has the digits of a pair.
template <class V>
GRAMFIT_INLINE Pair<V> difference(Triple<V> a, Triple<V> b) {
  const Pair<V> low = exact_sum(a.pair.lo, -b.pair.lo);
  return exact_sum(a.pair.hi, -b.pair.hi) + Pair<V>{low.hi, low.lo + (a.third - b.third)};
}

template <class V>
GRAMFIT_INLINE Triple<V> operator+(Triple<V> a, Pair<V> b) {
  const Pair<V> first = exact_sum(a.pair.hi, b.hi), second = exact_sum(a.pair.lo, b.lo);
  const Pair<V> carry = exact_sum(first.lo, second.hi), top = exact_sum(first.hi, carry.hi);
  const Pair<V> rest = exact_sum(top.lo, a.third + (second.lo + carry.lo));
  return {exact_sum(top.hi, rest.hi), rest.lo};
}

using DoubleDouble = Pair<double>;

/// A double-double whose two parts lie apart in some memory. T is double or const double.
template <class T>
struct Stored {
  T &hi, &lo;

  DoubleDouble value() const { return {hi, lo}; }
  void set(DoubleDouble value) const {
    hi = value.hi;
    lo = value.lo;
  }
};

}  // namespace gramfit::detail
