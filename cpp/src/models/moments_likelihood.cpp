// The likelihood and its derivatives from moments. With s = X'W r and v = sigma^2:
//
//   d/dw = s / v                    d/dlog(sigma) = RSS / v - n
//   d2/dw dw' = -X'W X / v          d2/dw dlog(sigma) = -2 s / v      d2/dlog(sigma)^2 = -2 RSS / v
//
// and by the chain rule, d/dsigma = d/dlog(sigma) / sigma and d2/dsigma^2 = (n - 3 RSS / v) / v.
#include <algorithm>

#include "models/gaussian.hpp"
#include "models/moments_data.hpp"
#include "values/shape.hpp"

namespace gramfit {

using namespace detail;

namespace {

double residual_squares(ConstMomentsView sums, std::span<const double> params, Model model,
                        double* score) {
  Shape{sums.p, sums.k}.check_target(model.target);
  check_params(params, sums.p, model.intercept);
  const double rss =
      cpu().residual_squares(sums.layout(), model.target, model.intercept, params.data(), score);
  return is_nan(rss) ? infinity : rss;  // Finite parameters give NaN only by overflow.
}

}  // namespace

double Moments::log_likelihood(std::span<const double> params, Sigma sigma, Model model) const {
  const ConstMomentsView sums = data().sums();
  const double rss = residual_squares(sums, params, model, nullptr);
  if (rss == infinity) return -infinity;
  return Gaussian(sigma).log_likelihood(sums.nobs(), sums.log_weight(), rss);
}

void Moments::gradient(std::span<const double> params, Sigma sigma, std::span<double> out,
                       Model model) const {
  require_size("the gradient", out.size(), params.size() + 1);
  const Gaussian noise(sigma);
  const double rss = residual_squares(data().sums(), params, model, out.data());
  for (double& score : out.first(params.size())) score = noise.per_variance(score);
  out.back() = (noise.per_variance(rss) - nobs()) / (sigma.is_log ? 1 : noise.sigma);
  if (!noise.valid()) std::ranges::fill(out, not_a_number);
}

void Moments::hessian(std::span<const double> params, Sigma sigma, std::span<double> out,
                      Model model) const {
  const size_t last = params.size(), n = last + 1, lead = model.intercept ? 1 : 0;
  require_size("the Hessian", out.size(), n * n);
  const Gaussian noise(sigma);
  const ConstMomentsView sums = data().sums();
  double* scores = &out[last * n];
  const double scaled_rss = noise.per_variance(residual_squares(sums, params, model, scores));
  const auto mean = [&](size_t j) { return j < lead ? 1 : sums.mean(j - lead).hi; };
  for (size_t j = 0; j < last; ++j) {
    for (size_t i = j; i < last; ++i) {
      const double centred = j < lead ? 0 : sums.product(j - lead, i - lead).hi;
      const double raw = centred + sums.weight().hi * mean(i) * mean(j);
      out[i * n + j] = out[j * n + i] = -noise.per_variance(raw);
    }
    out[j * n + last] = scores[j] =
        -2 * noise.per_variance(scores[j]) / (sigma.is_log ? 1 : noise.sigma);
  }
  out.back() = sigma.is_log ? -2 * scaled_rss : noise.per_variance(nobs() - 3 * scaled_rss);
  if (!noise.valid()) std::ranges::fill(out, not_a_number);
}

}  // namespace gramfit
