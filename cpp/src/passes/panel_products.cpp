#include "passes/panel_products.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "support/numbers.hpp"

namespace gramfit::detail {
namespace {

/// With fewer columns or variables, transposing the panels costs more than they gain over tiles.
constexpr size_t least_columns = 96, least_paired_variables = 224, least_variables = 402;
/// A block of this many columns takes some 400 kB, and stays in the second-level cache while the
/// panels pass. Each panel is transposed anew for each such *band*.
constexpr size_t widest_band = 192;
/// Patches are not cut smaller than this each way, where they would wait for memory.
constexpr size_t least_patch = 48;
/// Nor are they taller than this, so that their totals stay in the last-level cache.
constexpr size_t tallest_patch = 768;
/// Columns of the moments to unpack in one task.
constexpr size_t unpacked_columns = 32;

}  // namespace

bool PanelProducts::pay(size_t p, size_t k) {
  return p >= least_columns &&
         p + k >= (panel_kernels().paired ? least_paired_variables : least_variables);
}

// The panels end at the last target, so that the one which is not full lies at the triangle's tip.
PanelProducts::PanelProducts(size_t p, size_t k, bool with_roots)
    : Products(1 + p + k), kernels_(panel_kernels()), p_(p), with_roots_(with_roots) {
  const size_t width = kernels_.width;
  size_t offset = 2 * width;  // The weight comes first.
  for (size_t end = (p + k - 1) % width + 1; end <= p + k; end += width) {
    const size_t columns = round_up(std::min(end, p), kernels::panel_step);
    panels_.push_back({offset, std::max(end, width) - width, columns});
    offset += 2 * width * (2 + columns);
  }
  set_sizes(fenced(values_size()) + fenced(kernels::column_sums_size(p + k)),
            round_up(offset, std::lcm(2 * width, line)), width, 1);
}

size_t PanelProducts::values_size() const {
  return (columns() + kernels::spare_columns) * cpu().pitch;
}

kernels::Block PanelProducts::block_at(double* memory, size_t rows) const {
  kernels::Block block{.values = carve(memory, values_size()), .rows = rows};
  block.scratch = block.values + columns() * cpu().pitch;
  block.norms = carve(memory, kernels::column_sums_size(columns() - 1));
  return block;
}

void PanelProducts::finish(const kernels::Block& block) const {
  kernels_.balance(block, columns() - 1, with_roots_);
}

Patch PanelProducts::band(size_t left, size_t right) const {
  const auto first = std::ranges::upper_bound(panels_, left, {}, &kernels::Panel::columns);
  return {static_cast<size_t>(first - panels_.begin()), panels_.size(), left, right};
}

size_t PanelProducts::band_width(size_t limit) const {
  return round_up(divide_up(p_, divide_up(p_, limit)));
}

kernels::PanelPatch PanelProducts::for_kernel(const Patch& patch) const {
  return {panels_.data() + patch.begin, panels_.data() + patch.end, patch.left, patch.right,
          columns() > widest_band};
}

void PanelProducts::multiply(const kernels::Block& block, double* totals,
                             kernels::Ahead ahead) const {
  const size_t step = band_width(widest_band);
  // Each band prefetches its share of the next block, which is that of the triangle.
  size_t fetched = 0;
  for (size_t left = 0; left < p_; left += step) {
    const double rest = square(real(p_ - std::min(left + step, p_)) / real(p_));
    const size_t due = ahead.count - static_cast<size_t>(rest * real(ahead.count));
    kernels_.multiply(block, columns() - 1, for_kernel(band(left, left + step)), totals,
                      {ahead.strips + fetched, due - fetched});
    fetched = due;
  }
}

std::span<const Patch> PanelProducts::patches(size_t wanted) {
  for (size_t height = tallest_patch;; height /= 2) {
    const size_t step = band_width(std::min(height, widest_band));
    patches_.clear();
    for (size_t left = 0; left < p_; left += step) {
      const Patch whole = band(left, left + step);
      split_evenly(whole.begin, whole.end, height / kernels_.width, [&](size_t begin, size_t size) {
        patches_.push_back({begin, begin + size, whole.left, whole.right});
      });
    }
    if (patches_.size() >= wanted || height <= least_patch) return patches_;
  }
}

void PanelProducts::multiply(const Patch& patch, const kernels::Block& block, double* totals,
                             const double* next) const {
  std::array<const char*, widest_band> strips{};
  const size_t count = next ? std::min(patch.right, p_) - patch.left : 0;
  for (size_t j = 0; j < count; ++j)
    strips[j] = reinterpret_cast<const char*>(next + (1 + patch.left + j) * cpu().pitch);
  kernels::PanelPatch part = for_kernel(patch);
  part.far = true;
  kernels_.multiply(block, columns() - 1, part, totals, {strips.data(), count});
}

void PanelProducts::unpack(const double* totals, MomentsView out, Workers& workers) const {
  const auto unpack_columns = [&](size_t task, size_t) {
    const size_t left = task * unpacked_columns;
    kernels_.unpack(for_kernel({0, panels_.size(), left, left + unpacked_columns}), totals,
                    out.layout());
  };
  workers.run(p_ / unpacked_columns + 1, unpack_columns,
              work_per_row() * line < least_shared_work / 2 ? 1 : SIZE_MAX);
}

}  // namespace gramfit::detail
