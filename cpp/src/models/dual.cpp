#include "models/dual.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "gramfit/coefficients.hpp"
#include "input/faults.hpp"
#include "models/precise_params.hpp"
#include "passes/combinations.hpp"
#include "solve/fitter.hpp"
#include "support/message.hpp"
#include "support/vectors.hpp"

namespace gramfit::detail {
namespace {

/// With fewer columns, their own moments cost next to nothing.
constexpr size_t least_columns = 64;
/// The rows' rounding may grow so many times, which leaves a tenth of the promise.
constexpr double largest_growth = 1e5;
/// The rank is clear if every column that varies exceeds the rows' rounding so many times.
constexpr double clear_of_rounding = 1e3;
/// A pair of entries goes to a cell that is seldom in cache, and costs so many plain products.
constexpr double entry_pair_work = 200;

size_t checked_rows(const CentredRows& rows) {
  if (rows.tally.rows == 0) refuse_no_rows();
  return rows.rows;
}

/// Whether Z Z' is quicker from the pairs of entries in each column than from dense blocks.
bool entries_pay(const RowCopy& z, Precision precision) {
  if (!z.entries()) return false;
  double pairs = 0;
  for (size_t j = 0; j < z.levels().size(); ++j)
    pairs += square(real(z.entries()->most_entries(j, 1)));
  const double product = precision == Precision::plain ? 1 : work::extended_product;
  return pairs * entry_pair_work < product * square(real(z.rows())) * real(z.levels().size());
}

}  // namespace

bool Dual::suits(size_t rows, size_t columns) {
  return columns >= least_columns && rows > 0 && rows < columns && rows <= max_columns;
}

Dual::Dual(const Table& table, bool intercept, Workers& workers)
    : table_(table),
      intercept_(intercept),
      workers_(workers),
      rows_(table, intercept, workers),
      accumulator_(checked_rows(rows_), rows_.x && rows_.x->entries() ? 1 : 0),
      memory_(MomentsView::size(rows_.rows, rows_.k)),
      sums_(memory_.data(), rows_.rows, rows_.k),
      least_rounding_(rows_.rows, rounding_integer) {
  inner_.resize({rows_.rows, rows_.k, false});
  take_moments(Precision::plain);
}

void Dual::take_moments(Precision precision) {
  sums_.clear();
  sums_.precision = precision;
  if (rows_.rows == 0) return;
  const RowCopy& z = *rows_.x;
  const bool by_entries = entries_pay(z, precision);
  const Matrix levels = Column(z.levels().data(), z.levels().size());
  const Table transposed(by_entries ? Matrix(z.entries()->columns, rows_.p) : z.transposed(),
                         z.entries() ? &levels : nullptr, {});
  if (precision == Precision::plain && !by_entries) {
    inflation_ = accumulator_.plain(transposed, workers_);
    if (inflation_ == infinity) return take_moments(Precision::extended);
  } else if (!accumulator_.try_extended(transposed, workers_)) {
    fail("X has a weighted row whose squares float64 cannot hold; rescale X or the weights");
  }
  std::vector<size_t> all(rows_.rows);
  std::iota(all.begin(), all.end(), size_t{0});
  sums_.assign_picked(accumulator_.sums(), all);
  if (by_entries) take_levels_off();
  set_targets(rows_.targets);
}

/// From the moments of the entries S', with the levels for their target, to those of Z'.
void Dual::take_levels_off() {
  const size_t m = rows_.rows;
  const ConstMomentsView given = accumulator_.sums();
  const std::vector<double>& roots = rows_.roots;
  std::vector<DoubleDouble> along(m);
  for (size_t i = 0; i < m; ++i) {
    along[i] = given.product(i, m).value() - given.squares(m).value() * (roots[i] / 2);
    sums_.mean(i).set(given.mean(i).value() - given.mean(m).value() * roots[i]);
  }
  workers_.run(intercept_ ? m : 0, [&](size_t j, size_t) {
    for (size_t i = j; i < m; ++i) {
      const Stored<double> product = sums_.product(i, j);
      product.set(product.value() - along[i] * roots[j] - along[j] * roots[i]);
    }
  });
}

void Dual::set_targets(std::span<const double> values) {
  const size_t m = rows_.rows;
  for (size_t i = 0; i < values.size(); ++i) sums_.product(i % m, m + i / m).set({values[i]});
}

bool Dual::solve(double alpha, const double* rounding) {
  workers_.poll();
  detail::solve(sums_, {.intercept = false, .rounding = rounding, .ridge = alpha}, sums_.precision,
                workers_, accumulator_.spare_memory(), inner_.record(), inner_.factor());
  const bool full = inner_.record().rank() == real(rows_.rows);
  if (sums_.precision == Precision::extended) return full;
  const PlainResult result{inner_, sums_, inner_.record(), inner_.factor(), inflation_, 1,
                           true,   alpha};
  if (full && PlainError(result).columns_within()) return true;
  take_moments(Precision::extended);
  return solve(alpha, rounding);
}

bool Dual::solve(double alpha) { return solve(alpha, least_rounding_.data()); }

bool Dual::solve_shortest() {
  // A row's rounding is that of all its columns, each taken at its usual size.
  const size_t m = rows_.rows;
  double slack = 0, least = infinity;
  for (size_t j = 0; j < rows_.p; ++j) {
    if (rows_.squares[j] == 0) continue;
    const double raw =
        rows_.squares[j] + (intercept_ ? rows_.weight * square(rows_.means[j].hi) : 0);
    slack += std::max(square(table_.rounding()[j]) * raw, square(least_margin) * rows_.squares[j]);
    least = std::min(least, rows_.squares[j]);
  }
  std::vector<double> rounding(m);
  for (size_t i = 0; i < m; ++i) {
    const double size = sums_.squared_norm(i, false);
    rounding[i] = size > 0 ? rows_.roots[i] * std::sqrt(slack / rows_.weight / size) : 0;
  }
  if (solve(0, rounding.data())) return true;
  // The rounding of a column in large units may hide what the others say.
  const bool hidden = least < square(clear_of_rounding) * slack;
  if (hidden) rounding = least_rounding_;
  if (hidden && solve(0, rounding.data())) return false;

  // No slopes can fit the part of y along a combination of rows that vanishes.
  std::vector<double> combinations, fitted(m * rows_.k), targets(fitted.size());
  for (size_t i = 0; i < m; ++i) {
    if (!inner_.aliased(i)) continue;
    const std::span column = inner_.factor().column(i);
    combinations.insert(combinations.end(), column.begin(), column.end());
    combinations.resize(round_up(combinations.size(), m));
  }
  const Matrix basis = col_major(combinations.data(), m, combinations.size() / m);
  const Matrix y = col_major(rows_.targets.data(), m, rows_.k);
  const Options options = workers_.options(false);
  moments(basis, y, options).fit(options).residuals(basis, y, fitted, options);
  for (size_t i = 0; i < fitted.size(); ++i) targets[i] = fitted[i % m * rows_.k + i / m];
  set_targets(targets);
  solve(0, rounding.data());
  set_targets(rows_.targets);
  return !hidden;
}

/// The median of those of the columns that vary, times how many they are.
double Dual::usual_squares() const {
  std::vector<double> sizes(rows_.squares.begin(),
                            rows_.squares.begin() + static_cast<std::ptrdiff_t>(rows_.p));
  std::erase(sizes, 0.0);
  if (sizes.empty()) return 0;
  const auto middle = sizes.begin() + static_cast<std::ptrdiff_t>(sizes.size() / 2);
  std::ranges::nth_element(sizes, middle);
  return *middle * real(sizes.size());
}

std::vector<DoubleDouble> Dual::write_slopes(size_t first, size_t count, double* slopes,
                                             size_t step) {
  const size_t p = rows_.p, padded = p + line;
  std::vector<double> parts(3 * padded);
  double *high = parts.data(), *low = high + padded, *norms = low + padded;
  for (size_t j = 0; j < p; ++j) {
    high[j] = rows_.means[j].hi;
    low[j] = rows_.means[j].lo;
    norms[j] = std::sqrt(rows_.squares[j]);
  }
  // For each target: the slopes times the means, their terms' squares, and their own squares.
  RowTotals totals;
  totals.pairs.resize(3 * count);
  const auto take = [&](size_t j, size_t rows, size_t t, size_t found, const double* values,
                        RowTotals& sums) {
    cpu().add_products(values, nullptr, found, rows, high + j, &sums.pairs[t]);
    for (const size_t end = t + found; t < end; ++t, values += cpu().pitch) {
      std::copy_n(values, rows, slopes + t * step + j);
      sums.pairs[t].lo += cpu().dot(values, low + j, rows);
      sums.pairs[count + t].hi += cpu().sum_squares(values, norms + j, rows);
      sums.pairs[2 * count + t].hi += cpu().dot(values, values, rows);
    }
  };
  if (rows_.x->entries()) {
    for (size_t t = 0; t < count; ++t) {
      workers_.poll();
      const std::vector<DoubleDouble> a = precise_params(inner_.record(), first + t);
      std::vector<double> values = rows_.x->transposed_times(std::span(a).last(rows_.rows));
      values.resize(padded);
      take(0, p, t, 1, values.data(), totals);
    }
  } else if (rows_.rows > 0) {
    std::vector<kernels::Linear> models(count);
    for (size_t t = 0; t < count; ++t) {
      models[t] = linear(inner_.record(), first + t);
      models[t].floor = 0;
    }
    const Combinations combinations(models);
    const auto visit = [&](const RowBlock& block, RowTotals& sums) {
      combinations.each(block, 0, false, [&](size_t t, size_t found, const double* values) {
        take(block.first, block.rows, t, found, values, sums);
      });
    };
    RowJob job = combinations.job(0, work::reading, visit);
    job.pairs = totals.pairs.size();
    totals = each_block(Table(rows_.transposed(), nullptr, {}), workers_, job);
  } else {
    for (size_t t = 0; t < count; ++t) std::fill_n(slopes + t * step, p, 0.0);
  }

  // Each column of Z is off by 1e-16 of its norm. That reaches the slopes through the terms of the
  // fitted values, as beside a wild row, and through Z' a where that cancels, as between like rows.
  const double usual = usual_squares(), most = square(largest_growth);
  keeps_promise_ = usual == 0 || inner_.record().condition() < 1 / weak_margin;
  std::vector<DoubleDouble> intercepts(count);
  for (size_t t = 0; t < count; ++t) {
    if (intercept_) intercepts[t] = rows_.means[p + first + t] - totals.pairs[t];
    if (!is_finite(intercepts[t].hi)) fail("the slopes are too large for float64; rescale X and y");
    const double summed = usual * square(norm(inner_.record().params(first + t)));
    if (totals.pairs[count + t].hi > most * rows_.squares[p + first + t] ||
        summed > most * totals.pairs[2 * count + t].hi)
      keeps_promise_ = false;
  }
  return intercepts;
}

double Dual::along_target(size_t target) const {
  DoubleDouble total;
  for (size_t i = 0; i < rows_.rows; ++i)
    total = total + inner_.record().param(target, i).value() * rows_.target(target)[i];
  return total.hi;
}

Spectrum Dual::spectrum(std::span<const size_t> targets) {
  solve(0);  // This finds the precision that the smallest eigenvalue needs.
  const size_t m = rows_.rows;
  std::vector<double> root(m * m), matrix(m * m);
  cpu().square_root(
      sums_.layout(),
      {.intercept = false, .rounding = least_rounding_.data(), .parallel = workers_.for_solver(m)},
      sums_.precision,
      accumulator_.spare_memory().reserve(cpu().solve_space(m, rows_.k, sums_.precision, false)),
      root.data(), m, nullptr);
  for (size_t i = 0; i < matrix.size(); ++i) matrix[i] = root[i % m * m + i / m];
  for (const size_t t : targets) {
    const std::span y = rows_.target(t);
    matrix.insert(matrix.end(), y.begin(), y.end());
  }
  return {std::move(matrix), m, m, std::vector<double>(targets.size()), workers_};
}

}  // namespace gramfit::detail
