// Guesses the shifts from a few rows. A poor guess costs a second pass, never digits.
#pragma once

#include "kernels/simd.hpp"

namespace gramfit::kernels {
namespace {

/// The squared mean, over the variance, that is left unshifted. It multiplies the rounding errors.
/// An inexact difference doubles the cost of the extended pass, which has digits to spare.
constexpr double plain_offset = 0.25, extended_offset = 12;
/// Adding and subtracting so many deviations rounds a shift to some 1/32 of one.
constexpr double coarse_shift = 0x1p48;
/// A guess looks at every vector of a block of fewer rows than this, and as many of a longer one.
constexpr size_t most_guess_rows = 48;

/// A number near the mean that subtracts exactly as often as may be: 0 if that is near enough,
/// else the mean without the bits that are small beside the deviation.
GRAMFIT_INLINE double round_shift(double mean, double variance, Precision precision) {
  const double tolerated = precision == Precision::extended ? extended_offset : plain_offset;
  if (!(mean * mean > tolerated * variance)) return variance == 0 ? mean : 0;
  const double carry = coarse_shift * root(greater(variance, 0.0));
  return carry > magnitude(mean) ? (mean + carry) - carry : mean;
}

/// From a block that has been read, but not shifted or scaled.
void guess_shift(const Block& block, size_t width, Precision precision, double* shift) {
  const double* roots = block.values;
  const size_t step = lanes * (block.rows / most_guess_rows + 1);
  size_t reference = 0;
  while (reference + 1 < block.rows && roots[reference] == 0) ++reference;
  Vec weights{};
  for (size_t i = 0; i < block.rows; i += step) weights += load(roots + i) * load(roots + i);
  const double inverse = 1 / sum(weights);

  for (size_t j = 0; j < width; ++j) {
    // Differences from one of its values give a constant column exactly that value.
    const double* x = block.values + (j + 1) * pitch;
    Vec sums[2] = {};
    for (size_t i = 0; i < block.rows; i += step) {
      const Vec factor = load(roots + i);
      const Vec z = factor != 0.0 ? (load(x + i) - x[reference]) * factor : Vec{};
      sums[0] = madd(z, factor, sums[0]);
      sums[1] = madd(z, z, sums[1]);
    }
    const Vec means = sum_each<2>(sums) * inverse;
    const double guess =
        round_shift(x[reference] + means[0], means[1] - means[0] * means[0], precision);
    shift[j] = magnitude(guess) < infinity ? guess : 0;
  }
}

}  // namespace
}  // namespace gramfit::kernels
