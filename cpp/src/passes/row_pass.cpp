#include "passes/row_pass.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "input/faults.hpp"
#include "passes/blocking.hpp"
#include "passes/quick_pass.hpp"
#include "support/buffer.hpp"
#include "support/message.hpp"
#include "values/double_double.hpp"

namespace gramfit::detail {
namespace {

/// Two for the reader, and two for `combine`.
constexpr size_t scratch_columns = 4;
/// From this width on, copying a block costs more than reading X where it lies.
constexpr size_t least_in_place = 24;
/// A wider block of rows would push the one at hand out of the second-level cache.
constexpr size_t widest_prefetched = 256;

/// Short blocks keep memory busy. A job that computes more than it reads wants whole tiles of a
/// matrix product instead, which are three vectors tall.
size_t block_length(size_t rows, size_t width, const RowJob& job) {
  // A longer block leaves the first-level cache. One compensated term a value is still light work.
  constexpr size_t most_rows = 128;
  constexpr double least_computing = 2;
  if (job.work_per_row < least_computing * work::reading * real(width))
    return rows_in_block(rows, width, std::nullopt);
  return std::min(most_rows, cpu().block_rows) / (3 * cpu().lanes) * (3 * cpu().lanes);
}

}  // namespace

void RowTotals::operator+=(const RowTotals& other) {
  tally += other.tally;
  for (size_t i = 0; i < sums.size(); ++i) sums[i] += other.sums[i];
  pairs.resize(std::max(pairs.size(), other.pairs.size()));
  for (size_t i = 0; i < other.pairs.size(); ++i) pairs[i] = pairs[i] + other.pairs[i];
}

size_t RowBlock::size(const Table& table, size_t spare) {
  const size_t columns = 1 + table.p() + table.k();
  return ((table.source().long_integers ? 2 : 1) * columns + scratch_columns + spare) * cpu().pitch;
}

RowBlock::RowBlock(kernels::Reader& reader, double* memory, size_t from, size_t count,
                   kernels::Tally& tally, const kernels::FloatArray* in_place, size_t skipped)
    : first(from),
      rows(count),
      reader_(reader),
      in_place_(in_place),
      skipped_(skipped),
      pitch_(cpu().pitch),
      weighted_(reader.source.weights != nullptr),
      counted_(reader.source.counts != nullptr) {
  // The values, the scratch, any remainders, spare.
  const size_t size = (1 + reader.source.width) * pitch_;
  block_ = {.values = memory, .scratch = memory + size, .rows = rows};
  spare_ = block_.scratch + scratch_columns * pitch_;
  if (reader.source.long_integers) block_.low = std::exchange(spare_, spare_ + size);
  has_remainders_ = cpu().read(reader, first, block_, tally);
}

kernels::Linear linear(const Shape& shape, const double* params, const double* low) {
  const size_t lead = shape.lead();
  return {shape.p, lead ? params[0] : 0, lead && low ? low[0] : 0, params + lead,
          low ? low + lead : nullptr};
}

kernels::Linear linear(ConstRecordView record, size_t target) {
  return linear(record.shape(), record.params(target).data(), record.low_parts(target).data());
}

void RowBlock::combine(const kernels::Linear& model, std::optional<size_t> target,
                       double* out) const {
  const kernels::Ahead ahead = std::exchange(reader_.ahead, {});
  const double* y = target ? column(model.p + *target) : nullptr;
  if (!in_place_) {
    cpu().combine(column(0), rows, model, y, out, ahead);
  } else {
    // A row that is summed plainly in a block must be so here too, whatever its neighbours need.
    const kernels::QuickJob job{*in_place_, model, first, rows, y, out, true, true};
    const bool plain = model.floor >= 0;
    if (!plain) std::fill_n(out, rows, not_a_number);
    std::fill(out + rows, out + round_up(rows), 0.0);
    if (double squares = 0; !plain || !cpu().combine_quickly(job, squares)) {
      cpu().combine_in_place(in_place_->columns, model, first, rows, y, block_.scratch + 2 * pitch_,
                             out, ahead);
    }
  }
  add_remainders(model, target, out);
}

void RowBlock::add_remainders(const kernels::Linear& model, std::optional<size_t> target,
                              double* out) const {
  if (!has_remainders_) return;
  const auto add = [&](size_t j, double factor) {
    const double* part = remainders(j);
    for (size_t i = 0; i < rows; ++i) out[i] += factor * part[i];
  };
  if (target) add(model.p + *target, 1);
  for (size_t j = skipped_; j < model.p; ++j) add(j, target ? -model.slopes[j] : model.slopes[j]);
}

void RowBlock::check(const double* values, RowTotals& totals) const {
  const double* present = roots();
  std::uint64_t suspect = 0;
  for (size_t i = 0; i < rows; ++i) suspect |= std::bit_cast<std::uint64_t>(values[i] * 0.0) << 1U;
  for (size_t i = 0; suspect != 0 && i < rows; ++i) {
    totals.tally.fault |= present[i] != 0 && !is_finite(values[i]);
  }
}

void RowBlock::write(const double* columns, size_t target, size_t count, size_t targets,
                     std::span<double> out, RowTotals& totals) const {
  if (cpu().write_rows(columns, count, rows, &out[first * targets + target], targets)) return;
  for (size_t t = 0; t < count; ++t) check(columns + t * pitch_, totals);
}

RowTotals each_block(const Rows& rows, Workers& workers, const RowJob& job) {
  const Table& table = rows.table;
  const Source source = rows.source();
  const double work_per_row = job.work_per_row + work::reading * real(source.width + 1);
  Blocking cut(rows.rows, source.width, work_per_row, block_length(rows.rows, source.width, job));
  cut.share_few_rows(work_per_row);
  const size_t block_size = RowBlock::size(table, job.spare);
  const size_t reader_size = kernels::reader_size(source.width);
  const size_t own = fenced(block_size) + fenced(reader_size);
  const Buffer memory(workers.count(cut.tasks) * own);

  const std::span x(source.columns, table.p());
  const std::optional in_place = job.only_combines && !rows.order && x.size() >= least_in_place
                                     ? float_array(columns(x))
                                     : std::nullopt;
  Source rest = source;
  rest.columns += x.size();
  rest.width -= x.size();

  std::vector<RowTotals> parts(cut.tasks);
  workers.run(cut.tasks, [&](size_t task, size_t worker) {
    double* unused = memory.data() + worker * own;
    double *mine = carve(unused, block_size), *plan = carve(unused, reader_size);
    const size_t end = rows.first + cut.end(task), longest = cpu().block_rows;
    size_t first = rows.first + cut.begin(task);
    RowTotals totals;
    totals.pairs.resize(job.pairs);
    kernels::Reader reader{rest, {}, longest, cut.tasks > 1 ? 2 * longest : 0, end, plan};
    for (; in_place && first + line <= end; first += longest) {
      RowTotals part;
      part.pairs.resize(job.pairs);
      job.visit(RowBlock(reader, mine, first, std::min(longest, end - first), part.tally,
                         &*in_place, x.size()),
                part);
      if (!part.sound()) break;
      totals += part;
    }
    reader = {source,
              {nullptr, job.scale},
              cut.block_rows,
              source.width > widest_prefetched ? 0 : cut.distance,
              end,
              plan};
    for (; first < end; first += cut.block_rows) {
      job.visit(RowBlock(reader, mine, first, std::min(cut.block_rows, end - first), totals.tally),
                totals);
    }
    parts[task] = std::move(totals);
  });

  RowTotals totals;
  for (const RowTotals& part : parts) totals += part;
  if (!totals.sound()) {
    find_fault(rows, workers);
    fail("the predictions or residuals are too large for float64; rescale X and y");
  }
  return totals;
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
  Table table(X, y, options, Width::any);
  table.drop_missing();
  check_widths(shape, table);
  require_size("the output", out.size(), table.rows() * shape.k);
  return table;
}

}  // namespace gramfit::detail
