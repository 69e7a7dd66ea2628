// Centred rows c, times the roots of their weights, are orthogonal to the unit vector v of those
// roots. The reflection that takes v to the axis of row h so leaves nothing in that row, and in
// row i it leaves c[i] - v[i] c[h] / (1 + v[h]). Row h is the heaviest, and is also the shift.
#include "models/centred_rows.hpp"

#include <algorithm>
#include <cmath>

#include "input/faults.hpp"
#include "passes/row_pass.hpp"
#include "support/memory.hpp"
#include "support/vectors.hpp"

namespace gramfit::detail {
namespace {

/// Columns that are read at once: their block stays in the first-level cache.
constexpr size_t run_columns = 16;
/// Values in a task, whose columns are then still in the second-level cache to be centred.
constexpr size_t task_values = 1 << 15;

/// Sets the root of each row to 0 if it has NaN in X, or throws if it has infinity.
size_t drop_rows(const Table& table, std::vector<double>& roots, Workers& workers) {
  std::vector<char> missing(roots.size());
  bool infinite = false;
  each_run({table.source().columns, table.p()}, nullptr, 0, roots.size(),
           [&](size_t j, size_t first, std::span<const double> values) {
             if (j % task_values == 0) workers.poll();
             for (size_t i = 0; i < values.size(); ++i) {
               if (is_finite(values[i])) continue;
               missing[first + i] = 1;
               infinite |= !is_nan(values[i]);
             }
           });
  if (infinite) find_fault(table, workers);
  size_t dropped = 0;
  for (size_t i = 0; i < roots.size(); ++i) {
    dropped += missing[i] != 0 && roots[i] != 0 ? 1U : 0U;
    if (missing[i] != 0) roots[i] = 0;
  }
  return dropped;
}

/// The root of each row's weight, or 0 if it takes no part.
std::vector<double> present_roots(const Table& table, kernels::Tally& tally, Workers& workers) {
  std::vector<double> roots(table.rows()), weights(roots.size()), counts(roots.size());
  const auto visit = [&](const RowBlock& block, RowTotals&) {
    for (size_t i = 0; i < block.rows; ++i) {
      roots[block.first + i] = block.roots()[i];
      weights[block.first + i] = block.weight(i);
      counts[block.first + i] = block.count(i);
    }
  };
  tally.dropped =
      each_block(table.without_columns(), workers, {0, work::scalar_step, visit}).tally.dropped;
  if (table.source().drop) tally.dropped += real(drop_rows(table, roots, workers));
  for (size_t i = 0; i < roots.size(); ++i) {
    if (roots[i] != 0)
      tally += {counts[i], weights[i] == 1 ? 0 : counts[i] * std::log(weights[i]), 1};
  }
  return roots;
}

}  // namespace

void each_run(std::span<const Column> columns, const double* shifts, size_t first, size_t rows,
              Callback<size_t, size_t, std::span<const double>> visit) {
  const Buffer block(run_columns * cpu().pitch);
  for (size_t j = 0; j < columns.size(); j += run_columns) {
    const size_t count = std::min(run_columns, columns.size() - j);
    for (size_t i = 0; i < rows; i += cpu().block_rows) {
      const size_t length = std::min(cpu().block_rows, rows - i);
      cpu().load(&columns[j], count, nullptr, first + i, length, {shifts ? shifts + j : nullptr},
                 block.data());
      for (size_t c = 0; c < count; ++c) visit(j + c, i, {block.data() + c * cpu().pitch, length});
    }
  }
}

CentredRows::CentredRows(const Table& table, bool intercept, Workers& workers)
    : p(table.p()), k(table.k()), means(p + k), squares(p + k) {
  const std::vector<double> all_roots = present_roots(table, tally, workers);
  if (tally.rows == 0) return;
  const size_t n = table.rows();
  const auto heaviest =
      static_cast<size_t>(std::ranges::max_element(all_roots) - all_roots.begin());
  std::vector<size_t> picks;
  DoubleDouble total;
  for (size_t i = 0; i < n; ++i) {
    total = total + exact_product(all_roots[i], all_roots[i]);
    if (all_roots[i] == 0 || (intercept && i == heaviest)) continue;
    picks.push_back(i);
    roots.push_back(all_roots[i]);
  }
  weight = total.hi;
  rows = picks.size();
  std::vector<double> shares(rows);
  for (size_t i = 0; i < rows; ++i) shares[i] = square(roots[i]) / weight;
  const double v = all_roots[heaviest] / std::sqrt(weight);
  require_memory(real(rows) * real(p + k), "the copy of X", "fit fewer rows or columns");
  double* const out = values->reserve(rows * (p + k));

  const size_t step = round_up(divide_up(task_values, n), run_columns);
  workers.run(divide_up(p + k, step), [&](size_t task, size_t) {
    const size_t first = task * step;
    const std::span columns(table.source().columns + first, std::min(step, p + k - first));
    // `own` is what the shift leaves of the heaviest row, which for a long integer is not 0.
    std::vector<double> shifts(columns.size()), own(columns.size());
    const auto read_heaviest = [&](const double* origins, std::vector<double>& to) {
      each_run(columns, origins, heaviest, 1,
               [&](size_t j, size_t, std::span<const double> value) { to[j] = value[0]; });
    };
    if (intercept) read_heaviest(nullptr, shifts);
    if (intercept && table.source().long_integers) read_heaviest(shifts.data(), own);
    each_run(columns, shifts.data(), 0, n, [&](size_t j, size_t row, std::span<const double> run) {
      double* z = out + (first + j) * rows;
      // Picks that follow each other are copied together.
      for (auto at = std::ranges::lower_bound(picks, row);
           at != picks.end() && *at < row + run.size();) {
        const auto end = std::partition_point(at, picks.end(), [&](const size_t& pick) {
          return pick < row + run.size() && pick - *at == static_cast<size_t>(&pick - &*at);
        });
        std::copy_n(&run[*at - row], end - at, z + (at - picks.begin()));
        at = end;
      }
    });
    for (size_t j = 0; j < columns.size(); ++j) {
      double* z = out + (first + j) * rows;
      const double gap = cpu().dot(shares.data(), z, rows) + v * v * own[j];
      const double level = intercept ? (gap + v * own[j]) / (1 + v) : 0;
      for (size_t i = 0; i < rows; ++i) z[i] = (z[i] - level) * roots[i];
      means[first + j] = exact_sum(shifts[j], gap);
      squares[first + j] = cpu().dot(z, z, rows);
    }
  });

  for (size_t j = 0; j < p + k; ++j) {
    const bool blank = squares[j] == 0 && is_finite(means[j].hi) && norm(variable(j)) == 0;
    if (blank || squares_in_range(squares[j])) continue;
    find_fault(table, workers);
    refuse_range(table, j);
  }
  if (!squares_in_range(weight)) refuse_weight_range();
}

}  // namespace gramfit::detail
