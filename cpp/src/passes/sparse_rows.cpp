#include "passes/sparse_rows.hpp"

#include <algorithm>
#include <map>

namespace gramfit::detail {
namespace {

/// A column of zeros, but for the rows in which a slot is not finite. So the dense table drops or
/// refuses the same rows as the whole would.
class Gaps final : public Generator {
 public:
  explicit Gaps(const SparseRows& rows) : rows_(rows) {}

  void write(const Request& request) const override {
    std::fill_n(request.out, round_up(request.rows, cpu().lanes), 0.0);
    Buffer memory;
    for (size_t i = 0; i < request.rows; ++i) {
      const size_t row = request.order ? request.order[request.first + i] : request.first + i;
      const kernels::Entries entries = rows_.read(row, 1, nullptr, memory);
      for (size_t e = entries.starts[0]; e < entries.starts[1]; ++e) {
        if (!is_finite(entries.values[e]) && request.out[i] != infinity)
          request.out[i] = is_nan(entries.values[e]) ? not_a_number : infinity;
      }
    }
  }
  void write_remainders(const Request& /*request*/) const override {}

 private:
  const SparseRows& rows_;
};

}  // namespace

std::vector<size_t> SparseRows::candidates(const Table& table) {
  std::vector<size_t> found;
  std::map<const SparseData*, std::vector<bool>> taken;
  for (size_t j = 0; table.has_sparse() && j < table.p(); ++j) {
    const SparseData* data = sparse_of(table.column(j));
    if (!data || !data->range.usual) continue;
    auto seen = taken.try_emplace(data, data->columns.size())
                    .first->second[number_in_generator(table.column(j))];
    if (!seen) found.push_back(j);
    seen = true;
  }
  return found;
}

double SparseRows::entries_per_row(const Table& table) {
  std::map<const SparseData*, size_t> counts;
  for (size_t j = 0; j < table.p(); ++j) {
    if (const SparseData* data = sparse_of(table.column(j)))
      counts[data] = data->most_entries(0, table.rows());
  }
  double entries = 0;
  for (const auto& entry : counts) entries += real(entry.second);
  return entries / std::max(real(table.rows()), 1.0);
}

SparseRows::SparseRows(const Table& table, std::vector<size_t> columns)
    : columns_(std::move(columns)), entries_per_row_(entries_per_row(table)) {
  std::vector<bool> is_slot(table.p() + table.k());
  std::map<const SparseData*, size_t> places;
  bool finite = true;
  for (size_t slot = 0; slot < columns_.size(); ++slot) {
    const Column& column = table.column(columns_[slot]);
    const SparseData* data = sparse_of(column);
    const auto [place, fresh] = places.try_emplace(data, parts_.size());
    if (fresh) parts_.push_back({data, std::vector(data->columns.size(), no_slot)});
    parts_[place->second].slots[number_in_generator(column)] = static_cast<std::uint32_t>(slot);
    is_slot[columns_[slot]] = true;
    finite = finite && data->range.finite;
  }
  if (parts_.size() == 1) {
    const auto& [data, slots] = parts_.front();
    in_place_ = !data->codes && data->table->remainders.empty() &&
                slots.size() == columns_.size() && std::ranges::is_sorted(slots);
  }
  std::vector<Column> list;
  for (size_t j = 0; j < is_slot.size(); ++j) {
    if (is_slot[j]) continue;
    dense_variables_.push_back(j);
    list.push_back(table.column(j));
  }
  if (!finite) {
    gaps_ = std::make_unique<Gaps>(*this);
    list.push_back(generated_column(*gaps_, 0, table.rows()));
  }
  dense_ = table.with_columns(list, table.p() - columns_.size());
}

kernels::Entries SparseRows::read(size_t first, size_t rows, const double* roots,
                                  Buffer& memory) const {
  if (in_place_) {
    const SparseTable& table = *parts_.front().data->table;
    return {&table.starts[first], table.indices, table.values, rows, roots};
  }
  size_t most = 0, count = 0;
  for (const Part& part : parts_) most += part.data->most_entries(first, rows);
  double* values = memory.reserve(2 * most + rows + 1);
  auto* starts = reinterpret_cast<size_t*>(values + most);
  auto* slots = reinterpret_cast<std::uint32_t*>(starts + rows + 1);
  for (size_t i = 0; i < rows; ++i) {
    starts[i] = count;
    for (const Part& part : parts_) {
      part.data->each_entry(first + i, [&](size_t column, double value) {
        slots[count] = part.slots[column];
        values[count] = value;
        count += slots[count] != no_slot ? 1U : 0U;
      });
    }
  }
  starts[rows] = count;
  return {starts, slots, values, rows, roots};
}

}  // namespace gramfit::detail
