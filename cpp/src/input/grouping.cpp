#include "input/grouping.hpp"

#include <algorithm>
#include <utility>

#include "support/stretches.hpp"

namespace gramfit::detail {
namespace {

using std::size_t;

/// Calls `visit(row)` for each row, and lets the caller cancel now and then.
template <class Visit>
void each_polled_row(size_t rows, Workers& workers, size_t worker, Visit visit) {
  constexpr size_t stretch = 1 << 20;
  for (size_t first = 0; first < rows; first += stretch) {
    for (size_t row = first, end = std::min(first + stretch, rows); row < end; ++row) visit(row);
    workers.checkpoint(worker);
  }
}

}  // namespace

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
void Grouping::sort(const KeySlots& slots, Workers& workers) {
  const size_t rows = slots.rows();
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
      each_polled_row(count, workers, worker,
                      [&](size_t i) { visit(own[slots.of_row(first + i)], first + i); });
    });
  };
  each_slice([](size_t& count, size_t) { ++count; });
  size_t position = 0;
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    const size_t start = position;
    for (size_t i = slot; i < next.size(); i += slots.size())
      position += std::exchange(next[i], position);
    starts.push_back(start);
  }
  auto* positions = reinterpret_cast<size_t*>(order_.reserve(rows));
  each_slice([positions](size_t& place, size_t row) { positions[place++] = row; });
}

Grouping::Grouping(std::span<const std::int64_t> row_keys, Workers& workers) {
  const size_t rows = row_keys.size();
  if (!take_sorted(row_keys)) {
    const KeySlots slots(row_keys, workers);
    keys = slots.distinct();
    starts.clear();
    sort(slots, workers);
  }
  starts.push_back(rows);
}

Grouping::Grouping(const KeySlots& slots, Workers& workers) {
  if (slots.sorted()) {
    starts.resize(slots.size());
    each_stretch(workers, slots.rows(), [&, codes = slots.codes()](size_t begin, size_t end) {
      for (size_t row = std::max(begin, size_t{1}); row < end; ++row) {
        if (codes[row] != codes[row - 1]) starts[codes[row]] = row;
      }
    });
  } else {
    sort(slots, workers);
  }
  starts.push_back(slots.rows());
}

}  // namespace gramfit::detail
