#include "grouping.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace gramfit::detail {
namespace {

using std::size_t;

/// Calls `visit(row)` for each row, and lets the caller cancel now and then.
template <class Visit>
void each_row(size_t rows, const Workers& workers, Visit visit) {
  constexpr size_t stretch = 1 << 20;
  for (size_t first = 0; first < rows; first += stretch) {
    for (size_t row = first, end = std::min(first + stretch, rows); row < end; ++row) visit(row);
    workers.poll();
  }
}

}  // namespace

KeySlots::KeySlots(std::span<const std::int64_t> keys, const Workers& workers) : keys_(keys) {
  if (keys.empty()) return;
  std::int64_t lowest = keys[0], highest = keys[0];
  for (const std::int64_t key : keys) {
    lowest = std::min(lowest, key);
    highest = std::max(highest, key);
  }
  lowest_ = lowest;
  const auto range = static_cast<std::uint64_t>(highest) - static_cast<std::uint64_t>(lowest);
  size_ = range + 1;
  if (range < keys.size()) return;

  std::unordered_map<std::int64_t, size_t> arrival;
  ranks_.resize(keys.size());
  each_row(keys.size(), workers, [&](size_t row) {
    const bool repeated = row > 0 && keys[row] == keys[row - 1];
    ranks_[row] =
        repeated ? ranks_[row - 1] : arrival.try_emplace(keys[row], arrival.size()).first->second;
  });
  size_ = arrival.size();
  for (const auto& entry : arrival) distinct_.push_back(entry.first);
  std::ranges::sort(distinct_);
  std::vector<size_t> rank(size_);
  for (size_t slot = 0; slot < size_; ++slot) rank[arrival[distinct_[slot]]] = slot;
  for (size_t& number : ranks_) number = rank[number];
}

bool Grouping::take_sorted(std::span<const std::int64_t> row_keys) {
  for (auto at = row_keys.begin(); at != row_keys.end();) {
    const std::int64_t key = *at;
    if (!keys.empty() && key < keys.back()) return false;
    keys.push_back(key);
    starts.push_back(static_cast<size_t>(at - row_keys.begin()));
    at = std::find_if(at, row_keys.end(), [key](std::int64_t other) { return other != key; });
  }
  return true;
}

Grouping::Grouping(std::span<const std::int64_t> row_keys, const Workers& workers) {
  const size_t rows = row_keys.size();
  if (!take_sorted(row_keys)) {
    keys.clear();
    starts.clear();
    const KeySlots slots(row_keys, workers);
    std::vector<size_t> next(slots.size());
    each_row(rows, workers, [&](size_t row) { ++next[slots.of_row(row)]; });
    size_t position = 0;
    for (size_t slot = 0; slot < next.size(); ++slot) {
      if (next[slot] == 0) continue;
      keys.push_back(slots.key(slot));
      starts.push_back(position);
      position += std::exchange(next[slot], position);
    }
    auto* positions = reinterpret_cast<size_t*>(order_.reserve(rows));
    each_row(rows, workers, [&](size_t row) { positions[next[slots.of_row(row)]++] = row; });
  }
  starts.push_back(rows);
}

}  // namespace gramfit::detail
