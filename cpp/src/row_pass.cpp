#include "row_pass.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "blocking.hpp"
#include "faults.hpp"
#include "message.hpp"

namespace gramfit::detail {

size_t RowBlock::size(const Table& table, size_t spare) {
  return (3 + table.p() + table.k() + spare) * cpu().pitch;
}

RowBlock::RowBlock(kernels::Reader& reader, double* memory, size_t from, size_t count,
                   kernels::Tally& tally)
    : first(from),
      rows(count),
      reader_(reader),
      pitch_(cpu().pitch),
      weighted_(reader.source.weights != nullptr),
      counted_(reader.source.counts != nullptr) {
  block_ = {.values = memory, .scratch = memory + (1 + reader.source.width) * pitch_, .rows = rows};
  cpu().read(reader, first, block_, tally);
}

void RowBlock::combine(const Shape& shape, const double* params, const double* low,
                       const double* target, double* out) const {
  cpu().combine(column(0), shape.p, rows, shape.intercept, params, low, target, out,
                std::exchange(reader_.ahead, {}));
}

void RowBlock::residuals(const Solution& solution, size_t target, double* out) const {
  const Record at = solution.record();
  combine(solution, &solution.values[at.values(target)], &solution.values[at.low(target)],
          column(solution.p + target), out);
}

void RowBlock::check(const double* values, RowTotals& totals) const {
  const double* present = roots();
  std::uint64_t suspect = 0;
  for (size_t i = 0; i < rows; ++i) suspect |= std::bit_cast<std::uint64_t>(values[i] - values[i]);
  for (size_t i = 0; suspect != 0 && i < rows; ++i) {
    totals.tally.fault |= present[i] != 0 && !is_finite(values[i]);
  }
}

void RowBlock::write(const double* values, size_t target, size_t targets, std::span<double> out,
                     RowTotals& totals) const {
  check(values, totals);
  double* to = &out[first * targets + target];
  if (targets == 1) {
    std::copy_n(values, rows, to);
  } else {
    for (size_t i = 0; i < rows; ++i) to[i * targets] = values[i];
  }
}

RowTotals each_block(const Table& table, Workers& workers, const RowJob& job) {
  const Source source = table.source();
  const Blocking cut(table.rows(), source.width, job.work_per_row + 16 * real(source.width + 1),
                     std::nullopt);
  const size_t block_size = RowBlock::size(table, job.spare);
  const size_t own = block_size + kernels::reader_size(source.width);
  const Buffer memory(workers.count(cut.tasks) * own);

  std::vector<RowTotals> parts(cut.tasks);
  workers.run(cut.tasks, [&](size_t task, size_t worker) {
    double* mine = memory.data() + worker * own;
    const size_t end = cut.end(task);
    kernels::Reader reader{source, {}, cut.block_rows, cut.distance, end, mine + block_size};
    RowTotals totals;
    for (size_t first = cut.begin(task); first < end; first += cut.block_rows) {
      job.visit(RowBlock(reader, mine, first, std::min(cut.block_rows, end - first), totals.tally),
                totals);
    }
    parts[task] = totals;
  });

  RowTotals totals;
  bool finite = true;
  for (const RowTotals& part : parts) {
    totals.tally += part.tally;
    for (size_t i = 0; i < totals.sums.size(); ++i)
      finite &= is_finite(totals.sums[i] += part.sums[i]);
  }
  if (totals.tally.fault || !finite) {
    find_fault(table, workers);
    fail("the predictions or residuals are too large for float64; rescale X and y");
  }
  return totals;
}

Whitener::Whitener(const Solution& solution)
    : solution_(solution), matrix_(solution.p * solution.p), lengths_(solution.p) {
  for (size_t j = 0; j < solution.p; ++j) {
    lengths_[j] = j + 1;
    if (solution.aliased(j + solution.lead())) continue;
    std::copy_n(solution.factor_values() + solution.factor().column(j), j + 1,
                &matrix_[j * solution.p]);
  }
}

void Whitener::operator()(const RowBlock& block, double* out) const {
  centre(block);
  apply(nullptr, block.column(0), block.rows, out);
}

void Whitener::centre(const RowBlock& block) const {
  const size_t rows = kernels::round_up(block.rows, cpu().lanes);
  for (size_t j = 0; solution_.intercept && j < solution_.p; ++j) {
    double* x = block.column(j);
    const double mean = solution_.mean(j), low = solution_.mean_low(j);
    for (size_t i = 0; i < rows; ++i) x[i] = (x[i] - mean) - low;
  }
}

void Whitener::apply(const double* ones, const double* x, size_t rows, double* out) const {
  if (solution_.intercept) {
    const double unit = 1 / std::sqrt(solution_.weight());
    for (size_t i = 0, end = kernels::round_up(rows, cpu().lanes); i < end; ++i)
      out[i] = ones ? ones[i] * unit : unit;
    out += cpu().pitch;
  }
  cpu().transform(x, solution_.p, rows, matrix_.data(), lengths_.data(), solution_.p, out);
}

void Whitener::squared_norms(const double* columns, size_t rows, double* out) const {
  std::fill_n(out, rows, 0.0);
  for (size_t j = 0; j < solution_.params(); ++j) {
    const double* column = columns + j * cpu().pitch;
    for (size_t i = 0; i < rows; ++i) out[i] += square(column[i]);
  }
}

void check_widths(const Shape& shape, const Table& table) {
  if (table.p() != shape.p) {
    fail("X has ", table.p(), " columns but the model has ", shape.p,
         "; pass a row for each observation, with the columns that were fitted");
  }
  if (table.k() != 0 && table.k() != shape.k) {
    fail("y has ", table.k(), " columns but the model has ", shape.k);
  }
}

Table output_table(const Shape& shape, const Matrix& X, const Matrix* y, std::span<double> out,
                   const Options& options) {
  refuse_weights(options, "a prediction");
  Table table(X, y, options);
  table.drop_missing();
  check_widths(shape, table);
  require_size("the output", out.size(), table.rows() * shape.k);
  return table;
}

void check_same_rows(const Solution& solution, size_t target, const kernels::Tally& tally,
                     double rss) {
  const double* record = solution.values.data();
  const double nobs = record[Record::nobs], fitted = record[solution.record().rss(target)];
  const double size = record[solution.record().explained(target)] +
                      solution.weight() * square(solution.mean(solution.p + target));
  const double noise = square(1e-13 * record[Record::condition]) * size;
  if (std::abs(tally.nobs - nobs) <= 1e-9 * nobs && std::abs(rss - fitted) <= 1e-6 * fitted + noise)
    return;
  fail("these are not the rows that were fitted: they give nobs ", tally.nobs, " and rss ", rss,
       ", not ", nobs, " and ", fitted, "; pass the same X, y, weights and counts");
}

}  // namespace gramfit::detail
