#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "gramfit/views.hpp"

namespace gramfit {

/// The widest X that is accepted where memory grows with the square of the width. For `fit_map` and
/// `shortest_fit`, it is enough that the rows are within it.
inline constexpr std::size_t max_columns = 16384;

/// What a NaN in a row does. Infinity is always an error.
enum class Missing : std::uint8_t { raise, drop };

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
};

}  // namespace gramfit
