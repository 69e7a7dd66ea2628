// Fits of separate sets of rows. Small ones take the extended pass and are solved across vector
// lanes, and the shortest are summed there too; the others go the way of any single fit. Which it
// is depends on the group's shape alone.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "gramfit/fits.hpp"
#include "input/faults.hpp"
#include "input/grouping.hpp"
#include "many/target_reader.hpp"
#include "solve/fitter.hpp"
#include "solve/repair.hpp"
#include "support/message.hpp"
#include "values/solutions.hpp"

namespace gramfit {

using namespace detail;

namespace {

/// Past this width a vector of problems outgrows the second-level cache.
constexpr size_t widest_in_lanes = 32;
/// Short parts are summed across the lanes too, if they fit a first-level cache of so many doubles.
constexpr size_t most_short_values = 6000;
/// With more work than this, the plain pass saves more than solving across lanes does.
constexpr double most_work_in_lanes = 2e5;
/// Beside its own rows, a fit costs as much as this many, and a row as much as this many columns.
constexpr double setup_rows = 100, reading_columns = 16;
/// Enough batches of parts to balance many threads.
constexpr double wanted_batches = 256;
/// A part of more work than this many batches would hold up the others.
constexpr double most_batches_in_part = 16;

/// Groups of a table's positions, the problems of a stack, or the table with each of some targets.
struct Parts {
  const Table& table;
  size_t count;
  const Grouping* grouping;
  const Stack* stack;
  const Matrix* targets = nullptr;

  size_t rows(size_t part) const {
    return grouping ? grouping->starts[part + 1] - grouping->starts[part] : table.rows();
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
      named(part, [&] { start(part, workers); });
    } catch (const Error&) {
      flush();  // An earlier part may be at fault too.
      throw;
    }
    if (short_.count == cpu().lanes) solve_short();
    if (summed_.count == cpu().lanes) solve_summed();
  }

  /// Solves the parts that are waiting.
  void flush() {
    solve_short();
    solve_summed();
  }

  size_t dropped() const { return dropped_; }

 private:
  /// Parts that wait for a vector's worth.
  struct Queue {
    std::array<size_t, line> parts{};
    size_t count = 0;
  };

  template <class Job>
  void named(size_t part, const Job& job) const {
    try {
      job();
    } catch (const Error& error) {
      if (parts_.grouping) throw;
      fail(parts_.stack ? "in problem " : "for target ", part, ", ", error.what());
    }
  }

  void start(size_t part, Workers& workers) {
    const Rows rows = rows_of(part);
    if (is_short(rows.rows) && read_short(part, rows)) return;
    const bool in_lanes = out_.p <= widest_in_lanes && parts_.work(part) <= most_work_in_lanes &&
                          fitter_.accumulator().try_extended(rows, workers);
    if (!in_lanes) fit_alone(part, workers);
    dropped_ += static_cast<size_t>(fitter_.accumulator().sums().dropped());
    if (in_lanes) enqueue(part);
  }

  bool is_weighted() const { return table_.source().weights || table_.source().counts; }

  bool is_short(size_t rows) const {
    const size_t terms = is_weighted() ? 2 : 1;
    return terms * cpu().lanes * rows * (1 + out_.p + out_.k) <= most_short_values &&
           out_.p + out_.k <= widest_in_lanes && rows > 0 &&
           rows <= std::min(kernels::extended_rows, cpu().block_rows);
  }

  /// Returns false if the part needs the general way, to keep its integers or to name its fault.
  bool read_short(size_t part, const Rows& rows) {
    const Source source = rows.source();
    const size_t lane = short_.count, values = (source.width + 3) * cpu().pitch;
    const size_t reader_size = kernels::reader_size(source.width);
    if (!blocks_.data()) blocks_.reserve((cpu().lanes + 1) * fenced(values) + reader_size);
    double* rest = blocks_.data();
    kernels::Block block{.rows = rows.rows};
    for (size_t l = 0; l < cpu().lanes; ++l) block_values_[l] = carve(rest, values);
    block.values = block_values_[lane];
    block.low = carve(rest, values);
    block.scratch = block.values + (source.width + 1) * cpu().pitch;
    const size_t distance = rows.rows * (rows.order ? 1 : cpu().lanes);
    kernels::Reader reader{source, {}, rows.rows, distance, rows.horizon, rest};
    kernels::Tally& tally = tallies_[lane] = {};
    if (cpu().read(reader, rows.first, block, tally) || tally.fault) return false;
    dropped_ += static_cast<size_t>(tally.dropped);
    if (lane == 0) strips_.clear();
    strips_.insert(strips_.end(), reader.ahead.strips, reader.ahead.strips + reader.ahead.count);
    short_rows_[lane] = rows.rows;
    short_.parts[short_.count++] = part;
    return true;
  }

