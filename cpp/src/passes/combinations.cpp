// With many targets the predictions are a matrix product. One bound on the magnitudes of each row's
// terms then serves all targets, and only where it is too large is a result looked at more closely.
#include "passes/combinations.hpp"

#include <algorithm>
#include <cmath>

namespace gramfit::detail {
namespace {

/// With fewer targets, a bound for all costs as much as one for each.
constexpr size_t least_matrix_targets = 3;
/// Targets to take at once: their results stay in the first-level cache, and fill whole lines of a
/// row-major output.
constexpr size_t set_size = 32;

}  // namespace

Combinations::Combinations(std::span<const kernels::Linear> models) : models_(models) {
  if (!by_matrix()) return;
  const size_t p = models[0].p;
  // Targets may differ in their units, and so may columns.
  std::vector<double> usual(p), sizes(p);
  for (const kernels::Linear& model : models) {
    for (size_t j = 0; j < p; ++j) usual[j] += std::abs(model.slopes[j]);
  }
  for (double& value : usual) value = value > 0 ? 1 / value : 0;
  reach_.resize(p);
  for (const kernels::Linear& model : models) {
    for (size_t j = 0; j < p; ++j) sizes[j] = std::abs(model.slopes[j]);
    const double scale = scales_.emplace_back(cpu().dot(sizes.data(), usual.data(), p));
    const double inverse = scale > 0 ? 1 / scale : 0;
    for (size_t j = 0; j < p; ++j) reach_[j] = std::max(double{reach_[j]}, sizes[j] * inverse);
  }
  lengths_.assign(set_size, p);
}

bool Combinations::by_matrix() const { return models_.size() >= least_matrix_targets; }

RowJob Combinations::job(size_t own_spare, double own_work,
                         Callback<const RowBlock&, RowTotals&> visit) const {
  const double terms = real(models_[0].p) * (by_matrix() ? 1 : work::compensated_term);
  return {own_spare + 1 + std::min(set_size, models_.size()),
          real(models_.size()) * (terms + work::reading + own_work), visit, !by_matrix()};
}

void Combinations::each(const RowBlock& block, size_t own_spare, bool residuals,
                        Callback<size_t, size_t, const double*> visit) const {
  const size_t k = models_.size(), p = models_[0].p, pitch = cpu().pitch;
  double *bounds = block.spare(own_spare), *results = block.spare(own_spare + 1);
  const bool matrix = by_matrix();
  if (matrix) {
    std::fill_n(bounds, round_up(block.rows), 0.0);
    cpu().add_magnitudes(block.column(0), p, block.rows, reach_.data(), bounds);
  }
  for (size_t first = 0; first < k; first += set_size) {
    const size_t count = std::min(set_size, k - first);
    if (matrix) {
      const auto step = static_cast<size_t>(models_[1].slopes - models_[0].slopes);
      cpu().transform(block.column(0), block.rows, {models_[first].slopes, 1, step},
                      lengths_.data(), count, results);
    }
    for (size_t t = first; t < first + count; ++t) {
      double* out = results + (t - first) * pitch;
      const std::optional target = residuals ? std::optional(t) : std::nullopt;
      if (!matrix) {
        block.combine(models_[t], target, out);
        continue;
      }
      cpu().finish_sums(block.column(0), block.rows, models_[t],
                        residuals ? block.column(p + t) : nullptr, bounds, scales_[t], out);
      block.add_remainders(models_[t], target, out);
    }
    visit(first, count, results);
  }
}

}  // namespace gramfit::detail
