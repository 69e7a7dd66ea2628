#pragma once

#include "kernels/simd.hpp"

namespace gramfit::kernels {
namespace {

constexpr double log_two = 0.6931471805599453;

/// x = m 2^e, with m between sqrt(1/2) and sqrt(2).
struct Binary {
  Vec m, e;
};

/// For positive finite numbers.
GRAMFIT_INLINE Binary split_exponent(Vec x) {
  const auto subnormal = x < 0x1p-1000;
  const Bits all = bits(subnormal ? x * 0x1p100 : x);
  const Bits lowest = bits(splat(0.7071067811865476)), one = bits(splat(1.0));
  const Bits moved = all + (one - lowest);
  const Vec m = from_bits((moved & ((INT64_C(1) << 52) - 1)) + lowest);
  // The exponent field becomes a double by way of the mantissa of 2^52.
  const auto field = reinterpret_cast<Bits>(reinterpret_cast<Unsigned>(moved) >> 52);
  const Vec e = from_bits(field | bits(splat(0x1p52))) -
                (subnormal ? splat(0x1p52 + 1123) : splat(0x1p52 + 1023));
  return {m, e};
}

/// The natural logarithm of positive finite numbers, to about one unit in the last place.
/// log m = 2 atanh(s) = 2 (s + s^3/3 + ...), where s = (m - 1) / (m + 1).
GRAMFIT_INLINE Vec logarithm(Vec x) {
  const auto [m, e] = split_exponent(x);
  const Vec s = (m - 1.0) / (m + 1.0), s2 = s * s;
  Vec series = splat(2.0 / 19);
  GRAMFIT_UNROLL for (int k = 17; k >= 1; k -= 2) series = madd(series, s2, splat(2.0 / k));
  return madd(e, splat(log_two), s * series);
}

void student_sums(const double* residuals, const double* weights, const double* counts, size_t rows,
                  double inverse, double* totals) {
  for (size_t first = 0; first < rows; first += block_rows) {
    Vec sums[4] = {};
    for (size_t i = first; i < lesser(first + block_rows, rows); i += lanes) {
      const Vec z = load_first(residuals + i, rows - i) * inverse,
                count = load_first(counts + i, rows - i);
      const Vec t = load_first(weights + i, rows - i) * (z * z), rest = 1.0 / (1.0 + t);
      sums[0] += count * (logarithm(1.0 + t) + (t - ((1.0 + t) - 1.0)) * rest);
      sums[1] += count * t * rest;
      sums[2] += count * t * rest * rest;
      sums[3] += count;
    }
    for (size_t s = 0; s < 4; ++s) totals[s] += sum(sums[s]);
  }
}

void logarithms(double* values, size_t count) {
  for (size_t i = 0; i < count; i += lanes) store(values + i, logarithm(load(values + i)));
}

}  // namespace
}  // namespace gramfit::kernels
