#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "gramfit/views.hpp"

namespace gramfit {

/// The widest X that is accepted where memory grows with the square of the width. For `fit_map` and
/// `shortest_fit`, it is enough that the rows are within it.
inline constexpr std::size_t max_columns = 16384;

/// What a NaN in a row does. Infinity is always an error.
enum class Missing : std::uint8_t { raise, drop };

/// A key for each row. Rows with the same key are in the same level, group or cluster.
using Keys = std::span<const std::int64_t>;

struct Options {
  /// Precisions: row i has variance sigma^2 / weights[i]. A row of weight 0 is absent.
  std::optional<Column> weights = std::nullopt;
  /// Row i occurs counts[i] times, which may be fractional. A row of count 0 is absent.
  std::optional<Column> counts = std::nullopt;
  bool intercept = true;
  Missing missing = Missing::raise;
  /// The most threads to use, the caller's included; 0 means `default_threads()`.
  /// Results have the same bits for any count.
  unsigned threads = 0;
  /// Called on the calling thread between the steps of a long job. Throw from it to cancel.
  std::function<void()> poll = nullptr;
  /// Factors whose effects are absorbed: the model has a dummy for each of their levels, in place
  /// of the intercept. Only `fit`, and the calls that take its result and rows, accept them.
  std::span<const Keys> absorb = {};
};

}  // namespace gramfit
