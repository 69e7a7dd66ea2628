// The vector type of this build and the few operations that vector extensions lack.
// Like every kernel header it is private to kernels.cpp, which includes it once per build.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "kernels/api.hpp"
#include "values/double_double.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define GRAMFIT_UNROLL _Pragma("GCC unroll 32")

namespace gramfit::kernels {
namespace {

#if defined(GRAMFIT_ISA_avx512)
constexpr size_t lanes = 8;
#elif defined(GRAMFIT_ISA_avx2)
constexpr size_t lanes = 4;
#else
constexpr size_t lanes = 2;
#endif

#if defined(GRAMFIT_ISA_avx512) || defined(__aarch64__)
constexpr size_t registers = 32;
#else
constexpr size_t registers = 16;
#endif

/// A lane adds at most 32 products before its sum is folded into a double-double total. The
/// error bounds of both passes rest on this length.
constexpr size_t block_rows = 32 * lanes;
/// The extra line keeps a block's columns in different cache sets.
constexpr size_t pitch = block_rows + line;

constexpr double not_a_number = __builtin_nan("");
constexpr double infinity = __builtin_inf();

using Vec = double __attribute__((vector_size(8 * lanes)));
using Bits = std::int64_t __attribute__((vector_size(8 * lanes)));
using Unsigned = std::uint64_t __attribute__((vector_size(8 * lanes)));
using Floats = float __attribute__((vector_size(4 * lanes)));

template <class T>
GRAMFIT_INLINE constexpr T lesser(T a, T b) {
  return a < b ? a : b;
}
/// Gives b if either is NaN.
template <class T>
GRAMFIT_INLINE T greater(T a, T b) {
  return a > b ? a : b;
}

template <class V = Vec>
GRAMFIT_INLINE V splat(double x) {
  return x - V{};
}
GRAMFIT_INLINE Vec splat(Vec x) { return x; }

template <class T = Vec>
GRAMFIT_INLINE T load(const void* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}
GRAMFIT_INLINE void store(double* to, Vec value) {
  typedef Vec Loose __attribute__((aligned(8)));  // NOLINT(modernize-use-using): Clang needs it.
  *reinterpret_cast<Loose*>(to) = value;
}
GRAMFIT_INLINE void store(Vec* to, Vec value) { *to = value; }

template <class T>
GRAMFIT_INLINE Vec load_widened(const void* from) {
  if constexpr (sizeof(T) == 8) return load(from);
#if defined(GRAMFIT_ISA_avx512)
  return _mm512_maskz_cvtps_pd(0xff, load<Floats>(from));
#elif defined(GRAMFIT_ISA_avx2)
  return _mm256_cvtps_pd(load<Floats>(from));
#else
  return __builtin_convertvector(load<Floats>(from), Vec);
#endif
}

GRAMFIT_INLINE Vec lane_numbers() {
  static constexpr double numbers[line] = {0, 1, 2, 3, 4, 5, 6, 7};
  return load(numbers);
}

/// `value` in the first `count` lanes, zero in the others.
GRAMFIT_INLINE Vec keep_first(Vec value, size_t count) {
  return lane_numbers() < static_cast<double>(static_cast<std::int64_t>(count)) ? value : Vec{};
}

/// Reads only the first `count` values; the other lanes are zero.
template <class T = double>
GRAMFIT_INLINE Vec load_first(const void* from, size_t count) {
  if (count >= lanes) return load_widened<T>(from);
#if defined(GRAMFIT_ISA_avx512)
  const auto mask = static_cast<__mmask8>((1U << count) - 1);
  if constexpr (sizeof(T) == 8) return _mm512_maskz_loadu_pd(mask, from);
  return _mm512_maskz_cvtps_pd(0xff, _mm256_maskz_loadu_ps(mask, from));
#else
  Vec value{};
  GRAMFIT_UNROLL for (size_t i = 0; i + 1 < lanes; ++i) {
    value[i] = i < count ? load<T>(static_cast<const char*>(from) + i * sizeof(T)) : 0;
  }
  return value;
#endif
}

/// Writes only the first `count` values.
GRAMFIT_INLINE void store_first(double* to, Vec value, size_t count) {
  if (count >= lanes) return store(to, value);
#if defined(GRAMFIT_ISA_avx512)
  _mm512_mask_storeu_pd(to, static_cast<__mmask8>((1U << count) - 1), value);
#else
  GRAMFIT_UNROLL for (size_t i = 0; i + 1 < lanes; ++i) {
    if (i < count) to[i] = value[i];
  }
#endif
}

/// a * b + c, with one rounding if `has_fma`.
GRAMFIT_INLINE double madd(double a, double b, double c) { return Fma<double>::of(a, b, c); }
GRAMFIT_INLINE Vec madd(Vec a, Vec b, Vec c) {
#if defined(GRAMFIT_ISA_avx512)
  return _mm512_fmadd_pd(a, b, c);
#elif defined(GRAMFIT_ISA_avx2)
  return _mm256_fmadd_pd(a, b, c);
#elif defined(__FMA__)
  return _mm_fmadd_pd(a, b, c);
#elif defined(__aarch64__)
  return vfmaq_f64(c, a, b);
#else
  return a * b + c;
#endif
}

/// sum += a * b, in the sum's own register. Left to itself, GCC moves the sums of a full tile
/// about.
GRAMFIT_INLINE void add_product(Vec& sum, Vec a, Vec b) {
#if defined(GRAMFIT_ISA_avx512) || defined(GRAMFIT_ISA_avx2)
  asm volatile("vfmadd231pd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#else
  sum = madd(a, b, sum);
#endif
}

GRAMFIT_INLINE double root(double x) { return __builtin_sqrt(x); }
GRAMFIT_INLINE Vec root(Vec x) {
#if defined(GRAMFIT_ISA_avx512)
  return _mm512_maskz_sqrt_pd(0xff, x);
#elif defined(GRAMFIT_ISA_avx2)
  return _mm256_sqrt_pd(x);
#else
  return Vec{root(x[0]), root(x[1])};
#endif
}

GRAMFIT_INLINE Bits bits(Vec x) { return reinterpret_cast<Bits>(x); }
GRAMFIT_INLINE Vec from_bits(Bits x) { return reinterpret_cast<Vec>(x); }
GRAMFIT_INLINE double magnitude(double x) { return __builtin_fabs(x); }
GRAMFIT_INLINE Vec magnitude(Vec x) { return from_bits(bits(x) & INT64_MAX); }

/// Holds a loaded vector in a register, where the compiler would rather read it again and again.
GRAMFIT_INLINE Vec pinned(Vec x) {
#if defined(__x86_64__)
  asm("" : "+v"(x));
#endif
  return x;
}

/// One stage of a transposition: the even (or odd) runs of Span lanes from a and b in turn.
template <size_t Span, bool Odd, size_t... I>
GRAMFIT_INLINE Vec interleave(Vec a, Vec b, std::index_sequence<I...> /*lanes*/) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, ((I & Span ? lanes + I - Span : I) + (Odd ? Span : 0))...);
#else
  return __builtin_shuffle(a, b, Bits{((I & Span ? lanes + I - Span : I) + (Odd ? Span : 0))...});
#endif
}
template <size_t Span, bool Odd>
GRAMFIT_INLINE Vec interleave(Vec a, Vec b) {
  return interleave<Span, Odd>(a, b, std::make_index_sequence<lanes>());
}

/// Transposes a square of `lanes` vectors.
template <size_t Span = 1>
GRAMFIT_INLINE void transpose(Vec* v) {
  if constexpr (Span < lanes) {
    GRAMFIT_UNROLL for (size_t i = 0; i < lanes; ++i) {
      if (i & Span) continue;
      const Vec even = interleave<Span, false>(v[i], v[i + Span]);
      v[i + Span] = interleave<Span, true>(v[i], v[i + Span]);
      v[i] = even;
    }
    transpose<2 * Span>(v);
  }
}

/// Lane i of the result is the sum of the lanes of v[i], for i < Count.
template <size_t Count, size_t Span = lanes / 2>
GRAMFIT_INLINE Vec sum_each(const Vec* v) {
  if constexpr (Span == 0) {
    return v[0];
  } else {
    const Vec a = sum_each<(Count < Span ? Count : Span), Span / 2>(v);
    Vec b = a;
    if constexpr (Count > Span) b = sum_each<Count - Span, Span / 2>(v + Span);
    return interleave<Span, false>(a, b) + interleave<Span, true>(a, b);
  }
}

GRAMFIT_INLINE double sum(Vec v) { return sum_each<1>(&v)[0]; }

GRAMFIT_INLINE bool any(bool flag) { return flag; }
template <class Mask>
GRAMFIT_INLINE bool any(Mask mask) {
  const auto set = reinterpret_cast<Bits>(mask);
#if defined(GRAMFIT_ISA_avx512)
  return _mm512_test_epi64_mask(reinterpret_cast<__m512i>(set), reinterpret_cast<__m512i>(set));
#elif defined(GRAMFIT_ISA_avx2)
  return !_mm256_testz_si256(reinterpret_cast<__m256i>(set), reinterpret_cast<__m256i>(set));
#else
  return (set[0] | set[1]) != 0;
#endif
}

/// Row-major input is transposed this many columns at a time.
constexpr size_t group = lanes < 4 ? lanes : 4;

/// The first Count values of a row in the first `group` lanes and, with 8 lanes, those of the
/// row four further on in the rest. Reads nothing beyond them.
template <class T, size_t Count>
GRAMFIT_INLINE Vec load_group(const char* row, [[maybe_unused]] std::ptrdiff_t stride) {
#if defined(GRAMFIT_ISA_avx512)
  constexpr __mmask8 mask = (1U << Count) - 1;
  const char* next = row + 4 * stride;
  if constexpr (sizeof(T) == 8) {
    const __m256d first = _mm256_maskz_loadu_pd(mask, row);
    return _mm512_maskz_insertf64x4(0xff, _mm512_castpd256_pd512(first),
                                    _mm256_maskz_loadu_pd(mask, next), 1);
  } else {
    return _mm512_maskz_cvtps_pd(
        0xff, _mm256_set_m128(_mm_maskz_loadu_ps(mask, next), _mm_maskz_loadu_ps(mask, row)));
  }
#else
  if constexpr (Count == group) return load_widened<T>(row);
  Vec value{};
  GRAMFIT_UNROLL for (size_t i = 0; i < Count; ++i) value[i] = load<T>(row + i * sizeof(T));
  return value;
#endif
}

}  // namespace
}  // namespace gramfit::kernels
