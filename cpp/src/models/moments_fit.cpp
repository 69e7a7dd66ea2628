// From a table to moments, and from moments to a fit.
#include <algorithm>

#include "models/moments_data.hpp"
#include "solve/fitter.hpp"

namespace gramfit {

using namespace detail;

namespace {

void solve_into(const Moments::Data& data, bool intercept, Workers& workers, Buffer& space,
                Solution& out) {
  const Shape shape{data.p, data.k, intercept};
  require_params(shape);
  require_present(data.sums());
  out.resize(shape);
  solve(data.sums(), {intercept, data.rounding.data()}, Precision::extended, workers, space,
        out.record(), out.factor());
  out.complete(data.sums());
}

Moments moments_of(const Table& table, const Matrix& y, const Accumulator* accumulator) {
  auto data = std::make_unique<Moments::Data>(table.p(), table.k());
  data->names = table.names(0, table.p());
  data->target_names = table.names(table.p(), table.k());
  data->y_is_vector = y.is_vector();
  if (accumulator) data->assign(accumulator->sums());
  if (accumulator) data->note_rounding(table.rounding(), accumulator->sums());
  return Moments(std::move(data));
}

}  // namespace

Fit Moments::fit(const Options& options) const {
  refuse_weights(options, "a fit from moments");
  auto solution = std::make_shared<Solution>();
  Workers workers(options);
  Buffer space;
  solve_into(data(), options.intercept, workers, space, *solution);
  return Fit(std::move(solution));
}

void Moments::fit_into(Fit& result, bool intercept) const {
  std::shared_ptr<Solution> solution = result.solution_;
  if (solution.use_count() != 2 || solution->covariance != Covariance::classical ||
      solution->p != columns() || solution->k != targets()) {
    solution = std::make_shared<Solution>();
  }
  Workers alone;
  solve_into(data(), intercept, alone, solution->workspace, *solution);
  result.solution_ = std::move(solution);
}

Moments moments(const Matrix& X, const Matrix& y, const Options& options) {
  const Table table(X, &y, options);
  if (table.rows() == 0) return moments_of(table, y, nullptr);
  Accumulator accumulator(table.p(), table.k());
  Workers workers(options);
  accumulator.extended(table, workers);
  return moments_of(table, y, &accumulator);
}

std::pair<Fit, Moments> fit_with_moments(const Matrix& X, const Matrix& y, const Options& options) {
  const Table table(X, &y, options);
  Fitter fitter(fit_shape(table, options), {options.intercept, table.rounding()}, Purpose::moments);
  Workers workers(options);
  Fit result(fitter.fit(table, workers));
  return {std::move(result), moments_of(table, y, &fitter.accumulator())};
}

}  // namespace gramfit
