#include "effects/factors.hpp"

#include <algorithm>
#include <utility>

#include "passes/row_pass.hpp"
#include "support/message.hpp"

namespace gramfit::detail {

Factors::Factors(const Table& table, std::span<const Keys> keys, Workers& workers) {
  given_.reserve(keys.size());
  for (const Keys factor : keys) {
    require_size("a factor of absorb", factor.size(), table.rows());
    given_.emplace_back(factor, workers).keep_codes(workers);
    slots_.push_back(&given_.back());
  }
  std::ranges::stable_sort(slots_, std::greater(), &KeySlots::size);
  for (const KeySlots* factor : slots_) offsets_.push_back(offsets_.back() + factor->size());
  if (offsets_.back() > UINT32_MAX) fail("absorb has more than ", UINT32_MAX, " levels in all");
  const Source source = table.source();
  if (source.weights || source.counts || source.drop) weigh_rows(table, workers);
}

void Factors::weigh_rows(const Table& table, Workers& workers) {
  double* weights = weights_.reserve(rows());
  const auto visit = [&](const RowBlock& block, RowTotals&) {
    for (size_t i = 0; i < block.rows; ++i) weights[block.first + i] = square(block.roots()[i]);
  };
  each_block(table.source().drop ? table : table.without_columns(), workers, {0, 0, visit});
  double least = infinity, most = 0;
  for (size_t i = 0; i < rows(); ++i) {
    least = std::min(least, weights[i] > 0 ? weights[i] : infinity);
    most = std::max(most, weights[i]);
  }
  weight_range_ = most / least;
}

bool Factors::is_nested(size_t f, const KeySlots& clusters) const {
  if (&clusters == slots_[f]) return true;
  constexpr std::uint32_t none = UINT32_MAX;
  std::vector<std::uint32_t> cluster_of(slots_[f]->size(), none);
  for (size_t row = 0; row < rows(); ++row) {
    if (!present(row)) continue;
    const std::uint32_t cluster = clusters.of_row(row),
                        before = std::exchange(cluster_of[slots_[f]->codes()[row]], cluster);
    if (before != none && before != cluster) return false;
  }
  return true;
}

size_t Factors::used_levels(size_t f) const {
  const std::span own = std::span(level_weights).subspan(offset(f), slots_[f]->size());
  return own.size() - static_cast<size_t>(std::ranges::count(own, 0.0));
}

}  // namespace gramfit::detail
