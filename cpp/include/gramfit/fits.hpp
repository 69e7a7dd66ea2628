// Many fits in one call: by group, from stacked arrays, or over moving windows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "gramfit/fit.hpp"

namespace gramfit {

namespace detail {
class Solutions;
}

/// The numbers of many fits. An immutable value: copies are cheap and any thread may read one.
/// An aliased coefficient is NaN. A fit that was not made has rank 0 and is NaN but for `nobs`.
class GRAMFIT_API Fits {
 public:
  std::size_t size() const;
  std::size_t columns() const;
  std::size_t targets() const;
  bool has_intercept() const;
  /// For groups, their keys in increasing order; otherwise empty.
  std::span<const std::int64_t> keys() const;
  /// How many rows `Missing::drop` left out in all.
  std::size_t dropped() const;

  /// The values of all fits and targets are evenly spaced in one array.
  std::span<const double> params(std::size_t fit, std::size_t target = 0) const;
  std::span<const double> std_errors(std::size_t fit, std::size_t target = 0) const;
  /// For windows, only with `Window::keep_cov`.
  std::vector<double> cov(std::size_t fit, std::size_t target = 0) const;
  /// Those of all fits, with the axes fit, parameter, parameter and target. Throws TooLarge if they
  /// would not fit in memory. Reads `threads` and `poll`.
  std::vector<double> covariances(const Options& options = {}) const;
  /// Writes the statistic of every fit. Reads `threads` and `poll`.
  void statistic(Statistic which, std::span<double> out, std::size_t target = 0,
                 const Options& options = {}) const;
  std::vector<double> statistic(Statistic which, std::size_t target = 0) const;

  /// Predicts row i by the fit numbered `fits[i]`, an aliased coefficient counting as 0. Writes
  /// one value for each row and target, row-major; NaN where the number is negative.
  void predict(const Matrix& X, std::span<const std::int64_t> fits, std::span<double> out,
               const Options& options = {}) const;

  /// Predicts every row by every fit. The output has the axes row, fit and target.
  void predict_all(const Matrix& X, std::span<double> out, const Options& options = {}) const;

  /// One of them, in which an aliased coefficient is 0. Throws Error if it was not made. That of a
  /// window answers for its covariance only with `Window::keep_cov`.
  Fit at(std::size_t fit) const;

  std::vector<std::byte> to_bytes() const;
  static Fits from_bytes(std::span<const std::byte> bytes);

  // For the library's own use.
  explicit Fits(std::shared_ptr<const detail::Solutions> solutions);

 private:
  std::shared_ptr<const detail::Solutions> solutions_;
};

/// One fit for each distinct key. The keys may come in any order.
GRAMFIT_API Fits fit_groups(const Matrix& X, const Matrix& y, std::span<const std::int64_t> keys,
                            const Options& options = {});

/// `count` problems of one shape. X, y and the options' weights and counts describe the first;
/// each later one lies this many bytes after the last.
struct Stack {
  std::size_t count = 0;
  std::ptrdiff_t x_step = 0, y_step = 0, weights_step = 0, counts_step = 0;
};

GRAMFIT_API Fits fit_many(const Matrix& X, const Matrix& y, const Stack& stack,
                          const Options& options = {});

/// One fit for each column of y, on the rows in which that column has a value. `missing` rules on
/// X, the weights and the counts.
GRAMFIT_API Fits fit_targets(const Matrix& X, const Matrix& y, const Options& options = {});

/// A time for each row, in any unit. It may repeat, but must not go back within a group.
template <class T>
struct Times {
  std::span<const T> stamps;
  /// A window holds the rows so far whose time lies in (t - span, t]. Without a span it expands.
  std::optional<T> span = std::nullopt;
};

struct Window {
  /// The row itself and those before it. Without a length or a span the window expands.
  std::optional<std::size_t> length = std::nullopt;
  /// A fit needs this many rows that are present. By default it needs more rows than parameters,
  /// and the window to have elapsed.
  std::optional<std::size_t> min_rows = std::nullopt;
  /// A row's count halves every this many rows, or with `times` in so much time.
  std::optional<double> half_life = std::nullopt;
  /// A key for each row. Windows then reach back over rows of the same key only.
  std::span<const std::int64_t> groups = {};
  /// Keep what `Fits::cov` needs, which is half a square matrix for each row.
  bool keep_cov = false;
  std::variant<std::monostate, Times<std::int64_t>, Times<double>> times = {};
};

/// One fit for each row, in input order. A dropped row keeps its place and adds nothing.
GRAMFIT_API Fits fit_rolling(const Matrix& X, const Matrix& y, const Window& window,
                             const Options& options = {});

/// For each of so many rows, the one that lies `lag` before it in its group, or -1. Given these,
/// `Fits::predict` does not look ahead. `groups` may be empty. Reads `threads` and `poll`.
GRAMFIT_API std::vector<std::int64_t> earlier_rows(std::size_t rows, Keys groups, std::size_t lag,
                                                   const Options& options = {});

}  // namespace gramfit
