#include <algorithm>
#include <atomic>
#include <cmath>
#include <utility>

#include "choice/fold_moments.hpp"
#include "choice/narrowed.hpp"
#include "choice/ridges.hpp"
#include "gramfit/validation.hpp"

namespace gramfit {

using namespace detail;

namespace {

/// Of the result of `write_held_out`. The score corrects for the rounding of the slopes.
double held_out_squares(ConstMomentsView held, ConstRecordView record, size_t target,
                        std::vector<double>& score) {
  const double* low = record.low_parts(target).data() + record.shape().lead();
  const double squares = cpu().residual_squares(held.layout(), target, false,
                                                record.slopes(target).data(), score.data());
  return std::max(squares - 2 * cpu().dot(low, score.data(), held.p), 0.0);
}

}  // namespace

Validation cross_validate(const Matrix& X, const Matrix& y, const Folds& folds,
                          std::span<const double> alphas, const Options& options) {
  Workers workers(options);
  const Narrowed rows(X, y, alphas, options, workers);
  const Table& table = rows.table();
  const Shape shape{table.p(), table.k(), options.intercept};
  FoldMoments parts(table, folds, workers);
  const ConstMomentsView all = parts.all();
  const bool lead = with_intercept(all, table.rounding(), shape.intercept, workers);
  const double rank = Ridges(shape, table.rounding(), lead).solve(all, 0, workers).rank();

  const size_t each = alphas.size() * shape.k;
  Validation out{.mse = std::vector<double>(each),
                 .std_errors = std::vector<double>(each),
                 .fold_mse = std::vector<double>(parts.size() * each, not_a_number),
                 .fold_variance = std::vector<double>(parts.size() * shape.k, not_a_number),
                 .keys = std::move(parts.keys),
                 .nobs = all.nobs(),
                 .weight = all.weight().hi,
                 .dropped = rows.dropped(all.dropped())};
  std::atomic<size_t> unseen = 0, visited = 0;
  const auto visit = [&](size_t fold, ConstMomentsView training, Workers& own) {
    ++visited;
    const ConstMomentsView given = parts.fold(fold);
    const Buffer memory(MomentsView::size(shape.p, shape.k));
    const MomentsView held(memory.data(), shape.p, shape.k);
    Ridges ridges(shape, table.rounding(), lead);
    std::vector<double> score(shape.p + 1);
    std::optional<bool> written;
    std::optional<double> own_rank;
    for (size_t a = 0; a < alphas.size(); ++a) {
      const ConstRecordView record = ridges.solve(training, alphas[a], own);
      if (alphas[a] == 0) own_rank = record.rank();
      if (std::exchange(written, record.shape().intercept) != record.shape().intercept)
        write_held_out(given, training, record.shape().intercept, held);
      for (size_t t = 0; t < shape.k; ++t) {
        out.fold_mse[fold * each + a * shape.k + t] =
            held_out_squares(held, record, t, score) / given.weight().hi;
      }
    }
    if ((own_rank ? *own_rank : ridges.solve(training, 0, own).rank()) < rank) ++unseen;
    for (size_t t = 0; t < shape.k; ++t)
      out.fold_variance[fold * shape.k + t] = given.squares(shape.p + t).hi / given.weight().hi;
  };
  parts.each(visit, workers);
  out.unseen = unseen;
  for (size_t fold = 0; fold < parts.size(); ++fold) {
    const double share = parts.fold(fold).weight().hi / out.weight;
    for (size_t i = 0; share > 0 && i < each; ++i)
      out.mse[i] += share * out.fold_mse[fold * each + i];
  }
  const double used = real(visited);
  for (size_t i = 0; i < each; ++i) {
    for (size_t fold = 0; fold < parts.size(); ++fold) {
      const double share = parts.fold(fold).weight().hi / out.weight;
      const double gap = share > 0 ? out.fold_mse[fold * each + i] - out.mse[i] : 0;
      out.std_errors[i] = std::hypot(out.std_errors[i], share * gap);
    }
    out.std_errors[i] *= std::sqrt(used / (used - 1));
  }
  return out;
}

}  // namespace gramfit
