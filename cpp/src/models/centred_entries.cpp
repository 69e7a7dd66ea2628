#include "models/centred_entries.hpp"

#include "input/faults.hpp"
#include "passes/sparse_rows.hpp"

namespace gramfit::detail {
namespace {

/// A table with more than one value in so many is copied whole.
constexpr double least_sparseness = 8;

/// With the values of a repeated index added up.
RowCopy::Entries present_entries(const Table& table, const std::vector<size_t>& columns,
                                 std::span<const double> roots, Workers& workers) {
  const SparseRows split(table, columns);
  RowCopy::Entries found;
  std::vector<size_t> ends(columns.size());  // Just past the last entry of each.
  Buffer memory;
  for (size_t i = 0; i < roots.size(); ++i) {
    if (roots[i] == 0) continue;
    workers.poll();
    const kernels::Entries row = split.read(i, 1, nullptr, memory);
    const size_t first = found.values.size();
    for (size_t e = row.starts[0]; e < row.starts[1]; ++e) {
      size_t& end = ends[row.slots[e]];
      if (end > first) {
        found.values[end - 1] += row.values[e];
      } else {
        found.add(columns[row.slots[e]], i, row.values[e]);
        end = found.values.size();
      }
    }
  }
  return found;
}

}  // namespace

bool CentredEntries::suit(const Table& table) {
  if (!table.has_sparse()) return false;
  const size_t dense = table.p() - SparseRows::candidates(table).size();
  return least_sparseness * (SparseRows::entries_per_row(table) + real(dense)) < real(table.p());
}

CentredEntries::CentredEntries(const Table& table, std::span<const double> roots,
                               DoubleDouble weight, bool intercept, Workers& workers)
    : kept(table.p()), means(table.p()), squares(table.p()) {
  const std::vector<size_t> columns = SparseRows::candidates(table);
  const RowCopy::Entries all = present_entries(table, columns, roots, workers);
  const auto each = [&](const auto& visit) {
    for (size_t e = 0; e < all.values.size(); ++e)
      visit(static_cast<size_t>(all.columns[e]), static_cast<size_t>(all.rows[e]), all.values[e]);
  };
  std::vector<bool> filled(table.p());
  each([&](size_t j, size_t i, double value) {
    means[j] = means[j] + exact_product(roots[i], roots[i]) * value;
    squares[j] += square(roots[i] * value);
    filled[j] = filled[j] || value != 0;
  });
  for (const size_t j : columns) {
    means[j] = means[j] / weight;
    const double offset = intercept ? weight.hi * square(means[j].hi) : 0;
    squares[j] -= offset;
    kept[j] = !filled[j] || (squares_in_range(squares[j]) && offset <= squares[j]);
  }
  each([&](size_t j, size_t i, double value) {
    if (kept[j]) entries.add(j, i, value);
  });
}

}  // namespace gramfit::detail
