// Repairs weak targets. Where the rss is under 1e-18 of the squares that cancel in it, moments have
// lost its digits, and with one wild row they have lost those of the parameters too. So the target
// is replaced by its residual r on the fit so far, and only r's moments are taken again, which is
// O(rows * columns). The fit of r is the correction. If r is itself mostly explained, that repeats.
//
// Only here can a fit be called exact: when some model leaves each row within its own rounding.
#include "solve/repair.hpp"

#include <span>
#include <utility>

#include "solve/exact_model.hpp"
#include "solve/solver.hpp"
#include "values/double_double.hpp"

namespace gramfit::detail {
namespace {

/// The squares of r are summed in float64, so the rss must be a fair share of them.
constexpr double least_unexplained = 1e-4;

struct Pending {
  Stages stages;
  bool may_be_exact;
  double squares = infinity, before = infinity;  ///< Of r, with any penalty, and a stage earlier.
};

/// Calls `visit` with each moment of a target.
template <class Visit>
void each_moment(MomentsView sums, size_t target, Visit visit) {
  const size_t y = sums.p + target;
  visit(sums.mean(y));
  for (size_t j = 0; j < sums.p; ++j) visit(sums.product(j, y));
  visit(sums.squares(y));
}

/// For each target, the weighted sums of r times each column, then these.
enum Sum : std::uint8_t { of_r, of_squares, of_misses, extra_sums };

std::vector<DoubleDouble> sum_residuals(const Solved& fit, std::span<const Pending> pending,
                                        Workers& workers) {
  const size_t p = fit.shape.p;
  const auto visit = [&](const RowBlock& block, RowTotals& totals) {
    DoubleDouble* sums = totals.pairs.data();
    for (const Pending& one : pending) {
      one.stages.subtract(block);
      const double *r = block.spare(Stages::high), *roots = block.roots();
      double *weighted = block.spare(Stages::columns), *ones = block.spare(Stages::columns + 1);
      for (size_t i = 0, end = round_up(block.rows, cpu().lanes); i < end; ++i) {
        const double product = r[i] * roots[i] * roots[i];
        weighted[i] = roots[i] != 0 ? product : 0;
        ones[i] = 1;
      }
      cpu().add_products(block.column(0), block.remainders(0), p, block.rows, weighted, sums);
      cpu().add_products(ones, nullptr, 1, block.rows, weighted, sums + p + of_r);
      cpu().add_products(r, nullptr, 1, block.rows, weighted, sums + p + of_squares);
      sums[p + of_misses].hi += Stages::misses_any(block) ? 1 : 0;
      sums += p + extra_sums;
    }
  };
  const double work = real(pending.size()) * (pending[0].stages.work_per_row() + 16 * real(p + 8));
  return each_block(fit.rows, workers,
                    {.spare = Stages::columns + 2,
                     .work_per_row = work,
                     .visit = visit,
                     .pairs = pending.size() * (p + extra_sums),
                     .scale = fit.scale})
      .pairs;
}

/// Centres the sums of r, and puts them in the place of its target's moments.
void replace_target(MomentsView moments, size_t target, const DoubleDouble* sums) {
  const size_t p = moments.p, y = p + target;
  const DoubleDouble total = sums[p + of_r], mean = total / moments.weight().value();
  moments.mean(y).set(mean);
  for (size_t j = 0; j < p; ++j)
    moments.product(j, y).set(sums[j] - moments.mean(j).value() * total);
  moments.squares(y).set(sums[p + of_squares] - mean * total);
}

/// With a penalty, the correction d minimises |r - X d|^2 + ridge |b + d|^2, where b is the slopes
/// so far. Returns ridge |b|^2.
double add_penalty(const Solved& fit, const Stages& stages) {
  const size_t y = fit.shape.p + stages.target();
  DoubleDouble penalty;
  for (size_t j = 0; j < fit.shape.p; ++j) {
    const DoubleDouble slope = stages.param(fit.shape.lead() + j), pull = slope * fit.problem.ridge;
    fit.sums.product(j, y).set(fit.sums.product(j, y).value() - pull);
    penalty = penalty + pull * slope;
  }
  fit.sums.squares(y).set(fit.sums.squares(y).value() + penalty);
  return penalty.hi;
}

/// Gives a target of the record its stages plus their correction.
void finish(Stages& stages, bool exact, const Solved& fit, ConstRecordView correction,
            RecordView record) {
  const size_t t = stages.target();
  record.take(t, correction, t);
  if (exact) {
    // No row asks for more of an exact fit, so a part of the correction that is noise stays out.
    stages.add(correction, fit.sums);
    record.rss(t) = 0;
    for (const auto numbers : {record.params(t), record.low_parts(t), record.std_errors(t)}) {
      for (double& number : numbers) number = is_nan(number) ? number : 0;
    }
  }
  stages.add_to(record, t);
}

}  // namespace

std::vector<Stages> repair(const Solved& fit, Workers& workers, Buffer& space, RecordView record) {
  const size_t p = fit.shape.p;
  const bool penalised = fit.problem.ridge > 0;
  const bool saturated = !penalised && fit.sums.rows() <= record.rank();
  std::vector<Pending> pending;
  std::vector<std::pair<Stored<double>, DoubleDouble>> saved;
  for (size_t t = 0; t < fit.shape.k; ++t) {
    if (!record.is_marked(t)) continue;
    pending.push_back(
        {{fit.shape, fit.rows.table.rounding(), t}, !penalised && record.rss(t) == 0});
    pending.back().stages.add(record, fit.sums);
    each_moment(fit.sums, t,
                [&](Stored<double> moment) { saved.emplace_back(moment, moment.value()); });
  }

  kernels::Problem problem = fit.problem;
  problem.mark_weak = false;
  const OwnedRecord correction(fit.shape);
  std::vector<Stages> done;
  for (int stage = 1; !pending.empty(); ++stage) {
    const std::vector<DoubleDouble> totals = sum_residuals(fit, pending, workers);
    const auto sums_of = [&](size_t i) { return &totals[i * (p + extra_sums)]; };
    for (size_t i = 0; i < pending.size(); ++i) {
      Pending& one = pending[i];
      replace_target(fit.sums, one.stages.target(), sums_of(i));
      one.before = std::exchange(one.squares, sums_of(i)[p + of_squares].hi);
      if (penalised) one.squares += add_penalty(fit, one.stages);
      if (fit.correct) (*fit.correct)(one.stages, correction);
    }
    if (!fit.correct) solve(fit.sums, problem, Precision::extended, workers, space, correction);

    std::vector<Pending> unfinished;
    for (size_t i = 0; i < pending.size(); ++i) {
      Pending& one = pending[i];
      const bool exact = one.may_be_exact && sums_of(i)[p + of_misses].hi == 0;
      const bool stalled = one.squares > one.before / 4 || stage == most_stages;
      if (exact || stalled ||
          correction.rss(one.stages.target()) >= least_unexplained * one.squares) {
        std::optional<Stages> model;
        if (one.may_be_exact && !exact && !saturated)
          model = find_exact_model(fit, one.stages, correction, workers);
        finish(one.stages, exact || saturated || model, fit, correction, record);
        done.push_back(std::move(model ? *model : one.stages));
      } else {
        one.stages.add(correction, fit.sums);
        unfinished.push_back(std::move(one));
      }
    }
    pending = std::move(unfinished);
  }
  for (const auto& [moment, value] : saved) moment.set(value);
  return done;
}

}  // namespace gramfit::detail
