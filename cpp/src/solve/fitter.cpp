#include "solve/fitter.hpp"

#include <algorithm>

#include "input/faults.hpp"
#include "passes/sparse_products.hpp"
#include "passes/work.hpp"
#include "solve/repair.hpp"
#include "solve/rescale.hpp"
#include "solve/weak_columns.hpp"
#include "support/message.hpp"

namespace gramfit::detail {
namespace {

/// With fewer columns, the extended pass costs no more than a repair.
constexpr size_t least_repaired_columns = 64;
/// Sparse columns have only the one pass. With fewer, solving in double-double costs less than it.
constexpr size_t least_plain_sparse_columns = 400;
/// Under this many multiply-adds, the extended pass costs less than judging the plain one's error.
constexpr size_t least_plain_work = 24000;
/// A sample is worse conditioned than the whole, so it has to miss by this clear factor.
constexpr double sample_slack = 3;
/// A sample is made of clumps of this many neighbouring rows, which share cache lines.
constexpr size_t clump_rows = 4;
/// It has a clump for so many rows, within these bounds, and at least one for each parameter.
constexpr size_t rows_per_clump = 2048, least_clumps = 16, most_clumps = 256;
/// It is worth taking only if the rows outnumber it so many times.
constexpr size_t least_growth = 24;
/// Its solve and its setup are a tenth of a pass of this much work.
constexpr double least_sampled_work = 5e5;

/// Whether the plain pass would save next to nothing, or is sure to fail for want of rows.
bool extended_at_once(const Shape& shape, size_t rows) {
  const size_t columns = 1 + shape.p + shape.k;
  return rows <= shape.params() || (rows + 2 * columns) * columns * columns <= least_plain_work;
}

}  // namespace

void require_present(ConstMomentsView sums) {
  if (!(sums.weight().hi > 0)) refuse_no_rows();
}

Shape fit_shape(const Table& table, const Options& options) {
  const Shape shape{table.p(), table.k(), options.intercept};
  table.require_rows();
  require_params(shape);
  return shape;
}

/// Returns whether the result, which it first writes, keeps the promise.
bool Fitter::solve_plain(const PlainResult& result, RecordView record, FactorView factor,
                         Workers& workers) {
  kernels::Problem problem = problem_;
  problem.intercept = result.shape.intercept;
  solve(result.sums, problem, Precision::plain, workers, space(), record, factor);
  return PlainError(result, (result.growth > 1 ? sample_slack : 1) * promised_error).all_within();
}

bool Fitter::try_plain(const Rows& rows, double growth, Workers& workers, RecordView record,
                       FactorView factor) {
  const double inflation = accumulator_.plain(rows, workers);
  if (inflation == infinity) return false;
  const bool reused = purpose_ == Purpose::moments;
  PlainResult result{shape_, accumulator_.sums(), record, factor, inflation, growth, reused};
  if (!solve_plain(result, record, factor, workers)) return false;
  if (!reused || shape_.intercept) return true;
  // If the fullest model passes, the error is small beside the moments in every direction. That
  // stays true with more rows, fewer columns, a prior or no intercept.
  result.shape.intercept = true;
  Solution fullest;
  fullest.resize(result.shape);
  result.record = fullest.record();
  result.factor = fullest.factor();
  return solve_plain(result, fullest.record(), fullest.factor(), workers);
}

/// The plain pass, with a repair of the few columns and targets for which it is not enough.
bool Fitter::try_repaired(const Rows& rows, Workers& workers, RecordView record,
                          FactorView factor) {
  const double inflation = accumulator_.plain(rows, workers);
  if (inflation == infinity) return false;
  const MomentsView sums = accumulator_.sums();
  WeakColumns columns(rows, shape_, sums, inflation, problem_);
  if (!columns.fit(workers, space(), record, factor)) return false;
  if (record.any_marked())
    stages_ = repair({rows, shape_, sums, problem_, nullptr, nullptr, &columns}, workers, space(),
                     record);
  columns.finish(record);
  return true;
}

/// Spares the plain pass where it is bound to fail. A wrong guess costs only time.
bool Fitter::sample_needs_extended(const Rows& rows, RecordView record, FactorView factor) {
  const size_t clumps =
      std::max({least_clumps, shape_.params(), std::min(rows.rows / rows_per_clump, most_clumps)});
  const size_t stretch = rows.rows / clumps;
  const double width = real(1 + shape_.p + shape_.k);
  if (stretch < least_growth * clump_rows ||
      real(rows.rows) * width * (width / 2 + work::packing) < least_sampled_work)
    return false;
  std::vector<size_t> picks(clumps * clump_rows);
  for (size_t i = 0; i < picks.size(); ++i) {
    const size_t clump = i / clump_rows, start = rows.first + clump * stretch;
    const size_t at = start + kernels::scattered(clump, stretch - clump_rows) + i % clump_rows;
    picks[i] = rows.order ? rows.order[at] : at;
  }
  Workers alone;
  try {
    const bool passed = try_plain({rows.table, 0, picks.size(), picks.data()},
                                  real(rows.rows) / real(picks.size()), alone, record, factor);
    // With few rows present, or y constant among them, the sample says nothing.
    const MomentsView sample = accumulator_.sums();
    return !passed && sample.rows() > 2 * real(shape_.params()) && sample.squares(shape_.p).hi > 0;
  } catch (const Error&) {
    return false;  // The whole pass will name the first bad row, which this may not be.
  }
}

void Fitter::fit_extended(const Rows& rows, Workers& workers, RecordView record,
                          FactorView factor) {
  std::vector<double> scale;
  if (purpose_ == Purpose::fit) {
    const std::span<const double> found = accumulator_.extended_rescaled(rows, workers);
    scale.assign(found.begin(), found.end());
  } else {
    accumulator_.extended(rows, workers);
  }
  const MomentsView sums = accumulator_.sums();
  kernels::Problem problem = problem_;
  problem.mark_weak = !problem.centred_rule;  // The steps of a robust fit correct each other.
  std::vector<double> slack(problem.least_slack ? std::min(scale.size(), shape_.p) : 0);
  for (size_t j = 0; j < slack.size(); ++j) slack[j] = problem.least_slack[j] * scale[j];
  if (!slack.empty()) problem.least_slack = slack.data();
  solve(sums, problem, Precision::extended, workers, space(), record, factor);
  if (record.any_marked()) {
    if (!scale.empty()) {
      // Beside a wild value that was scaled down, the squares of the residuals would underflow.
      std::vector<double> large(scale.size(), 1);
      for (size_t j = shape_.p; j < scale.size(); ++j) {
        if (scale[j] < 1) std::swap(scale[j], large[j]);
      }
      undo_scale(rows.table, shape_, large, sums, record, factor);
    }
    stages_ = repair({rows, shape_, sums, problem, scale.empty() ? nullptr : scale.data()}, workers,
                     space(), record);
  }
  if (!scale.empty()) undo_scale(rows.table, shape_, scale, sums, record, factor);
}

/// By whichever way in plain precision suits these rows.
bool Fitter::try_quickly(const Rows& rows, Workers& workers, RecordView record, FactorView factor) {
  if (SparseProducts::pay(rows))
    return shape_.p >= least_plain_sparse_columns && try_plain(rows, 1, workers, record, factor);
  if (shape_.p >= least_repaired_columns && purpose_ == Purpose::fit && !problem_.centred_rule &&
      !problem_.least_slack)
    return try_repaired(rows, workers, record, factor);
  return !sample_needs_extended(rows, record, factor) &&
         try_plain(rows, 1, workers, record, factor);
}

void Fitter::fit(const Rows& rows, Workers& workers, RecordView record, FactorView factor) {
  stages_.clear();
  if (extended_at_once(shape_, rows.rows) || !try_quickly(rows, workers, record, factor))
    fit_extended(rows, workers, record, factor);
}

std::shared_ptr<Solution> Fitter::fit(const Rows& rows, Workers& workers) {
  auto solution = std::make_shared<Solution>();
  solution->resize(shape_);
  fit(rows, workers, solution->record(), solution->factor());
  require_present(accumulator_.sums());
  solution->complete(accumulator_.sums());
  return solution;
}

}  // namespace gramfit::detail
