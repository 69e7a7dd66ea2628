// With the cross products C = L L', a target's effects z = inverse(L) X'y and its least RSS,
//
//   RSS + alpha |b|^2 = least RSS + alpha z' inverse(L'L + alpha) z,
//   det(I + C / alpha) = det(I + L'L / alpha).
//
// L comes from the double-double factorisation, so rounding it costs the condition number and not
// its square. Rotating L and z together changes neither side, and makes L'L = B'B for a bidiagonal
// B. The pivots of B'B + alpha then follow from sums of positive terms.
#include "models/spectrum.hpp"

#include <algorithm>
#include <cmath>

#include "models/excerpt.hpp"
#include "solve/solver.hpp"

namespace gramfit::detail {
namespace {

/// Beyond the number of rows, a column of L holds the cushion alone if each element is under this
/// share of its row. It is left out, so that wide data costs what its rows do.
constexpr double negligible_share = 1e-10;
/// Targets are factored as further columns: so many at a time, or a share of the columns
/// that at most doubles the work.
constexpr size_t least_batch = 32, columns_per_target = 4;

/// The factor of p columns followed by some targets, whose rows of it start with their effects.
class Root {
 public:
  Root(const Moments& moments, std::span<const size_t> variables, size_t p, bool intercept,
       Workers& workers)
      : part_(products_of(moments.data(), variables, intercept)),
        p_(p),
        width_(variables.size()),
        factor_(width_ * width_) {
    const MomentsView sums = part_.sums();
    add_cushion(sums, p);
    const std::vector<double> exact(width_);
    const Buffer space(cpu().solve_space(width_, 1, Precision::extended, false));
    cpu().square_root(
        sums.layout(),
        {.intercept = false, .rounding = exact.data(), .parallel = workers.for_solver(width_)},
        Precision::extended, space.data(), factor_.data(), width_, nullptr);
  }

  const double* row(size_t i) const { return &factor_[i * width_]; }

  bool negligible(size_t column) const {
    if (real(column) < part_.sums().rows()) return false;
    for (size_t i = column; i < p_; ++i) {
      const double size = part_.sums().squared_norm(i, false);
      if (square(row(i)[column]) > square(negligible_share) * size) return false;
    }
    return true;
  }

  /// Of the target in row i. Subtracting the effects' squares would cancel; at the slopes of least
  /// squares, the slopes' own error enters only as its square.
  double least_rss(size_t i) const {
    std::vector<double> slopes(row(i), row(i) + p_);
    for (size_t j = p_; j-- > 0;) {
      slopes[j] = row(j)[j] > 0 ? slopes[j] / row(j)[j] : 0;
      for (size_t l = 0; l < j; ++l) slopes[l] -= slopes[j] * row(j)[l];
    }
    slopes.resize(width_);
    slopes[i] = -1;
    return combined_squares(part_, slopes);
  }

 private:
  Moments::Data part_;
  size_t p_, width_;
  std::vector<double> factor_;
};

}  // namespace

std::vector<size_t> by_size(ConstMomentsView sums, bool intercept) {
  const auto size = [&](size_t j) { return sums.squared_norm(j, intercept); };
  std::vector<size_t> order;
  for (size_t j = 0; j < sums.p; ++j) {
    if (size(j) > 0) order.push_back(j);
  }
  std::ranges::stable_sort(order, std::greater(), size);
  return order;
}

Spectrum::Spectrum(const Moments& moments, bool intercept, std::span<const size_t> targets,
                   Workers& workers) {
  std::vector<size_t> variables = by_size(moments.data().sums(), intercept), kept, left_out;
  const size_t p = variables.size(), batch = std::max(least_batch, p / columns_per_target);
  std::vector<double> rows;
  for (size_t first = 0; first == 0 || first < targets.size(); first += batch) {
    variables.resize(p);
    for (size_t t = first; t < std::min(first + batch, targets.size()); ++t)
      variables.push_back(moments.columns() + targets[t]);
    const Root root(moments, variables, p, intercept, workers);
    for (size_t j = 0; first == 0 && j < p; ++j)
      (root.negligible(j) ? left_out : kept).push_back(j);
    rows.reserve((p + targets.size()) * kept.size());
    for (size_t i = first == 0 ? 0 : p; i < variables.size(); ++i) {
      for (const size_t j : kept) rows.push_back(root.row(i)[j]);
      if (i < p) continue;
      unexplained_.push_back(root.least_rss(i));
      for (const size_t j : left_out) unexplained_.back() += square(root.row(i)[j]);
      workers.poll();
    }
  }
  reduce(rows, p, kept.size(), workers);
}

Spectrum::Spectrum(std::vector<double> rows, size_t count, size_t width,
                   std::vector<double> unexplained, Workers& workers)
    : unexplained_(std::move(unexplained)) {
  reduce(rows, count, width, workers);
}

void Spectrum::reduce(std::vector<double>& rows, size_t count, size_t width, Workers& workers) {
  matrix_ = bidiagonalise(rows, count, width, workers);
  effects_.assign(rows.begin() + static_cast<std::ptrdiff_t>(count * width), rows.end());
  pivots_.resize(width);
  terms_.targets.resize(unexplained_.size());
}

// The penalty is the slope of the penalised RSS in log(alpha), and gamma that of -log_det, so each
// recurrence carries its slope along.
const RidgeTerms& Spectrum::at(double alpha) {
  const size_t n = matrix_.size();
  const double log_alpha = std::log(alpha);
  terms_.log_det = terms_.gamma = 0;
  double carried_slope = 0;
  matrix_.each_pivot(alpha, [&](size_t i, double carried) {
    const double own = square(matrix_.diagonal[i]), next = square(matrix_.above[i]);
    const double pivot = own + carried + alpha, inverse = 1 / pivot;
    pivots_[i] = {alpha * inverse, (alpha + carried_slope) * inverse,
                  matrix_.diagonal[i] * matrix_.above[i] * inverse};
    terms_.log_det += std::log(pivot) - log_alpha;
    terms_.gamma += (own + carried - carried_slope) * inverse;
    carried_slope = next * (own * inverse) * pivots_[i].growth;
  });
  for (size_t t = 0; t < unexplained_.size(); ++t) {
    double penalised = unexplained_[t], penalty = 0, taken = 0, taken_slope = 0;
    for (size_t i = 0; i < n; ++i) {
      const auto [share, growth, multiplier] = pivots_[i];
      const double w = effects_[t * n + i] - taken, slope = -taken_slope;
      penalised += share * w * w;
      penalty += share * w * (w * (1 - growth) + 2 * slope);
      taken = multiplier * w;
      taken_slope = multiplier * (slope - growth * w);
    }
    terms_.targets[t] = {penalised, std::max(penalty, 0.0)};
  }
  return terms_;
}

}  // namespace gramfit::detail
