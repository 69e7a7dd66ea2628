#include "models/reweighting.hpp"

#include <algorithm>
#include <cmath>

#include "passes/row_pass.hpp"
#include "solve/basis.hpp"
#include "solve/same_rows.hpp"

namespace gramfit {

using namespace detail;

namespace {

const RobustModel& noise_of(const Solution& s) { return std::get<RobustModel>(s.model); }

/// The lower median of those that are not NaN; NaN if there are none.
double median(std::vector<double> values) {
  std::erase_if(values, is_nan);
  if (values.empty()) return not_a_number;
  const auto middle = values.begin() + static_cast<std::ptrdiff_t>((values.size() - 1) / 2);
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace

RowValues detail::row_values(const Solution& solution, const Table& table, Workers& workers) {
  RowValues out;
  grow(workers, {&out.response, &out.residuals, &out.weights, &out.counts}, table.rows());
  const auto visit = [&](const RowBlock& block, RowTotals& totals) {
    double* residuals = block.spare(0);
    block.residuals(solution.record(), 0, residuals);
    totals.sums[0] += cpu().sum_squares(residuals, block.roots(), block.rows);
    const auto keep = [&, roots = block.roots()](std::vector<double>& values, auto value) {
      double* to = &values[block.first];
      for (size_t i = 0; i < block.rows; ++i) {
        const double found = value(i);
        to[i] = roots[i] != 0 ? found : 0;
      }
    };
    keep(out.response, [y = block.column(table.p())](size_t i) { return y[i]; });
    keep(out.residuals, [&](size_t i) { return residuals[i]; });
    keep(out.weights, [&](size_t i) { return block.weight(i); });
    keep(out.counts, [&](size_t i) { return block.count(i); });
  };
  const RowTotals totals = each_block(
      table, workers, {1, work::compensated_term * real(table.p()) + 2 * work::scalar_step, visit});
  check_same_rows(solution, 0, totals.tally, totals.sums[0]);
  return out;
}

void detail::write_residuals(const Solution& solution, const Table& table, const double* present,
                             double* out, Workers& workers) {
  const auto visit = [&](const RowBlock& block, RowTotals&) {
    double* residuals = block.spare(0);
    for (size_t t = 0; t < solution.k; ++t) {
      kernels::Linear model = linear(solution.record(), t);
      model.floor = 0;
      block.combine(model, t, residuals);
      double* column = out + t * table.rows();
      for (size_t i = 0, row = block.first; i < block.rows; ++i, ++row) {
        const double residual = residuals[i];
        column[row] = present[row] != 0 ? residual : 0;
      }
    }
  };
  each_block(table, workers,
             {1, real(solution.k) * (work::scalar_step + work::compensated_term * real(solution.p)),
              visit});
}

Reweighting::Reweighting(const Matrix& X, const Column& y, const Options& options)
    : table_(X, y, options),
      workers_(options),
      solution_(std::make_shared<Solution>(fit(X, y, options).solution())),
      values_(row_values(*solution_, table_, workers_)) {
  for (size_t j = 0; j < solution_->p; ++j) {
    if (!solution_->aliased(j + solution_->lead())) kept_.push_back(table_.column(j));
  }
  // Extreme weights must not cost a column its place, so aliasing is judged as leniently as may be.
  rounding_.assign(kept_.size(), rounding_f64);
  fitter_ = std::make_unique<Fitter>(
      Shape{kept_.size(), 1, options.intercept},
      kernels::Problem{
          .intercept = options.intercept, .rounding = rounding_.data(), .centred_rule = true});
}

double Reweighting::spread() {
  // Each stretch gives its share of a sample.
  constexpr size_t sample_rows = 1 << 14, least_share = 16;
  const size_t share = std::max(least_share, sample_rows / divide_up(rows(), stretch_rows));
  const auto typical = [&](auto value) {
    return median(map_stretches(workers_, rows(), [&](size_t begin, size_t end) {
      std::vector<double> part;
      for (size_t i = begin; i < end && part.size() < share; ++i) {
        if (values_.counts[i] != 0 && !is_nan(value(i))) part.push_back(value(i));
      }
      return median(std::move(part));
    }));
  };
  const std::vector<double>& y = values_.response;
  const double centre = solution_->intercept ? typical([&](size_t i) { return y[i]; }) : 0;
  const double distance = typical([&](size_t i) {
    return y[i] == centre ? not_a_number : std::abs(y[i] - centre) * std::sqrt(values_.weights[i]);
  });
  return is_nan(distance) ? infinity : distance;
}

double Reweighting::regress(const std::vector<double>& target, const std::vector<double>& weights,
                            std::vector<double>& left) {
  const Matrix X(kept_, rows());
  step_ = fitter_->fit(Table(X, Column(target), {.counts = weights}), workers_);
  if (!left.empty())
    write_residuals(*step_, Table(X, Column(target), {}), weights.data(), left.data(), workers_);
  const bool centred = step_->record().constant() > 0;
  return step_->record().explained(0) +
         (centred ? step_->weight() * square(step_->mean(step_->p).hi) : 0);
}

void Reweighting::advance(double share) {
  for (size_t j = 0, i = 0; j < solution_->params(); ++j) {
    if (solution_->aliased(j)) continue;
    // In two terms, or an intercept far from the data would drown the step.
    const Stored<double> param = solution_->record().param(0, j);
    param.set(param.value() + step_->record().param(0, i++).value() * share);
  }
}

void Reweighting::refresh() {
  write_residuals(*solution_, table_, values_.counts.data(), values_.residuals.data(), workers_);
}

void Reweighting::restart(const Solution& from) {
  solution_->record().take(0, from.record(), 0);
  refresh();
}

void Reweighting::restart_at_zero() {
  for (size_t j = 0; j < solution_->params(); ++j) solution_->record().param(0, j).set({});
  values_.residuals = values_.response;
}

void Reweighting::add_centred(const Solution& step) {
  const RecordView record = solution_->record();
  for (size_t j = 0; j < solution_->params(); ++j) {
    const DoubleDouble change = step.record().param(0, j).value();
    record.param(0, j).set(record.param(0, j).value() + change);
    if (solution_->intercept && j > 0)
      record.param(0, 0).set(record.param(0, 0).value() - change * solution_->mean(j - 1));
  }
  refresh();
}

RobustFit Reweighting::finish(const RobustModel& noise, double variance) {
  solution_->model = noise;
  set_variance(*solution_, 0, is_nan(solution_->variance(0)) ? not_a_number : variance,
               Basis(*solution_).unit_errors());
  return RobustFit(solution_);
}

double RobustFit::scale() const { return noise_of(solution()).scale; }
double RobustFit::df() const { return noise_of(solution()).df; }
double RobustFit::log_likelihood() const { return noise_of(solution()).log_likelihood; }

double RobustFit::aic() const {
  return 2 * (real(rank()) + noise_of(solution()).noise_params) - 2 * log_likelihood();
}

double RobustFit::bic() const {
  return std::log(nobs()) * (real(rank()) + noise_of(solution()).noise_params) -
         2 * log_likelihood();
}

}  // namespace gramfit
