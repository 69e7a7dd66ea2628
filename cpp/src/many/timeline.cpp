#include "many/timeline.hpp"

#include <algorithm>
#include <limits>
#include <numbers>
#include <type_traits>

#include "support/message.hpp"
#include "support/stretches.hpp"

namespace gramfit::detail {
namespace {

void check_window(const Window& window, bool has_span) {
  if (window.length == size_t{0}) fail("window is 0; it must be at least 1");
  if (window.length && has_span) fail("a window has a length in rows or a span of time, not both");
  if (window.min_rows == size_t{0}) fail("min_rows is 0; it must be at least 1");
  if (window.length && window.min_rows && *window.min_rows > *window.length) {
    fail("min_rows is ", *window.min_rows, " but a window holds only ", *window.length, " rows");
  }
  if (window.half_life && !(*window.half_life > 0))
    fail("half_life is ", *window.half_life, "; it must be positive");
}

}  // namespace

Timeline::Timeline(const Window& window, std::span<const size_t> starts, const size_t* order,
                   Workers& workers)
    : starts_(starts), reach_{window.length.value_or(SIZE_MAX)} {
  const auto* whole = std::get_if<Times<std::int64_t>>(&window.times);
  const auto* fractional = std::get_if<Times<double>>(&window.times);
  check_window(window, (whole && whole->span) || (fractional && fractional->span));
  if (window.half_life) log_decay_ = -std::numbers::ln2 / *window.half_life;
  for (size_t g = 0; g + 1 < starts.size(); ++g) {
    const size_t rows = starts[g + 1] - starts[g];
    longest_ = std::max(longest_, std::min(rows, reach_.length));
    solved_from_.push_back(starts[g] + std::min(rows, window.length.value_or(1) - 1));
  }
  if (whole) take(*whole, order, workers, whole_);
  if (fractional) take(*fractional, order, workers, real_);
  if (window.min_rows) std::ranges::copy(starts.first(solved_from_.size()), solved_from_.begin());
}

void Timeline::each_piece(Workers& workers, Callback<size_t, size_t, size_t> visit) const {
  each_stretch(workers, starts_.back(), [&](size_t begin, size_t end) {
    for (auto next = std::ranges::upper_bound(starts_, begin); begin < end; begin = *next++)
      visit(next[-1], begin, std::min(*next, end));
  });
}

template <class T>
void Timeline::take(const Times<T>& times, const size_t* order, Workers& workers,
                    const T*& stamps) {
  const size_t rows = starts_.back();
  require_size("times", times.stamps.size(), rows);
  if (times.span && !(*times.span > 0)) fail("window is ", *times.span, "; it must be positive");
  stamps = times.stamps.data();
  if (order) {
    auto* ordered = reinterpret_cast<T*>(ordered_.reserve(rows));
    each_row(workers, rows, [&](size_t i) { ordered[i] = times.stamps[order[i]]; });
    stamps = ordered;
  }
  const auto row = [&](size_t position) { return order ? order[position] : position; };
  each_piece(workers, [&](size_t start, size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      if (!is_finite(static_cast<double>(stamps[i])))
        fail("times has ", stamps[i], " at row ", row(i), "; each must be finite");
      if (i > start && stamps[i] < stamps[i - 1]) {
        fail("times goes back at row ", row(i), ", which is earlier than row ", row(i - 1),
             starts_.size() > 2 ? " of its group" : "", "; sort the rows by time");
      }
    }
  });
  if (times.span) find_firsts(stamps, *times.span, workers);
  if (times.span) wait_for_span(stamps, *times.span);
  if (!fades()) return;
  double* steps = steps_.reserve(rows);
  each_piece(workers, [&](size_t start, size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) steps[i] = i > start ? fade(i - 1, i) : 1;
  });
}

template <class T>
void Timeline::find_firsts(const T* stamps, T span, Workers& workers) {
  auto* firsts = reinterpret_cast<size_t*>(firsts_.reserve(starts_.back()));
  const auto has_left = [&](size_t old, size_t now) {
    if constexpr (std::is_integral_v<T>) {
      return gap(stamps, old, now) >= static_cast<std::uint64_t>(span);
    } else {
      return stamps[old] <= stamps[now] - span && stamps[old] < stamps[now];
    }
  };
  each_piece(workers, [&](size_t start, size_t begin, size_t end) {
    size_t first = first_where(start, begin, [&](size_t old) { return !has_left(old, begin); });
    for (size_t i = begin; i < end; firsts[i++] = first) {
      while (has_left(first, i)) ++first;
    }
  });
  reach_.firsts = firsts;
  longest_ = 0;
  for (size_t i = 0; i < starts_.back(); ++i) longest_ = std::max(longest_, i + 1 - firsts[i]);
}

/// The first stamp is taken to cover the smallest step so far, so that even steps wait as rows do.
template <class T>
void Timeline::wait_for_span(const T* stamps, T span) {
  for (size_t g = 0; g < solved_from_.size(); ++g) {
    using Gap = decltype(gap(stamps, 0, 0));
    Gap least_step = std::numeric_limits<Gap>::max();
    size_t& i = solved_from_[g];
    for (; i < starts_[g + 1] && reach_.firsts[i] == starts_[g]; ++i) {
      if (stamps[i] == stamps[starts_[g]]) continue;
      if (stamps[i] > stamps[i - 1]) least_step = std::min(least_step, gap(stamps, i - 1, i));
      if (least_step >= static_cast<Gap>(span) - gap(stamps, starts_[g], i)) break;
    }
  }
}

}  // namespace gramfit::detail
