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
  for (auto* values : {&out.response, &out.residuals, &out.weights, &out.counts})
    grow(workers, *values, table.rows());
  const auto visit = [&](const RowBlock& block, RowTotals& totals) {
    double* residuals = block.spare(0);
    block.residuals(solution.record(), 0, residuals);
    totals.sums[0] += cpu().sum_squares(residuals, block.roots(), block.rows);
    for (size_t i = 0, row = block.first; i < block.rows; ++i, ++row) {
      if (block.roots()[i] == 0) continue;
      out.response[row] = block.column(table.p())[i];
      out.residuals[row] = residuals[i];
      out.weights[row] = block.weight(i);
      out.counts[row] = block.count(i);
    }
  };
  const RowTotals totals = each_block(table, workers, {1, 50, visit});
  check_same_rows(solution, 0, totals.tally, totals.sums[0]);
  return out;
}

void detail::write_residuals(const Solution& solution, const Table& table, const double* present,
                             double* out, Workers& workers) {
  const auto visit = [&](const RowBlock& block, RowTotals&) {
    double* residuals = block.spare(0);
    for (size_t t = 0; t < solution.k; ++t) {
      block.residuals(solution.record(), t, residuals);
      double* column = out + t * table.rows();
      for (size_t i = 0, row = block.first; i < block.rows; ++i, ++row) {
        const double residual = residuals[i];
        column[row] = present[row] != 0 ? residual : 0;
      }
    }
  };
  each_block(table, workers, {1, real(solution.k) * (20 + 4 * real(solution.p)), visit});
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
  const auto typical = [&](auto value) {
    return median(map_stretches(workers_, rows(), [&](size_t begin, size_t end) {
      std::vector<double> part(end - begin);
      for (size_t i = begin; i < end; ++i)
        part[i - begin] = values_.counts[i] != 0 ? value(i) : not_a_number;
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

RobustFit Reweighting::finish(const RobustModel& noise, double variance) {
  solution_->model = noise;
  set_variance(*solution_, 0, is_nan(solution_->variance(0)) ? not_a_number : variance);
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
