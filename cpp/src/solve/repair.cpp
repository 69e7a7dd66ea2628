// Repairs weak targets. Where the rss is under 1e-18 of the squares that cancel in it, moments have
// lost its digits, and with one wild row they have lost those of the parameters too. So the target
// is replaced by its residual r on the fit so far, and only r's moments are taken again, which is
// O(rows * columns). The fit of r is the correction. If r is itself mostly explained, that repeats.
//
// Only here can a fit be called exact: when some model leaves each row within its own rounding.
#include "solve/repair.hpp"

#include <span>
#include <utility>

#include "kernels/double_double.hpp"
#include "solve/exact_model.hpp"
#include "solve/solver.hpp"

namespace gramfit::detail {
namespace {

/// The squares of r are summed in float64, so the rss must be a fair share of them.
constexpr double least_unexplained = 1e-4;

struct Pending {
  Stages stages;
  bool may_be_exact;
  double squares = infinity, before = infinity;  ///< Of r, with any penalty, and a stage earlier.
};

/// Calls `visit(position)` for each moment of a target.
template <class Visit>
void each_moment(State sums, size_t target, Visit visit) {
  visit(State::mean + sums.p + target);
  for (size_t j = 0; j <= sums.p; ++j) visit(sums.cross(j) + sums.p + target);
}

/// For each target, the weighted sums of r times each column, then these.
enum Sum : std::uint8_t { of_r, of_squares, of_misses, extra_sums };

std::vector<double> sum_residuals(const Solved& fit, std::span<const Pending> pending,
                                  Workers& workers) {
  const size_t p = fit.shape.p;
  const auto visit = [&](const RowBlock& block, RowTotals& totals) {
    double* sums = totals.pairs.data();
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
      cpu().add_products(ones, nullptr, 1, block.rows, weighted, sums + 2 * (p + of_r));
      cpu().add_products(r, nullptr, 1, block.rows, weighted, sums + 2 * (p + of_squares));
      sums[2 * (p + of_misses)] += Stages::misses_any(block) ? 1 : 0;
      sums += 2 * (p + extra_sums);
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
void replace_target(State state, size_t target, kernels::Array<const double> sums) {
  const kernels::Array<double> moments = kernels::elements(state);
  const size_t p = state.p;
  const DoubleDouble total = sums[2 * (p + of_r)], mean = total / moments[State::weight];
  moments.set(State::mean + p + target, mean);
  for (size_t j = 0; j < p; ++j)
    moments.set(state.cross(j) + p + target, sums[2 * j] - moments[State::mean + j] * total);
  moments.set(state.diagonal(p + target), sums[2 * (p + of_squares)] - mean * total);
}

/// With a penalty, the correction d minimises |r - X d|^2 + ridge |b + d|^2, where b is the slopes
/// so far. Returns ridge |b|^2.
double add_penalty(const Solved& fit, const Stages& stages) {
  const size_t p = fit.shape.p, params = fit.shape.params(), t = stages.target();
  std::vector<double> values(2 * params);
  stages.add_to(values.data(), values.data() + params);
  const kernels::Array<double> slopes{values.data() + fit.shape.lead(), params};
  const kernels::Array<double> moments = kernels::elements(fit.sums);
  DoubleDouble penalty;
  for (size_t j = 0; j < p; ++j) {
    const DoubleDouble pull = slopes[j] * fit.problem.ridge;
    moments.set(fit.sums.cross(j) + p + t, moments[fit.sums.cross(j) + p + t] - pull);
    penalty = penalty + pull * slopes[j];
  }
  moments.set(fit.sums.diagonal(p + t), moments[fit.sums.diagonal(p + t)] + penalty);
  return penalty.hi;
}

/// Gives a target of the record its stages plus their correction.
void finish(Stages& stages, bool exact, const Solved& fit, const double* correction,
            double* record) {
  const Record at = fit.shape.record();
  const size_t t = stages.target();
  // No row asks for more of an exact fit, so a part of the correction that is noise stays out.
  if (exact) stages.add(correction, fit.sums);
  record[at.rss(t)] = exact ? 0 : correction[at.rss(t)];
  for (size_t i = at.values(t); i < at.errors(t) + at.params; ++i)
    record[i] = exact && !is_nan(correction[i]) ? 0 : correction[i];
  stages.add_to(record + at.values(t), record + at.low(t));
}

}  // namespace

std::vector<Stages> repair(const Solved& fit, Workers& workers, Buffer& space, double* record) {
  const Record at = fit.shape.record();
  const size_t p = fit.shape.p;
  const kernels::Array<double> moments = kernels::elements(fit.sums);
  const bool penalised = fit.problem.ridge > 0;
  const bool saturated = !penalised && fit.sums.data[State::rows] <= record[Record::rank];
  std::vector<Pending> pending;
  std::vector<std::pair<size_t, DoubleDouble>> saved;
  for (size_t t = 0; t < fit.shape.k; ++t) {
    if (!is_marked(record, at, t)) continue;
    pending.push_back(
        {{fit.shape, fit.rows.table.rounding(), t}, !penalised && record[at.rss(t)] == 0});
    pending.back().stages.add(record, fit.sums);
    each_moment(fit.sums, t, [&](size_t i) { saved.emplace_back(i, moments[i]); });
  }

  kernels::Problem problem = fit.problem;
  problem.mark_weak = false;
  std::vector<double> correction(at.size());
  std::vector<Stages> done;
  for (int stage = 1; !pending.empty(); ++stage) {
    const std::vector<double> totals = sum_residuals(fit, pending, workers);
    const auto sums_of = [&](size_t i) {
      return kernels::Array<const double>{&totals[2 * i * (p + extra_sums)], 1};
    };
    for (size_t i = 0; i < pending.size(); ++i) {
      Pending& one = pending[i];
      replace_target(fit.sums, one.stages.target(), sums_of(i));
      one.before = std::exchange(one.squares, sums_of(i)[2 * (p + of_squares)].hi);
      if (penalised) one.squares += add_penalty(fit, one.stages);
      if (fit.correct) (*fit.correct)(one.stages, correction.data());
    }
    if (!fit.correct)
      solve(fit.sums, problem, Precision::extended, workers, space, correction.data(), nullptr);

    std::vector<Pending> unfinished;
    for (size_t i = 0; i < pending.size(); ++i) {
      Pending& one = pending[i];
      const bool exact = one.may_be_exact && sums_of(i)[2 * (p + of_misses)].hi == 0;
      const bool stalled = one.squares > one.before / 4 || stage == most_stages;
      if (exact || stalled ||
          correction[at.rss(one.stages.target())] >= least_unexplained * one.squares) {
        std::optional<Stages> model;
        if (one.may_be_exact && !exact && !saturated)
          model = find_exact_model(fit, one.stages, correction.data(), workers);
        finish(one.stages, exact || saturated || model, fit, correction.data(), record);
        done.push_back(std::move(model ? *model : one.stages));
      } else {
        one.stages.add(correction.data(), fit.sums);
        unfinished.push_back(std::move(one));
      }
    }
    pending = std::move(unfinished);
  }
  for (const auto& [i, value] : saved) moments.set(i, value);
  return done;
}

}  // namespace gramfit::detail
