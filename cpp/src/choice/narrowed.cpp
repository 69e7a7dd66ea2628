#include "choice/narrowed.hpp"

#include <algorithm>

#include "choice/presence.hpp"
#include "choice/ridges.hpp"
#include "input/faults.hpp"
#include "models/dual.hpp"
#include "solve/fitter.hpp"
#include "solve/square_root.hpp"

namespace gramfit::detail {
namespace {

/// Rows are rounded as wholes. That costs a usual column too many digits if the squares of the
/// largest are over so many times its own.
constexpr double most_squares_range = 1e10;
/// Columns to copy at once.
constexpr size_t copied_columns = 1024;

bool are_alike(ConstMomentsView totals, size_t p, bool intercept) {
  std::vector<double> squares;
  for (size_t j = 0; j < p; ++j) {
    if (totals.squared_norm(j, intercept) > 0) squares.push_back(totals.squared_norm(j, intercept));
  }
  if (squares.empty()) return true;
  const auto middle = squares.begin() + static_cast<std::ptrdiff_t>(squares.size() / 2);
  std::ranges::nth_element(squares, middle);
  return std::ranges::max(squares) <= most_squares_range * *middle;
}

}  // namespace

Narrowed::Narrowed(const Matrix& X, const Matrix& y, std::span<const double> alphas,
                   const Options& options, Workers& workers)
    : table_(X, &y, options, Width::any) {
  check_alphas(alphas);
  fit_shape(table_, options);
  if (std::ranges::min(alphas) > 0 && Dual::suits(X.rows(), X.cols()))
    narrow(options.intercept, workers);
  check_width(table_.p());
}

void Narrowed::narrow(bool intercept, Workers& workers) {
  const size_t n = table_.rows(), p = table_.p();
  const std::span variables(table_.source().columns, p + table_.k());
  counts_ = present_counts(table_, workers);
  Accumulator totals(0, variables.size());
  try {
    totals.extended(table_.with_columns(variables, 0), workers);
  } catch (const Error&) {
    find_fault(table_, workers);  // This names X and y rightly.
    throw;
  }
  require_present(totals.sums());
  if (p <= max_columns && !are_alike(totals.sums(), p, intercept)) return;

  const Table present = table_.with_counts(counts_);
  const Buffer copy(n * copied_columns), memory(MomentsView::size(n, 0));
  const MomentsView products(memory.data(), n, 0);
  products.clear();
  Accumulator accumulator(n, 0);
  split_evenly(0, p, copied_columns, [&](size_t first, size_t count) {
    std::vector<DoubleDouble> means(count);
    for (size_t j = 0; intercept && j < count; ++j)
      means[j] = totals.sums().mean(first + j).value();
    const auto visit = [&](const RowBlock& block, RowTotals&) {
      double* ones = block.spare(0);
      for (size_t i = 0; i < round_up(block.rows); ++i)
        ones[i] = i < block.rows && block.roots()[i] != 0;
      cpu().centre_rows(block.column(0), block.remainders(0), count, block.rows, means.data(), ones,
                        block.column(0));
      for (size_t j = 0; j < count; ++j)
        std::copy_n(block.column(j), block.rows, copy.data() + j * n + block.first);
    };
    each_block(present.with_columns(variables.subspan(first, count), count), workers,
               {1, 0, visit});
    accumulator.extended(Table(row_major(copy.data(), count, n), nullptr, {}), workers);
    merge(products, accumulator.sums());
  });

  const std::vector<double> exact(n);
  const SquareRoot root(products, {.intercept = false, .rounding = exact.data()}, workers,
                        accumulator.spare_memory());
  const size_t size = std::max(root.size(), size_t{1});
  values_.resize(n * size);
  for (size_t i = 0; i < n; ++i) std::ranges::copy(root.variable(i), &values_[i * size]);
  std::vector<Column> columns;
  columns.reserve(size + variables.size() - p);
  for (size_t j = 0; j < size; ++j) columns.emplace_back(&values_[j], n, size);
  columns.insert(columns.end(), variables.begin() + static_cast<std::ptrdiff_t>(p),
                 variables.end());
  dropped_ = static_cast<size_t>(totals.sums().dropped());
  table_ = present.with_columns(columns, size);
}

}  // namespace gramfit::detail
