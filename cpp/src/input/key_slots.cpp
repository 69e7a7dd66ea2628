#include "input/key_slots.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "support/message.hpp"
#include "support/numbers.hpp"
#include "support/random.hpp"

namespace gramfit::detail {
namespace {

/// Keys take about a nanosecond each.
constexpr size_t task_keys = 1 << 15;
/// Keys that span no more than so many values for each row are looked up by their value.
constexpr size_t most_range_per_row = 1, least_range = 1 << 12;
constexpr size_t first_table_size = 1 << 10;

template <class Visit>
void each_task_of_keys(size_t rows, Workers& workers, const Visit& visit) {
  workers.run(divide_up(rows, task_keys), [&](size_t task, size_t) {
    visit(task * task_keys, std::min((task + 1) * task_keys, rows));
  });
}

}  // namespace

KeySlots::KeySlots(std::span<const std::int64_t> keys, Workers& workers) : keys_(keys) {
  if (keys.empty()) return;
  struct Extent {
    std::int64_t lowest, highest;
    bool sorted;
  };
  std::vector<Extent> extents(divide_up(keys.size(), task_keys));
  each_task_of_keys(keys.size(), workers, [&](size_t begin, size_t end) {
    const std::span part = keys.subspan(begin, end - begin);
    const bool sorted = std::ranges::is_sorted(part);
    Extent extent{part.front(), part.back(), sorted && (begin == 0 || keys[begin - 1] <= part[0])};
    for (size_t i = 0; !sorted && i < part.size(); ++i) {
      extent.lowest = std::min(extent.lowest, part[i]);
      extent.highest = std::max(extent.highest, part[i]);
    }
    extents[begin / task_keys] = extent;
  });
  lowest_ = std::ranges::min(extents, {}, &Extent::lowest).lowest;
  sorted_ = std::ranges::all_of(extents, &Extent::sorted);
  const auto range =
      static_cast<std::uint64_t>(std::ranges::max(extents, {}, &Extent::highest).highest) -
      static_cast<std::uint64_t>(lowest_);
  if (range < std::min(most_range_per_row * keys.size() + least_range, size_t{UINT32_MAX})) {
    number_near(range + 1, workers);
  } else {
    number_far(workers);
  }
}

void KeySlots::number_near(size_t range, Workers& workers) {
  std::vector<std::atomic<bool>> present(range);
  each_task_of_keys(keys_.size(), workers, [&](size_t begin, size_t end) {
    std::atomic<bool>* const flags = present.data();
    const std::int64_t *keys = keys_.data(), lowest = lowest_;
    for (size_t row = begin; row < end; ++row) {
      // Writing only once leaves the line shared between the threads.
      if (std::atomic<bool>& flag = flags[keys[row] - lowest];
          !flag.load(std::memory_order_relaxed))
        flag.store(true, std::memory_order_relaxed);
    }
  });
  const auto count = static_cast<size_t>(std::count(present.begin(), present.end(), true));
  distinct_.reserve(count);
  near_.resize(count < range ? range : 0);
  for (size_t offset = 0; offset < range; ++offset) {
    if (!present[offset].load(std::memory_order_relaxed)) continue;
    if (count < range) near_[offset] = static_cast<std::uint32_t>(distinct_.size());
    distinct_.push_back(lowest_ + static_cast<std::int64_t>(offset));
  }
}

size_t KeySlots::place_of(std::int64_t key) const {
  const size_t mask = far_.size() - 1;
  size_t place = mixed(static_cast<std::uint64_t>(key)) & mask;
  while (far_[place].slot != UINT32_MAX && far_[place].key != key) place = (place + 1) & mask;
  return place;
}

void KeySlots::number_far(Workers& workers) {
  far_.resize(first_table_size);
  for (size_t row = 0; row < keys_.size(); ++row) {
    if (row % task_keys == 0) workers.poll();
    if (row > 0 && keys_[row] == keys_[row - 1]) continue;
    Entry& entry = far_[place_of(keys_[row])];
    if (entry.slot != UINT32_MAX) continue;
    entry = {keys_[row], 0};
    distinct_.push_back(keys_[row]);
    if (2 * size() <= far_.size()) continue;
    if (size() > UINT32_MAX / 2) fail("there are more than ", UINT32_MAX / 2, " distinct keys");
    far_.assign(4 * far_.size(), {});
    for (const std::int64_t key : distinct_) far_[place_of(key)] = {key, 0};
  }
  if (!sorted_) std::ranges::sort(distinct_);
  for (size_t slot = 0; slot < size(); ++slot)
    far_[place_of(distinct_[slot])].slot = static_cast<std::uint32_t>(slot);
}

const std::uint32_t* KeySlots::codes(size_t first, size_t count, std::uint32_t* space) const {
  if (codes()) return codes() + first;
  const std::int64_t *keys = keys_.data() + first, lowest = lowest_;
  if (far_.empty()) {
    for (size_t i = 0; i < count; ++i) space[i] = static_cast<std::uint32_t>(keys[i] - lowest);
    for (size_t i = 0; !near_.empty() && i < count; ++i) space[i] = near_[space[i]];
    return space;
  }
  for (size_t i = 0; i < count; ++i)
    space[i] = i > 0 && keys[i] == keys[i - 1] ? space[i - 1] : of_row(first + i);
  return space;
}

void KeySlots::keep_codes(Workers& workers) {
  Buffer memory(keys_.size() / 2 + 1);
  each_task_of_keys(keys_.size(), workers, [&](size_t begin, size_t end) {
    codes(begin, end - begin, reinterpret_cast<std::uint32_t*>(memory.data()) + begin);
  });
  codes_ = std::move(memory);
}

}  // namespace gramfit::detail
