// Predictions from coefficients, the slopes of least norm, and singular values.
#include "gramfit/coefficients.hpp"

#include <algorithm>
#include <numeric>

#include "models/dual.hpp"
#include "models/eliminated.hpp"
#include "models/excerpt.hpp"
#include "models/precise_params.hpp"
#include "models/ridge.hpp"
#include "models/spectrum.hpp"
#include "support/message.hpp"

namespace gramfit {

using namespace detail;

namespace {

/// The share of a target's squares by which shorter slopes may fit worse: the accuracy promise.
constexpr double most_lost = 1e-10;

/// A fit on a basis, whose results are each held against themselves and not against its noise.
Fit projection_on(const Matrix& basis, const Matrix& slopes, const Options& options) {
  auto solution =
      std::make_shared<Solution>(moments(basis, slopes, options).fit(options).solution());
  for (size_t t = 0; t < solution->k; ++t) solution->record().rss(t) = 0;
  return Fit(std::move(solution));
}

/// Each aliased column gives a combination of the columns that vanishes, and adding those to the
/// slopes changes no fitted value. The shortest slopes have no part along any. That projection is
/// itself a regression, with a row for each column of X: the slopes' residuals on the combinations
/// or, if that has fewer columns, their fitted values on a basis of what is orthogonal to them.
class Shortening {
 public:
  Shortening(const Estimate& estimate, const Moments& sums, const Options& options)
      : s_(estimate.solution()),
        sums_(sums.data().sums()),
        options_{.intercept = false, .threads = options.threads, .poll = options.poll} {
    for (size_t j = 0; j < s_.p; ++j) (s_.aliased(s_.lead() + j) ? aliased_ : kept_).push_back(j);
    if (aliased_.empty() || kept_.empty()) return;
    for (size_t t = 0; t < s_.k; ++t)
      slopes_.insert(slopes_.end(), estimate.coef(t).begin(), estimate.coef(t).end());
    shortest_.resize(slopes_.size());
    if (kept_.size() >= aliased_.size() || !project_onto_rows()) project_off_combinations();
    std::vector<size_t> all(s_.p);
    std::iota(all.begin(), all.end(), size_t{0});
    products_.emplace(products_of(sums.data(), all, s_.intercept));
  }

  /// The low parts take up the projection's rounding, so that the fitted values stay as they were.
  std::vector<DoubleDouble> params(size_t target) const {
    std::vector<DoubleDouble> params = precise_params(s_.record(), target);
    if (!products_) return params;
    const auto shortest = [&](size_t j) { return shortest_[j * s_.k + target]; };
    std::vector<DoubleDouble> change(s_.p);
    for (const size_t j : aliased_) {
      for (size_t i = 0; i <= j; ++i)
        change[i] = change[i] + exact_product(share(i, j), shortest(j));
    }
    Workers(options_).poll();
    // Beside columns that are all but dependent, a combination vanishes only in relation to its
    // huge terms, and moving along it would spoil the fit.
    std::vector<double> rounded(s_.p);
    std::ranges::transform(change, rounded.begin(), &DoubleDouble::hi);
    if (combined_squares(*products_, rounded) >
        most_lost * sums_.squared_norm(s_.p + target, s_.intercept))
      return params;
    double in_low_parts = 0;
    for (size_t j = 0; j < s_.p; ++j) {
      if (s_.intercept) params[0] = params[0] - change[j] * s_.mean(j);
      params[1 + j] = {shortest(j), (params[1 + j] + change[j] - DoubleDouble{shortest(j)}).hi};
      in_low_parts += square(params[1 + j].lo) * sums_.squared_norm(j, s_.intercept);
    }
    // More than rounding belongs in the slopes themselves, which may be used alone.
    if (in_low_parts > square(least_margin) * sums_.squared_norm(s_.p + target, s_.intercept)) {
      for (DoubleDouble& param : params) param = exact_sum(param.hi, param.lo);
    }
    return params;
  }

 private:
  /// Of column i in the combination that aliased column j gives.
  double share(size_t i, size_t j) const { return i <= j ? s_.factor().column(j)[i] : 0; }

  Matrix slopes() const { return col_major(slopes_.data(), s_.p, s_.k); }

  /// Fails if rounding makes the basis itself dependent, since the fit would then change.
  bool project_onto_rows() {
    const size_t width = kept_.size();
    std::vector<double> values(s_.p * width);
    for (size_t c = 0; c < width; ++c) values[kept_[c] * width + c] = 1;
    for (const size_t j : aliased_) {
      for (size_t c = 0; c < width; ++c) values[j * width + c] = -share(kept_[c], j);
    }
    const Matrix basis = row_major(values.data(), s_.p, width);
    const Fit projection = projection_on(basis, slopes(), options_);
    projection.predict(basis, shortest_, options_);
    return projection.rank() == width;
  }

