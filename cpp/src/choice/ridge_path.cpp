#include "choice/ridge_path.hpp"

#include <algorithm>
#include <numeric>

#include "models/ridge.hpp"
#include "solve/bidiagonal.hpp"

namespace gramfit::detail {

RidgePath::RidgePath(ConstMomentsView sums, const double* rounding, bool intercept,
                     std::span<const double> alphas, Workers& workers)
    : shape_{sums.p, sums.k, intercept},
      penalties_(alphas.size()),
      means_(sums.p),
      params_(shape_.params() * sums.k),
      low_(params_.size()) {
  const bool penalised = alphas.front() > 0;
  std::vector<size_t> order(sums.p);
  std::iota(order.begin(), order.end(), size_t{0});
  if (penalised) order = by_size(sums, intercept);
  const size_t p = order.size(), lead = shape_.lead();
  for (size_t t = 0; t < sums.k; ++t) order.push_back(sums.p + t);
  const Buffer memory(MomentsView::size(p, sums.k));
  const MomentsView sorted(memory.data(), p, sums.k);
  sorted.clear();
  sorted.assign_picked(sums, order);
  Buffer space;
  // Under a penalty the rule does not use the rounding, so its order does not matter.
  const SquareRoot root(sorted,
                        {.intercept = intercept, .rounding = rounding, .centred_rule = penalised},
                        workers, space);

  const Solution& s = root.solution();
  size_ = root.size();
  condition_ = s.record().condition();
  for (size_t j = 0; intercept && j < sums.p; ++j) means_[j] = sums.mean(j).value();
  for (size_t t = 0; t < sums.k; ++t) {
    for (size_t j = 0; j < s.params(); ++j) {
      const size_t at = t * shape_.params() + (j < lead ? j : lead + order[j - lead]);
      Stored<double>{params_[at], low_[at]}.set(s.record().param(t, j).value());
    }
    for (const size_t j : root.kept())
      pulls_.push_back(s.record().slopes(t)[j] / s.factor().pivot(j));
  }
  basis_.resize(sums.p * size_);
  for (size_t c = 0; c < size_; ++c) {
    const std::span column = s.factor().column(root.kept()[c]);
    for (size_t i = 0; i < column.size(); ++i) basis_[order[i] * size_ + c] = column[i];
    lengths_.push_back(penalised ? sums.p : column.size());
  }
  all_coordinates_.assign(penalties_, penalised ? size_ : 0);
  if (penalised) rotate(root, alphas, workers);
}

void RidgePath::rotate(const SquareRoot& root, std::span<const double> alphas, Workers& workers) {
  const size_t n = size_, p = root.solution().p;
  std::vector<double> rows(root.variable(0).data(), root.variable(p + shape_.k).data());
  rows.insert(rows.end(), basis_.begin(), basis_.end());
  const Bidiagonal b = bidiagonalise(rows, p, n, workers);
  std::copy_n(rows.data() + (p + shape_.k) * n, basis_.size(), basis_.begin());

  multipliers_.resize(penalties_ * n + 1);
  shares_.resize(penalties_ * n);
  gains_.resize(shape_.k * penalties_ * n);
  for (size_t a = 0; a < penalties_; ++a) {
    double *multipliers = multipliers_.data() + a * n, *shares = shares_.data() + a * n;
    b.each_pivot(alphas[a], [&](size_t i, double carried) {
      const double pivot = square(b.diagonal[i]) + carried + alphas[a];
      shares[i] = alphas[a] / pivot;
      multipliers[i + 1] = b.diagonal[i] * (b.above[i] / pivot);
    });
    for (size_t t = 0; t < shape_.k; ++t) {
      const double* effects = rows.data() + (p + t) * n;
      double *gains = gains_.data() + (t * penalties_ + a) * n, carried = 0;
      for (size_t i = 0; i < n; ++i) gains[i] = carried = effects[i] - multipliers[i] * carried;
      for (size_t i = n; i-- > 0;)
        gains[i] = carried = shares[i] * gains[i] - multipliers[i + 1] * carried;
    }
  }
}

double RidgePath::work_per_row() const {
  return real(size_) * real(shape_.p + penalties_ * (3 + shape_.k)) +
         work::scalar_step * real(penalties_ * shape_.k + shape_.p);
}

kernels::Linear RidgePath::model(size_t target) const {
  return linear(shape_, &params_[target * shape_.params()], &low_[target * shape_.params()]);
}

void RidgePath::write_coordinates(const RowBlock& block, double* q) const {
  cpu().centre_rows(block.column(0), block.remainders(0), shape_.p, block.rows, means_.data(),
                    nullptr, block.column(0));
  cpu().transform(block.column(0), block.rows, {basis_.data(), size_, 1}, lengths_.data(), size_,
                  q);
}

void RidgePath::slacken(size_t alpha, kernels::Slackening job) const {
  job.size = all_coordinates_[alpha];
  job.multipliers = multipliers_.data() + alpha * size_;
  job.shares = shares_.data() + alpha * size_;
  cpu().slacken(job);
}

void RidgePath::write_gains(const double* q, size_t rows, size_t target, size_t first, size_t count,
                            double* out) const {
  const double* gains =
      gains_.data() + (gains_.empty() ? 0 : (target * penalties_ + first) * size_);
  cpu().transform(q, rows, {gains, 1, size_}, all_coordinates_.data(), count, out);
}

}  // namespace gramfit::detail
