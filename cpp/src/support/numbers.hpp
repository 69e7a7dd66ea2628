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

/// The first of [begin, end) for which `holds`, which must then hold for the rest; else `end`.
template <class Holds>
size_t first_where(size_t begin, size_t end, Holds holds) {
  while (begin < end) {
    const size_t middle = begin + (end - begin) / 2;
    holds(middle) ? end = middle : begin = middle + 1;
  }
  return end;
}

/// Calls `visit(start, size)` for the fewest pieces of at most `limit` that make up [begin, end).
/// They are as even as can be.
template <class Visit>
void split_evenly(size_t begin, size_t end, size_t limit, Visit visit) {
  for (size_t pieces = divide_up(end - begin, limit); pieces > 0; --pieces) {
    const size_t size = divide_up(end - begin, pieces);
    visit(begin, size);
    begin += size;
  }
}

}  // namespace gramfit::detail
