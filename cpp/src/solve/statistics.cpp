#include "solve/statistics.hpp"

#include <algorithm>
#include <cmath>

#include "support/numbers.hpp"

namespace gramfit::detail {

double greatest_log_likelihood(double nobs, double log_weight, double rss) {
  return -nobs / 2 * (log_two_pi + std::log(rss / nobs) + 1) + log_weight / 2;
}

double explained_squares(ConstRecordView record, size_t target, const Effects* effects) {
  const double within = record.explained(target);
  return effects ? std::max(effects->total_squares[target] - record.rss(target), within) : within;
}

double statistic(ConstRecordView record, Statistic which, size_t target, const Effects* effects) {
  const double n = record.nobs(), rank = record.rank() + (effects ? real(effects->rank) : 0);
  const double centred = record.constant() > 0 || effects ? 1 : 0;
  const double rss = record.rss(target), within = record.explained(target);
  const double explained = explained_squares(record, target, effects);
  const double variance = n > rank ? rss / (n - rank) : not_a_number;
  const auto log_likelihood = [&] { return greatest_log_likelihood(n, record.log_weight(), rss); };
  switch (which) {
    case Statistic::nobs:
      return n;
    case Statistic::rank:
      return rank;
    case Statistic::df_resid:
      return is_nan(rss) ? not_a_number : n - rank;
    case Statistic::df_model:
      return is_nan(rss) ? not_a_number : rank - centred;
    case Statistic::condition:
      return is_nan(rss) ? not_a_number : record.condition();
    case Statistic::rss:
      return rss;
    case Statistic::sigma:
      return std::sqrt(rss / n);
    case Statistic::residual_std:
      return std::sqrt(variance);
    case Statistic::log_likelihood:
      return log_likelihood();
    case Statistic::r2:
      return explained / (explained + rss);
    case Statistic::within_r2:
      return within / (within + rss);
    case Statistic::adj_r2:
      return 1 - variance * (n - centred) / (explained + rss);
    case Statistic::aic:
      return 2 * (rank + 1) - 2 * log_likelihood();
    case Statistic::bic:
      return std::log(n) * (rank + 1) - 2 * log_likelihood();
    case Statistic::f_statistic:
      return rank > centred ? explained / (rank - centred) / variance : not_a_number;
  }
  return not_a_number;
}

}  // namespace gramfit::detail
