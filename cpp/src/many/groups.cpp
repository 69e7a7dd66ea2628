// Fits of separate sets of rows. Small ones take the extended pass and are solved across vector
// lanes; the others go the way of any single fit. Which it is depends on the group's shape alone.
#include <algorithm>
#include <array>
#include <utility>

#include "gramfit/fits.hpp"
#include "input/grouping.hpp"
#include "solve/fitter.hpp"
#include "solve/repair.hpp"
#include "support/message.hpp"
#include "values/solutions.hpp"

namespace gramfit {

using namespace detail;

namespace {

/// Past this width a vector of problems outgrows the second-level cache.
constexpr size_t widest_in_lanes = 32;
/// With more work than this, the plain pass saves more than solving across lanes does.
constexpr double most_work_in_lanes = 2e5;
/// Beside its own rows, a fit costs as much as this many, and a row as much as this many columns.
constexpr double setup_rows = 100, reading_columns = 16;
/// Enough batches of parts to balance many threads.
constexpr double wanted_batches = 256;
/// A part of more work than this many batches would hold up the others.
constexpr double most_batches_in_part = 16;

/// Groups of a table's positions, or the problems of a stack.
struct Parts {
  const Table& table;
  size_t count;
  const Grouping* grouping;
  const Stack* stack;

  size_t rows(size_t part) const {
    return stack ? table.rows() : grouping->starts[part + 1] - grouping->starts[part];
  }
  double work(size_t part) const {
    const double width = real(1 + table.p() + table.k());
    return (real(rows(part)) + 2 * width + setup_rows) * width *
           (real(table.p()) + reading_columns);
  }
};

/// One thread's means of fitting parts.
class PartFitter {
 public:
  PartFitter(const Parts& parts, Solutions& out)
      : parts_(parts),
        out_(out),
        table_(parts.table),
        problem_{.intercept = out.intercept,
                 .rounding = parts.table.rounding(),
                 .aliased_value = not_a_number},
        fitter_(out, problem_) {}

  void fit(size_t part, Workers& workers) {
    try {
      const Rows rows = rows_of(part);
      const bool in_lanes = out_.p <= widest_in_lanes && parts_.work(part) <= most_work_in_lanes &&
                            fitter_.accumulator().try_extended(rows, workers);
      if (!in_lanes) fit_alone(part, workers);
      dropped_ += static_cast<size_t>(fitter_.accumulator().sums().dropped());
      if (in_lanes) enqueue(part);
    } catch (const Error& error) {
      if (!parts_.stack) throw;
      fail("in problem ", part, ", ", error.what());
    }
  }

  /// Solves the parts that are waiting.
  void flush() {
    if (waiting_ == 0) return;
    double* space = space_.reserve(cpu().solve_space(out_.p, out_.k, Precision::extended, true));
    std::array<double*, line> records{}, factors{};
    for (size_t lane = 0; lane < waiting_; ++lane) {
      records[lane] = out_.record(queue_[lane]).data();
      factors[lane] = factor_for(queue_[lane], lane).data();
    }
    kernels::Problem problem = problem_;
    problem.mark_weak = true;
    cpu().solve_lanes({states_.data(), out_.p, out_.k}, waiting_, problem, space, records.data(),
                      factors.data());
    const size_t count = std::exchange(waiting_, 0);
    for (size_t lane = 0; lane < count; ++lane)
      out_.keep_factor(queue_[lane], {factors[lane], out_.p});
    Workers alone;
    for (size_t lane = 0; lane < count; ++lane) {
      if (out_.record(queue_[lane]).any_marked()) fit_alone(queue_[lane], alone);
    }
  }

  size_t dropped() const { return dropped_; }

 private:
  Rows rows_of(size_t part) {
    if (!parts_.stack) {
      return {table_, parts_.grouping->starts[part], parts_.rows(part), parts_.grouping->order(),
              table_.rows()};
    }
    const Stack& stack = *parts_.stack;
    const auto by = static_cast<std::ptrdiff_t>(part - std::exchange(current_, part));
    table_.advance(by * stack.x_step, by * stack.y_step, by * stack.weights_step,
                   by * stack.counts_step);
    // The problems of a stack usually follow each other in memory.
    return {table_, 0, table_.rows(), nullptr, SIZE_MAX};
  }

