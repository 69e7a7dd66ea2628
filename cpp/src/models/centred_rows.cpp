// Centred rows c, times the roots of their weights, are orthogonal to the unit vector v of those
// roots. The reflection that takes v to the axis of row h so leaves nothing in that row, and in
// row i it leaves c[i] - v[i] c[h] / (1 + v[h]). Row h is the heaviest, and is also the shift.
#include "models/centred_rows.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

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
    : p(table.p()), k(table.k()), means(p + k), squares(p + k), intercept_(intercept) {
  const std::vector<double> all_roots = present_roots(table, tally, workers);
  if (tally.rows == 0) return;
  heaviest_ = static_cast<size_t>(std::ranges::max_element(all_roots) - all_roots.begin());
  DoubleDouble total;
  for (size_t i = 0; i < all_roots.size(); ++i) {
    total = total + exact_product(all_roots[i], all_roots[i]);
    if (all_roots[i] == 0 || (intercept && i == heaviest_)) continue;
    picks_.push_back(i);
    roots.push_back(all_roots[i]);
  }
  weight = total.hi;
  rows = picks_.size();
  heaviest_share_ = all_roots[heaviest_] / std::sqrt(weight);

  std::optional<CentredEntries> sparse;
  if (rows > 0 && CentredEntries::suit(table))
    sparse.emplace(table, all_roots, total, intercept, workers);
  std::vector<size_t> dense;
  for (size_t j = 0; j < p + k; ++j) {
    if (j >= p || !sparse || !sparse->kept[j]) dense.push_back(j);
  }
  copy_dense(table, dense, workers);
  if (!squares_in_range(weight)) refuse_weight_range();
  targets = {values_->data() + (dense.size() - k) * rows, k * rows};
  if (sparse) {
    copy_entries(*sparse, std::span(dense).first(dense.size() - k));
  } else {
    x = std::make_shared<RowCopy>(rows, p, values_);
  }
}

void CentredRows::copy_dense(const Table& table, std::span<const size_t> variables,
                             Workers& workers) {
  const size_t n = table.rows();
  const double v = heaviest_share_;
  std::vector<double> shares(rows);
  for (size_t i = 0; i < rows; ++i) shares[i] = square(roots[i]) / weight;
  std::vector<Column> picked;
  for (size_t c = 0; variables.size() < p + k && c < variables.size(); ++c)
    picked.push_back(table.column(variables[c]));
  const std::span list(picked.empty() ? table.source().columns : picked.data(), variables.size());
  require_memory(real(rows) * real(list.size()), "the copy of X", "fit fewer rows or columns");
  double* const out = values_->reserve(rows * list.size());

  const size_t step = round_up(divide_up(task_values, n), run_columns);
  workers.run(divide_up(list.size(), step), [&](size_t task, size_t) {
    const size_t first = task * step;
    const std::span columns(list.data() + first, std::min(step, list.size() - first));
    // `own` is what the shift leaves of the heaviest row, which for a long integer is not 0.
    std::vector<double> shifts(columns.size()), own(columns.size());
    const auto read_heaviest = [&](const double* origins, std::vector<double>& to) {
      each_run(columns, origins, heaviest_, 1,
               [&](size_t j, size_t, std::span<const double> value) { to[j] = value[0]; });
    };
    if (intercept_) read_heaviest(nullptr, shifts);
    if (intercept_ && table.source().long_integers) read_heaviest(shifts.data(), own);
    each_run(columns, shifts.data(), 0, n, [&](size_t j, size_t row, std::span<const double> run) {
      double* z = out + (first + j) * rows;
      // Picks that follow each other are copied together.
      for (auto at = std::ranges::lower_bound(picks_, row);
           at != picks_.end() && *at < row + run.size();) {
        const auto end = std::partition_point(at, picks_.end(), [&](const size_t& pick) {
          return pick < row + run.size() && pick - *at == static_cast<size_t>(&pick - &*at);
        });
        std::copy_n(&run[*at - row], end - at, z + (at - picks_.begin()));
        at = end;
      }
    });
    for (size_t j = 0; j < columns.size(); ++j) {
      double* z = out + (first + j) * rows;
      const double gap = cpu().dot(shares.data(), z, rows) + v * v * own[j];
      const double level = intercept_ ? (gap + v * own[j]) / (1 + v) : 0;
      for (size_t i = 0; i < rows; ++i) z[i] = (z[i] - level) * roots[i];
      means[variables[first + j]] = exact_sum(shifts[j], gap);
      squares[variables[first + j]] = cpu().dot(z, z, rows);
    }
  });

  for (size_t c = 0; c < variables.size(); ++c) {
    const size_t j = variables[c];
    const bool blank =
        squares[j] == 0 && is_finite(means[j].hi) && norm({out + c * rows, rows}) == 0;
    if (blank || squares_in_range(squares[j])) continue;
    find_fault(table, workers);
    refuse_range(table, j);
  }
}

/// The dense columns of X, which are centred already, become entries too.
void CentredRows::copy_entries(const CentredEntries& sparse, std::span<const size_t> dense) {
  const double v = heaviest_share_;
  std::vector<double> levels(p);
  for (size_t j = 0; j < p; ++j) {
    if (!sparse.kept[j]) continue;
    means[j] = sparse.means[j];
    squares[j] = sparse.squares[j];
    levels[j] = intercept_ ? means[j].hi / (1 + v) : 0;
  }
  RowCopy::Entries entries;
  for (size_t e = 0, i = 0; e < sparse.entries.values.size(); ++e) {
    const auto j = static_cast<size_t>(sparse.entries.columns[e]);
    const auto row = static_cast<size_t>(sparse.entries.rows[e]);
    if (intercept_ && row == heaviest_) {
      levels[j] += sparse.entries.values[e] * v / (1 + v);
      continue;
    }
    while (picks_[i] != row) ++i;
    entries.add(j, i, sparse.entries.values[e] * roots[i]);
  }
  for (size_t c = 0; c < dense.size(); ++c) {
    for (size_t i = 0; i < rows; ++i) entries.add(dense[c], i, values_->data()[c * rows + i]);
  }
  x = std::make_shared<RowCopy>(entries, roots, std::move(levels));
}

}  // namespace gramfit::detail
