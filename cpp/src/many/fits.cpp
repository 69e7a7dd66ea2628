#include "gramfit/fits.hpp"

#include <algorithm>
#include <utility>

#include "gramfit/coefficients.hpp"
#include "passes/row_pass.hpp"
#include "solve/basis.hpp"
#include "solve/statistics.hpp"
#include "support/memory.hpp"
#include "support/message.hpp"
#include "values/solutions.hpp"

namespace gramfit {

using namespace detail;

namespace {

ConstRecordView checked_record(const Solutions& all, size_t fit, size_t target) {
  if (fit >= all.count) fail("there is no fit ", fit, "; there are ", all.count);
  all.check_target(target);
  return all.record(fit);
}

}  // namespace

Fits::Fits(std::shared_ptr<const Solutions> solutions) : solutions_(std::move(solutions)) {}

size_t Fits::size() const { return solutions_->count; }
size_t Fits::columns() const { return solutions_->p; }
size_t Fits::targets() const { return solutions_->k; }
bool Fits::has_intercept() const { return solutions_->intercept; }
std::span<const std::int64_t> Fits::keys() const { return solutions_->keys; }
size_t Fits::dropped() const { return solutions_->dropped; }

std::span<const double> Fits::params(size_t fit, size_t target) const {
  const Solutions& all = *solutions_;
  return checked_record(all, fit, target).params(target);
}

std::span<const double> Fits::std_errors(size_t fit, size_t target) const {
  const Solutions& all = *solutions_;
  return checked_record(all, fit, target).std_errors(target);
}

std::vector<double> Fits::cov(size_t fit, size_t target) const {
  const Solutions& all = *solutions_;
  if (!all.has_factors()) fail("the covariances of windows are kept only on request; set keep_cov");
  const double variance = checked_record(all, fit, target).residual_variance(target);
  std::vector<double> space;
  Workers alone;
  return Basis(all, all.whole_factor(fit, space))
      .covariance(variance, {}, std_errors(fit, target).data(), alone);
}

std::vector<double> Fits::covariances(const Options& options) const {
  const size_t k = targets(), each = cov(0).size();
  require_memory(real(size()) * real(each * k), "the covariances", "use std_errors, or fewer fits");
  std::vector<double> out(size() * each * k);
  const auto stretch = 1 + static_cast<size_t>(least_shared_work / work::function / real(each * k));
  Workers(options).run(divide_up(size(), stretch), [&](size_t task, size_t) {
    for (size_t fit = task * stretch; fit < std::min((task + 1) * stretch, size()); ++fit) {
      for (size_t t = 0; t < k; ++t) {
        const std::vector<double> one = cov(fit, t);
        for (size_t i = 0; i < each; ++i) out[(fit * each + i) * k + t] = one[i];
      }
    }
  });
  return out;
}

void Fits::predict_all(const Matrix& X, std::span<double> out, const Options& options) const {
  const Solutions& all = *solutions_;
  const size_t count = all.count * all.k, width = 1 + all.p;
  Coefficients models{all.p, std::vector<double>(count * width),
                      std::vector<double>(count * width)};
  std::vector<size_t> unmade;
  for (size_t m = 0; m < count; ++m) {
    const ConstRecordView record = all.record(m / all.k);
    if (is_nan(record.rss(m % all.k))) unmade.push_back(m);
    for (size_t j = 0, at = (m + 1) * width - all.params(); j < all.params(); ++j, ++at) {
      const DoubleDouble param = record.param(m % all.k, j).value();
      if (!is_nan(param.hi)) Stored<double>{models.params[at], models.low[at]}.set(param);
    }
  }
  Options any_row = options;
  any_row.missing = Missing::drop;
  gramfit::predict(X, models, out, any_row);
  for (size_t at = 0; at < out.size(); at += count) {
    for (const size_t m : unmade) out[at + m] = not_a_number;
  }
}

Fit Fits::at(size_t fit) const {
  const ConstRecordView record = checked_record(*solutions_, fit, 0);
  if (is_nan(record.rss(0)))
    fail("fit ", fit, " was not made: it has too few rows, or its window has not yet elapsed");
  return Fit(solutions_->alone(fit));
}

void Fits::statistic(Statistic which, std::span<double> out, size_t target,
                     const Options& options) const {
  const Solutions& all = *solutions_;
  all.check_target(target);
  require_size("the output", out.size(), all.count);
  constexpr size_t stretch = 1 << 14;
  Workers(options).run(divide_up(all.count, stretch), [&](size_t task, size_t) {
    for (size_t fit = task * stretch; fit < std::min((task + 1) * stretch, all.count); ++fit) {
      out[fit] = detail::statistic(all.record(fit), which, target);
    }
  });
}

std::vector<double> Fits::statistic(Statistic which, size_t target) const {
  std::vector<double> out(size());
  statistic(which, out, target);
  return out;
}

void Fits::predict(const Matrix& X, std::span<const std::int64_t> fits, std::span<double> out,
                   const Options& options) const {
  const Solutions& all = *solutions_;
  const Table table = output_table(all, X, nullptr, out, options);
  require_size("the list of fits", fits.size(), table.rows());
  const std::vector<double> nothing(2 * all.params());
  const auto visit = [&](const RowBlock& block, RowTotals& totals) {
    double* values = block.spare(0);
    const auto params = reinterpret_cast<const double**>(block.spare(1));
    for (size_t t = 0; t < all.k; ++t) {
      for (size_t i = 0; i < block.rows; ++i) {
        const std::int64_t fit = fits[block.first + i];
        params[i] = nothing.data();
        if (fit < 0) continue;
        const ConstRecordView record = checked_record(all, static_cast<size_t>(fit), t);
        if (!is_nan(record.rss(t))) params[i] = record.params_and_low_parts(t).data();
      }
      cpu().combine_each(block.column(0), block.remainders(0), all.p, block.rows, all.intercept,
                         params, values);
      block.write(values, t, 1, all.k, out, totals);
      for (size_t i = 0; i < block.rows; ++i) {
        if (params[i] == nothing.data()) out[(block.first + i) * all.k + t] = not_a_number;
      }
    }
  };
  Workers workers(options);
  each_block(table, workers, {2, work::function * real(all.params() * all.k), visit});
}

}  // namespace gramfit