  /// `solve(problem, records, factors)` returns a bit for each part that it could not solve.
  template <class Solve>
  void empty(Queue& queue, const Solve& solve) {
    if (queue.count == 0) return;
    std::array<double*, line> records{}, factors{};
    for (size_t lane = 0; lane < queue.count; ++lane) {
      records[lane] = out_.record(queue.parts[lane]).data();
      factors[lane] = factor_for(queue.parts[lane], lane).data();
    }
    kernels::Problem problem = problem_;
    problem.mark_weak = true;
    const unsigned failed = solve(problem, records.data(), factors.data());
    const size_t count = std::exchange(queue.count, 0);
    for (size_t lane = 0; lane < count; ++lane)
      out_.keep_factor(queue.parts[lane], {factors[lane], out_.p});
    Workers alone;
    for (size_t lane = 0; lane < count; ++lane) {
      const size_t part = queue.parts[lane];
      if ((failed >> lane) % 2 == 1 || out_.record(part).any_marked())
        named(part, [&] { fit_alone(part, alone); });
    }
  }

  void solve_short() {
    empty(short_, [&](const kernels::Problem& problem, double** records, double** factors) {
      return cpu().solve_short({out_.p,
                                out_.k,
                                is_weighted(),
                                short_.count,
                                block_values_.data(),
                                short_rows_.data(),
                                tallies_.data(),
                                {strips_.data(), strips_.size()}},
                               problem, space_.reserve(cpu().short_space(out_.p, out_.k)), records,
                               factors);
    });
  }

  void solve_summed() {
    empty(summed_, [&](const kernels::Problem& problem, double** records, double** factors) {
      double* space = space_.reserve(cpu().solve_space(out_.p, out_.k, Precision::extended, true));
      cpu().solve_lanes({states_.data(), out_.p, out_.k}, summed_.count, problem, space, records,
                        factors);
      return 0U;
    });
  }

  Rows rows_of(size_t part) {
    if (parts_.targets) {
      if (!targets_) targets_.emplace(*parts_.targets);
      table_.replace_target((*targets_)(part));
      return table_;
    }
    if (parts_.grouping) {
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
    const size_t size = centred_factor_size(out_.p, out_);
    return {whole_factors_.reserve(count * size) + lane * size, out_.p};
  }

  void fit_alone(size_t part, Workers& workers) {
    const FactorView factor = factor_for(part, 0);
    fitter_.fit(rows_of(part), workers, out_.record(part), factor);
    CentreView(factor, out_).take(fitter_.accumulator().sums());
    out_.keep_factor(part, factor);
  }

  void enqueue(size_t part) {
    double* memory = states_.reserve(cpu().lanes * MomentsView::size(out_.p, out_.k));
    (MomentsView(memory, out_.p, out_.k) + summed_.count).assign(fitter_.accumulator().sums());
    summed_.parts[summed_.count++] = part;
  }

  const Parts& parts_;
  Solutions& out_;
  Table table_;
  std::optional<TargetReader> targets_;
  kernels::Problem problem_;
  Fitter fitter_;
  Buffer states_, blocks_, space_, whole_factors_;
  Queue short_, summed_;
  std::array<double*, line> block_values_{};
  std::array<size_t, line> short_rows_{};
  std::array<kernels::Tally, line> tallies_{};
  std::vector<const char*> strips_;  ///< Of the parts that come after the short ones.
  size_t current_ = 0, dropped_ = 0;
};

std::shared_ptr<Solutions> fit_parts(const Parts& parts, const Shape& shape, Workers& workers) {
  auto out = std::make_shared<Solutions>(shape, parts.count);
  // No more columns can be kept than there are rows.
  const auto columns = [&](size_t part) { return std::min(parts.rows(part), shape.p); };
  out->make_factors(columns, "fit fewer problems at a time");

  // A part that would hold up the others gets every thread. The rest go to threads in batches.
  double total = 0;
  for (size_t part = 0; part < parts.count; ++part) total += parts.work(part);
  // Neighbouring targets are read together, so their batches are longer.
  const double batches_wanted = wanted_batches / (parts.targets ? 4 : 1);
  double batch_work = std::clamp(total / batches_wanted, least_shared_work, most_task_work);
  // A short last batch would leave a thread idle.
  if (total > batch_work) batch_work = total / (2 * std::ceil(total / batch_work / 2));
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

Fits fit_targets(const Matrix& X, const Matrix& y, const Options& options) {
  Workers workers(options);
  Table table(X, &y, options);
  table = table.with_target(y.column(0));
  const Shape shape = fit_shape(table, options);
  if (options.missing == Missing::raise) find_fault(Table(X, nullptr, options), workers);
  table.drop_missing();
  return Fits(fit_parts({table, y.cols(), nullptr, nullptr, &y}, shape, workers));
}

}  // namespace gramfit