  void project_off_combinations() {
    std::vector<double> values;
    values.reserve(s_.p * aliased_.size());
    for (const size_t j : aliased_) {
      for (size_t i = 0; i < s_.p; ++i) values.push_back(share(i, j));
    }
    const Matrix basis = col_major(values.data(), s_.p, aliased_.size());
    projection_on(basis, slopes(), options_).residuals(basis, slopes(), shortest_, options_);
  }

  const Solution& s_;
  ConstMomentsView sums_;
  Options options_;
  std::optional<Moments::Data> products_;
  std::vector<size_t> kept_, aliased_;
  std::vector<double> slopes_, shortest_;
};

}  // namespace

Coefficients centring(const Moments& moments) {
  Coefficients result{moments.columns(), {}, {}};
  for (size_t j = 0; j < result.columns; ++j) {
    std::vector<DoubleDouble> params(1 + result.columns);
    params[0] = -moments.data().sums().mean(j).value();
    params[1 + j] = {1};
    append(result, params);
  }
  return result;
}

Coefficients least_norm(const Estimate& estimate, const Moments& moments, const Options& options) {
  refuse_weights(options, "the slopes of least norm");
  if (estimate.columns() != moments.columns() || estimate.targets() != moments.targets())
    fail("the estimate was not made from these moments: their columns or targets differ");
  const Shortening shortening(estimate, moments, options);
  Coefficients result{estimate.columns(), {}, {}};
  for (size_t t = 0; t < estimate.targets(); ++t) append(result, shortening.params(t));
  return result;
}

std::optional<size_t> shortest_fit(const Matrix& X, const Matrix& y, std::span<const double> alphas,
                                   std::span<double> params, std::span<double> low,
                                   const Options& options) {
  const size_t k = y.cols(), step = 1 + X.cols();
  require_size("alphas", alphas.size(), k);
  require_size("params", params.size(), k * step);
  require_size("low", low.size(), k * step);
  for (const double alpha : alphas) check_alpha(alpha);
  const Table table(X, &y, options, Width::any);
  Workers workers(options);
  if (const auto eliminated = Eliminated::of(table, options.intercept, workers)) {
    size_t rank = 0;
    for (size_t t = 0; t < k; ++t) {
      if (t == 0 || alphas[t] != alphas[t - 1]) rank = eliminated->solve(alphas[t]);
      for (size_t at = t * step; const DoubleDouble param : eliminated->params(t)) {
        params[at] = param.hi;
        low[at++] = param.lo;
      }
    }
    return rank;
  }
  if (!Dual::suits(X.rows(), X.cols())) return std::nullopt;
  Dual dual(table, options.intercept, workers);
  for (size_t first = 0, end = 0; first < k; first = end) {
    while (end < k && alphas[end] == alphas[first]) ++end;
    const bool clear = (alphas[first] > 0 && dual.solve(alphas[first])) || dual.solve_shortest();
    const std::vector<DoubleDouble> intercepts =
        dual.write_slopes(first, end - first, &params[first * step + 1], step);
    if (table.p() <= max_columns && !(clear && dual.keeps_promise())) return std::nullopt;
    for (size_t t = first; t < end; ++t) {
      params[t * step] = intercepts[t - first].hi;
      low[t * step] = intercepts[t - first].lo;
    }
  }
  return static_cast<size_t>(dual.inner().record().rank());
}

std::vector<double> singular_values(const Matrix& X, const Options& options) {
  const double zero = 0;
  const Matrix y = Column(&zero, X.rows(), 0);
  if (!Dual::suits(X.rows(), X.cols()))
    return singular_values(moments(X, y, options), Workers(options).options(options.intercept));
  const Table table(X, &y, options, Width::any);
  Workers workers(options);
  Dual dual(table, options.intercept, workers);
  std::vector<double> values = dual.spectrum({}).matrix().singular_values(workers);
  values.resize(static_cast<size_t>(dual.rows().tally.rows));
  return values;
}

std::vector<double> singular_values(const Moments& moments, const Options& options) {
  refuse_weights(options, "a fit from moments");
  Workers workers(options);
  std::vector<double> values =
      Spectrum(moments, options.intercept, {}, workers).matrix().singular_values(workers);
  values.resize(std::min(moments.rows(), moments.columns()));
  return values;
}

}  // namespace gramfit
