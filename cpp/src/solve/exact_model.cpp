// Least squares passes the rounding of large rows on to small ones, so it can miss rows that the
// true model meets. A fit that weighs each row by 1 / (its own rounding)^2 does not. That rounding
// depends on the parameters, so the fit is repeated for as long as the weights grow.
#include "solve/exact_model.hpp"

#include <algorithm>

#include "passes/accumulator.hpp"
#include "solve/solver.hpp"

namespace gramfit::detail {
namespace {

/// Rows that are copied and weighed at once. It bounds the memory, and what noisy rows cost.
constexpr size_t lot_rows = 1024;
/// The weights have settled if the sum of their logarithms grows by less than this.
constexpr double least_weight_gain = 1;

class RelativeFit {
 public:
  RelativeFit(const Solved& fit, size_t target, ConstRecordView record, Workers& workers)
      : fit_(fit),
        target_(target),
        errors_(record.std_errors(target).last(fit.shape.p)),
        workers_(workers),
        shape_{fit.shape.p, 1, fit.shape.intercept},
        pitch_(std::min(lot_rows, fit.rows.rows)),
        lot_((shape_.p + 2) * pitch_),
        accumulator_(shape_.p, 1),
        total_(MomentsView::size(shape_.p, 1)),
        record_(shape_) {}

  /// Fits with the weights that a model gives. Returns false as soon as the rows so far show that
  /// no model meets them all, or if the weights are out of range.
  bool run(const Stages& model) {
    const Rows& rows = fit_.rows;
    for (size_t done = 0, next_solve = 2 * shape_.params(); done < rows.rows;) {
      workers_.poll();
      const size_t count = std::min(pitch_, rows.rows - done);
      if (!sum_lot(model, {rows.table, rows.first + done, count, rows.order})) return false;
      if (done == 0) {
        sums().assign(accumulator_.sums());
      } else {
        merge(sums(), accumulator_.sums());
      }
      done += count;
      if (done < std::min(next_solve, rows.rows)) continue;
      next_solve = 2 * done;
      solve(sums(), {.intercept = shape_.intercept, .rounding = no_rounding_.data()},
            Precision::extended, workers_, space_, record_);
      if (record_.rss(0) > square(rounding_f64) * real(done)) return false;
    }
    return true;
  }

  double log_weight() const { return sums().log_weight(); }

  /// A row of zeros is met only if the terms that are mere rounding are left out. Each row has
  /// about the same size here, so a term under this share takes at most a quarter of any one's
  /// room.
  Stages model() const {
    const OwnedRecord record(fit_.shape);
    record.take(target_, record_, 0);
    Stages stages(fit_.shape, fit_.rows.table.rounding(), target_);
    stages.add(record, sums(), rounding_f64 / (4 * std::sqrt(sums().rows())));
    return stages;
  }

 private:
  MomentsView sums() const { return {total_.data(), shape_.p, 1}; }

  /// Aliased columns are copied as zeros, so that the model does without them too.
  bool sum_lot(const Stages& model, const Rows& rows) {
    const size_t p = shape_.p, n = rows.rows;
    double *y = lot_.data() + p * n, *weights = y + n;
    const auto copy = [&](const RowBlock& block, RowTotals&) {
      model.subtract(block);
      const size_t first = block.first - rows.first;
      const double *roots = block.roots(), *allowed = block.spare(Stages::own_rounding);
      for (size_t j = 0; j <= p; ++j) {
        const double* from = block.column(j < p ? j : p + target_);
        const bool aliased = j < p && is_nan(errors_[j]);
        double* to = lot_.data() + j * n + first;
        for (size_t i = 0; i < block.rows; ++i) to[i] = aliased || roots[i] == 0 ? 0 : from[i];
      }
      for (size_t i = 0; i < block.rows; ++i)
        weights[first + i] = roots[i] != 0 ? square(rounding_f64 / allowed[i]) : 0;
    };
    each_block(rows, workers_,
               {.spare = Stages::columns,
                .work_per_row = model.work_per_row(),
                .visit = copy,
                .scale = fit_.scale});
    // A row with no rounding at all weighs as much as the heaviest of the others.
    for (size_t i = 0; i < n; ++i) {
      if (weights[i] < infinity) heaviest_ = std::max(heaviest_, weights[i]);
    }
    std::replace(weights, weights + n, infinity, heaviest_);
    const Table table(col_major(lot_.data(), n, p), Column(y, n), {.weights = Column(weights, n)});
    return accumulator_.try_extended(table, workers_);
  }

  const Solved& fit_;
  size_t target_;
  std::span<const double> errors_;
  Workers& workers_;
  Shape shape_;
  size_t pitch_;
  Buffer lot_, space_;
  Accumulator accumulator_;
  Buffer total_;
  OwnedRecord record_;
  std::vector<double> no_rounding_ = std::vector<double>(shape_.p + 1, rounding_integer);
  double heaviest_ = 0;
};

bool meets_every_row(const Solved& fit, const Stages& model, Workers& workers) {
  const auto visit = [&](const RowBlock& block, RowTotals& totals) {
    model.subtract(block);
    totals.sums[0] += Stages::misses_any(block) ? 1 : 0;
  };
  const RowJob job{.spare = Stages::columns,
                   .work_per_row = model.work_per_row(),
                   .visit = visit,
                   .scale = fit.scale};
  return each_block(fit.rows, workers, job).sums[0] == 0;
}

}  // namespace

std::optional<Stages> find_exact_model(const Solved& fit, const Stages& start,
                                       ConstRecordView record, Workers& workers) {
  RelativeFit relative(fit, start.target(), record, workers);
  Stages model = start;
  double before = -infinity;
  for (int round = 0; round < most_stages && relative.run(model); ++round) {
    model = relative.model();
    if (meets_every_row(fit, model, workers)) return model;
    if (relative.log_weight() < before + least_weight_gain) break;
    before = relative.log_weight();
  }
  return std::nullopt;
}

}  // namespace gramfit::detail
