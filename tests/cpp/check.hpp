// A test is a function that registers itself; a failed check throws.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <gramfit/gramfit.hpp>
#include <stdexcept>
#include <string>
#include <vector>

bool register_test(const char* name, void (*test)());

#define TEST(name)                                                \
  static void name();                                             \
  static const bool name##_is_known = register_test(#name, name); \
  static void name()

#define CHECK(...) \
  if (!(__VA_ARGS__)) throw std::logic_error("line " + std::to_string(__LINE__) + ": " #__VA_ARGS__)

/// By its bits, since these tests are also built with -ffast-math.
inline bool is_number(double x) {
  return (std::bit_cast<std::uint64_t>(x) >> 52U & 0x7ffU) != 0x7ffU;
}
inline const double missing_value = std::bit_cast<double>(std::uint64_t{0x7ff8} << 48U);

inline bool close(double a, double b, double tolerance = 1e-10) {
  return is_number(a) && is_number(b) && std::abs(a - b) <= tolerance * (std::abs(b) + 1e-3);
}

inline bool close(std::span<const double> a, std::span<const double> b, double tolerance = 1e-9) {
  bool all = a.size() == b.size();
  for (std::size_t i = 0; all && i < a.size(); ++i) all = close(a[i], b[i], tolerance);
  return all;
}

template <class Call>
bool refused(const char* words, Call call) {
  try {
    call();
  } catch (const gramfit::Error& error) {
    return std::string(error.what()).find(words) != std::string::npos;
  }
  return false;
}

/// Row-major whole numbers, the same under any compiler flags. y = 3 + sum (j + 1) x_j + noise.
struct Sample {
  Sample(std::size_t rows, std::size_t columns, std::int64_t offset = 0) : n(rows), p(columns) {
    std::uint64_t state = n * 31 + p;
    const auto next = [&] {
      state = state * 6364136223846793005U + 1442695040888963407U;
      return static_cast<std::int64_t>(state >> 54U) - 512;
    };
    for (std::size_t i = 0; i < n; ++i) {
      std::int64_t total = 3 + next() * static_cast<std::int64_t>(p);
      for (std::int64_t j = 1; j <= static_cast<std::int64_t>(p); ++j) {
        const std::int64_t value = next();
        x.push_back(static_cast<double>(value + offset));
        total += j * value;
      }
      y.push_back(static_cast<double>(total));
      weights.push_back(static_cast<double>(next() + 600));
    }
  }

  gramfit::Matrix X(std::size_t first = 0, std::size_t rows = 0) const {
    return gramfit::row_major(x.data() + first * p, rows == 0 ? n : rows, p);
  }
  std::span<const double> row(std::size_t i) const { return {x.data() + i * p, p}; }

  std::size_t n, p;
  std::vector<double> x, y, weights;
};
