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
#include "solve/residual_sums.hpp"
#include "solve/solver.hpp"
#include "solve/weak_columns.hpp"
#include "values/double_double.hpp"

namespace gramfit::detail {
namespace {

/// The squares of r are summed in float64, so the rss must be a fair share of them.
constexpr double least_unexplained = 1e-4;

/// A stage that does not divide the squares by this much has only rounding left to fit.
constexpr double least_gain = 4;
/// In a plain solution, a term under this share of the others may be all error.
constexpr double least_plain_share = 1e-11;

struct Pending {
  Stages stages;
  double exact_below;  ///< The fit may be exact if its rss is no more than this.
  double squares = infinity, before = infinity;  ///< Of r, with any penalty, and a stage earlier.
  bool trusted = true;  ///< The error of the last correction is within the promise.
};

/// Calls `visit` with each moment of a target.
template <class Visit>
void each_moment(MomentsView sums, size_t target, Visit visit) {
  const size_t y = sums.p + target;
  visit(sums.mean(y));
  for (size_t j = 0; j < sums.p; ++j) visit(sums.product(j, y));
  visit(sums.squares(y));
}

ResidualSums sum_residuals(const Solved& fit, std::span<const Pending> pending, Workers& workers) {
  const auto write = [&](const RowBlock& block, size_t i, bool& flag) {
    if (flag) return pending[i].stages.write_residuals(block);
    pending[i].stages.subtract(block);
    flag = Stages::misses_any(block);
  };
  return {fit.rows, fit.scale, fit.shape.p, pending.size(), pending[0].stages.work_per_row(),
          write,    workers};
}

/// Puts the moments of residual i in the place of its target's.
void replace_target(MomentsView moments, size_t target, const ResidualSums& sums, size_t i) {
  const size_t y = moments.p + target;
  for (size_t j = 0; j < moments.p; ++j) moments.product(j, y).set(sums.product(i, j, moments));
  moments.mean(y).set(sums.mean(i, moments));
  moments.squares(y).set(sums.squares(i, moments));
}

/// The most that the rss of an exact fit can be. It is the solver's rule, which plain moments are
/// too coarse to apply.
double exact_below(const Solved& fit, ConstRecordView record, size_t target) {
  const auto size = [&](size_t j) {
    return std::sqrt(std::max(fit.sums.squared_norm(j, fit.shape.intercept), 0.0));
  };
  double spread = size(fit.shape.p + target),
         level = std::abs(fit.sums.mean(fit.shape.p + target).hi);
  for (size_t j = 0; j < fit.shape.p; ++j) {
    const double slope = record.slopes(target)[j];
    if (is_nan(slope)) continue;
    spread += std::abs(slope) * size(j);
    level += std::abs(slope * fit.sums.mean(j).hi);
  }
  return square(exact_residual(spread, level * std::sqrt(fit.sums.weight().hi)));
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
  const bool penalised = fit.problem.ridge > 0;
  const bool saturated = !penalised && fit.sums.rows() <= record.rank();
  const double least_share = fit.plain ? least_plain_share : least_margin;
  std::vector<Pending> pending;
  std::vector<std::pair<Stored<double>, DoubleDouble>> saved;
  for (size_t t = 0; t < fit.shape.k; ++t) {
    if (!record.is_marked(t)) continue;
    const double limit = penalised            ? -1
                         : fit.plain          ? exact_below(fit, record, t)
                         : record.rss(t) == 0 ? infinity
                                              : -1;
    pending.push_back({{fit.shape, fit.rows.table.rounding(), t}, limit});
    pending.back().stages.add(record, fit.sums, least_share);
    each_moment(fit.sums, t,
                [&](Stored<double> moment) { saved.emplace_back(moment, moment.value()); });
  }

  kernels::Problem problem = fit.problem;
  problem.mark_weak = false;
  const OwnedRecord correction(fit.shape);
  std::vector<Stages> done;
  for (int stage = 1; !pending.empty(); ++stage) {
    const ResidualSums sums = sum_residuals(fit, pending, workers);
    for (size_t i = 0; i < pending.size(); ++i) {
      Pending& one = pending[i];
      replace_target(fit.sums, one.stages.target(), sums, i);
      one.before = std::exchange(one.squares, sums.raw_squares(i));
      if (penalised) one.squares += add_penalty(fit, one.stages);
      if (fit.correct) (*fit.correct)(one.stages, correction);
      if (fit.plain) one.trusted = fit.plain->solve(fit.sums, one.stages.target(), correction);
    }
    if (!fit.correct && !fit.plain)
      solve(fit.sums, problem, Precision::extended, workers, space, correction);

    std::vector<Pending> unfinished;
    for (size_t i = 0; i < pending.size(); ++i) {
      Pending& one = pending[i];
      const double rss = correction.rss(one.stages.target());
      const bool may_be_exact = rss <= one.exact_below, exact = may_be_exact && !sums.flagged(i);
      const bool stalled = one.squares > one.before / least_gain || stage == most_stages;
      if (exact || stalled || (one.trusted && rss >= least_unexplained * one.squares)) {
        std::optional<Stages> model;
        if (may_be_exact && !exact && !saturated)
          model = find_exact_model(fit, one.stages, correction, workers);
        finish(one.stages, exact || saturated || model, fit, correction, record);
        done.push_back(std::move(model ? *model : one.stages));
      } else {
        one.stages.add(correction, fit.sums, least_share);
        unfinished.push_back(std::move(one));
      }
    }
    pending = std::move(unfinished);
  }
  for (const auto& [moment, value] : saved) moment.set(value);
  return done;
}

}  // namespace gramfit::detail
