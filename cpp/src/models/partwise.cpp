#include "models/partwise.hpp"

#include <algorithm>

#include "input/faults.hpp"
#include "passes/sparse_rows.hpp"

namespace gramfit::detail {

void write_partwise(const Table& table, std::span<const kernels::Linear> models,
                    const EffectsLookup& effects, std::span<double> out, Workers& workers) {
  const SparseRows split(table, SparseRows::candidates(table));
  const size_t k = models.size(), p = split.dense().p(), slots = split.columns().size();
  std::vector<DoubleDouble> sparse_slopes;
  std::vector<double> high, low;
  for (const kernels::Linear& model : models) {
    for (const size_t j : split.columns())
      sparse_slopes.push_back({model.slopes[j], model.low ? model.low[j] : 0});
    for (const size_t j : std::span(split.dense_variables()).first(p)) {
      high.push_back(model.slopes[j]);
      low.push_back(model.low ? model.low[j] : 0);
    }
  }
  const bool residuals = table.k() > 0;
  const auto visit = [&](const RowBlock& block, RowTotals& totals) {
    Buffer memory;
    const kernels::Entries entries =
        slots > 0 ? split.read(block.first, block.rows, nullptr, memory) : kernels::Entries{};
    const size_t padded = round_up(block.rows, cpu().lanes);
    double* left = block.spare(0);
    const auto start_from = [&](const double* values, double* to) {
      values ? std::copy_n(values, padded, to) : std::fill_n(to, padded, 0.0);
    };
    for (size_t t = 0; t < k; ++t) {
      start_from(residuals ? block.column(p + t) : nullptr, left);
      start_from(residuals ? block.remainders(p + t) : nullptr, block.spare(1));
      effects.subtract(block, t, left);
      cpu().subtract_entries(entries, sparse_slopes.data() + t * slots, left);
      cpu().subtract(block.column(0), block.remainders(0), block.rows,
                     {p, models[t].intercept, models[t].intercept_low, high.data() + t * p,
                      low.data() + t * p},
                     left);
      for (size_t i = 0; !residuals && i < padded; ++i) left[i] = 0 - left[i];
      block.write(left, t, 1, k, out, totals);
    }
    effects.blank(block, k, out);
  };
  const double terms =
      real(p) * work::double_double_term + (split.entries_per_row() + 1) * work::function;
  try {
    each_block(split.dense(), workers, {2, real(k) * terms, visit});
  } catch (const Error&) {
    find_fault(table, workers);  // It knows the columns by their own places.
    throw;
  }
}

}  // namespace gramfit::detail
