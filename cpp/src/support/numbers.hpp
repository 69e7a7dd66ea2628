// Constants and tests of doubles. The tests are our own inline functions because the linker may
// take `std::isnan` from a host built with -ffast-math, where it is always false.
#pragma once

#include <cstddef>
#include <limits>

namespace gramfit::detail {

using std::size_t;

inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double log_two_pi = 1.8378770664093454836;

inline bool is_nan(double x) { return __builtin_isnan(x); }
inline bool is_finite(double x) { return __builtin_isfinite(x); }
inline double square(double x) { return x * x; }
inline double real(size_t n) { return static_cast<double>(n); }
inline size_t divide_up(size_t n, size_t unit) { return (n + unit - 1) / unit; }

}  // namespace gramfit::detail
