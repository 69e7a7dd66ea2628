#include "input/grouping.hpp"

#include <algorithm>
#include <utility>

namespace gramfit::detail {
namespace {

using std::size_t;

/// Calls `visit(row)` for each row, and lets the caller cancel now and then.
template <class Visit>
void each_row(size_t rows, Workers& workers, size_t worker, Visit visit) {
  constexpr size_t stretch = 1 << 20;
  for (size_t first = 0; first < rows; first += stretch) {
    for (size_t row = first, end = std::min(first + stretch, rows); row < end; ++row) visit(row);
    workers.checkpoint(worker);
  }
}

}  // namespace

KeySlots::KeySlots(std::span<const std::int64_t> keys, Workers& workers) : keys_(keys) {
  if (keys.empty()) return;
  std::int64_t lowest = keys[0], highest = keys[0];
  each_row(keys.size(), workers, 0, [&](size_t row) {
    lowest = std::min(lowest, keys[row]);
    highest = std::max(highest, keys[row]);
  });
  const auto range = static_cast<std::uint64_t>(highest) - static_cast<std::uint64_t>(lowest);
  // The words then take at most a byte for each row.
  constexpr size_t most_range_per_row = 4;
  if (range / most_range_per_row < keys.size()) {
    number_near(lowest, range, workers);
  } else {
    number_far(workers);
  }
}

void KeySlots::number_near(std::int64_t lowest, std::uint64_t range, Workers& workers) {
  words_.resize(range / 64 + 1);
  each_row(keys_.size(), workers, 0, [&](size_t row) {
    const auto offset = static_cast<size_t>(keys_[row] - lowest);
    const std::uint64_t bit = std::uint64_t{1} << (offset % 64);
    if (std::uint64_t& present = words_[offset / 64].present; (present & bit) == 0) present |= bit;
  });
  for (size_t i = 0; i < words_.size(); ++i) {
    words_[i].before = distinct_.size();
    for (std::uint64_t rest = words_[i].present; rest != 0; rest &= rest - 1)
      distinct_.push_back(lowest + static_cast<std::int64_t>(64 * i) + std::countr_zero(rest));
  }
  if (distinct_.size() == range + 1) words_.clear();
}

void KeySlots::number_far(Workers& workers) {
  each_row(keys_.size(), workers, 0, [&](size_t row) {
    if (row == 0 || keys_[row] != keys_[row - 1]) far_.try_emplace(keys_[row]);
  });
  for (const auto& entry : far_) distinct_.push_back(entry.first);
  std::ranges::sort(distinct_);
  each_row(size(), workers, 0, [&](size_t slot) { far_[distinct_[slot]] = slot; });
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

/// A counting sort. Each slice of the rows counts, and then places, its own.
void Grouping::sort(std::span<const std::int64_t> row_keys, Workers& workers) {
  const KeySlots slots(row_keys, workers);
  const size_t rows = row_keys.size();
  // Each slice has a count for every slot, so it needs rows enough to repay those and its thread.
  constexpr size_t rows_per_slot = 8, least_rows = 1 << 16, most_slices = 256;
  const size_t slices =
      std::clamp(rows / (rows_per_slot * slots.size() + least_rows), size_t{1}, most_slices);
  std::vector<size_t> next(slices * slots.size());
  const auto each_slice = [&](auto visit) {
    workers.run(slices, [&](size_t slice, size_t worker) {
      size_t* own = &next[slice * slots.size()];
      const size_t first = rows / slices * slice,
                   count = slice + 1 < slices ? rows / slices : rows - first;
      each_row(count, workers, worker,
               [&](size_t i) { visit(own[slots.of_row(first + i)], first + i); });
    });
  };
  each_slice([](size_t& count, size_t) { ++count; });
  size_t position = 0;
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    const size_t start = position;
    for (size_t i = slot; i < next.size(); i += slots.size())
      position += std::exchange(next[i], position);
    keys.push_back(slots.key(slot));
    starts.push_back(start);
  }
  auto* positions = reinterpret_cast<size_t*>(order_.reserve(rows));
  each_slice([positions](size_t& place, size_t row) { positions[place++] = row; });
}

Grouping::Grouping(std::span<const std::int64_t> row_keys, Workers& workers) {
  const size_t rows = row_keys.size();
  if (!take_sorted(row_keys)) {
    keys.clear();
    starts.clear();
    sort(row_keys, workers);
  }
  starts.push_back(rows);
}

}  // namespace gramfit::detail