  /// Where the solver should write a part's factor.
  FactorView factor_for(size_t part, size_t lane) {
    if (out_.factor_columns(part) == out_.p) return out_.factor(part);
    const size_t count = out_.p <= widest_in_lanes ? cpu().lanes : 1;
    return FactorView(whole_factors_.reserve(count * FactorView::size(out_.p)), out_.p) + lane;
  }

  void fit_alone(size_t part, Workers& workers) {
    const FactorView factor = factor_for(part, 0);
    fitter_.fit(rows_of(part), workers, out_.record(part), factor);
    out_.keep_factor(part, factor);
  }

  void enqueue(size_t part) {
    double* memory = states_.reserve(cpu().lanes * MomentsView::size(out_.p, out_.k));
    (MomentsView(memory, out_.p, out_.k) + waiting_).assign(fitter_.accumulator().sums());
    queue_[waiting_] = part;
    if (++waiting_ == cpu().lanes) flush();
  }

  const Parts& parts_;
  Solutions& out_;
  Table table_;
  kernels::Problem problem_;
  Fitter fitter_;
  Buffer states_, space_, whole_factors_;
  std::array<size_t, line> queue_{};
  size_t waiting_ = 0, current_ = 0, dropped_ = 0;
};

std::shared_ptr<Solutions> fit_parts(const Parts& parts, const Shape& shape, Workers& workers) {
  auto out = std::make_shared<Solutions>(shape, parts.count);
  // No more columns can be kept than there are rows.
  const auto columns = [&](size_t part) { return std::min(parts.rows(part), shape.p); };
  out->make_factors(columns, "fit fewer problems at a time");

  // A part that would hold up the others gets every thread. The rest go to threads in batches.
  double total = 0;
  for (size_t part = 0; part < parts.count; ++part) total += parts.work(part);
  const double batch_work = std::clamp(total / wanted_batches, least_shared_work, most_task_work);
  const auto large = [&](size_t part) {
    return parts.work(part) > std::min(most_task_work, most_batches_in_part * batch_work);
  };
  std::vector<size_t> batches{0};
  double work = 0;
  for (size_t part = 0; part < parts.count; ++part) {
    work += large(part) ? 0 : parts.work(part);
    if (work < batch_work && part + 1 < parts.count) continue;
    batches.push_back(part + 1);
    work = 0;
  }

  std::vector<std::unique_ptr<PartFitter>> fitters(workers.count(batches.size() - 1));
  const auto fitter = [&](size_t worker) -> PartFitter& {
    if (!fitters[worker]) fitters[worker] = std::make_unique<PartFitter>(parts, *out);
    return *fitters[worker];
  };
  workers.run(batches.size() - 1, [&](size_t batch, size_t worker) {
    Workers alone;
    for (size_t part = batches[batch]; part < batches[batch + 1]; ++part) {
      if (!large(part)) fitter(worker).fit(part, alone);
    }
    fitter(worker).flush();
  });
  for (size_t part = 0; part < parts.count; ++part) {
    if (large(part)) fitter(0).fit(part, workers);
  }
  for (const auto& used : fitters) out->dropped += used ? used->dropped() : 0;
  return out;
}

}  // namespace

Fits fit_groups(const Matrix& X, const Matrix& y, std::span<const std::int64_t> keys,
                const Options& options) {
  const Table table(X, &y, options);
  const Shape shape = fit_shape(table, options);
  require_size("groups", keys.size(), table.rows());
  Workers workers(options);
  Grouping grouping(keys, workers);
  const auto out = fit_parts({table, grouping.keys.size(), &grouping, nullptr}, shape, workers);
  out->keys = std::move(grouping.keys);
  return Fits(out);
}

Fits fit_many(const Matrix& X, const Matrix& y, const Stack& stack, const Options& options) {
  if (stack.count == 0) fail("the stack has no problems; there is nothing to fit");
  const Table table(X, &y, options);
  const Shape shape = fit_shape(table, options);
  Workers workers(options);
  return Fits(fit_parts({table, stack.count, nullptr, &stack}, shape, workers));
}

}  // namespace gramfit
