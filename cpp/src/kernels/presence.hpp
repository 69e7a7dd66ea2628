// Decides which rows of a block take part, and counts them.
#pragma once

#include "kernels/logarithm.hpp"

namespace gramfit::kernels {
namespace {

/// Every flag is 1 or 0 in each lane.
struct Presence {
  Vec present, dropped, fault;
};

/// Decides which rows take part. `poison` is NaN where a row has NaN or infinity, and `invalid`
/// is 1 where it has a value that dropping does not excuse.
GRAMFIT_INLINE Presence judge_rows(Vec weight, Vec count, Vec poison, Vec invalid, bool drop) {
  const Vec one = splat(1.0), zero{};
  Vec bad = weight < 0.0 ? one : zero;
  bad = count < 0.0 ? one : bad;
  bad = weight == infinity ? one : bad;
  bad = count == infinity ? one : bad;
  const Vec wanted = count == 0.0 ? zero : (weight == 0.0 ? zero : one);
  const Vec missing = poison + (weight + count) * 0.0 == 0.0 ? zero : wanted;
  return {wanted - missing, missing, bad + invalid * wanted + (drop ? zero : missing)};
}

/// The same for the rows at i in a block. Their roots become 0 if they take no part, and so do
/// their values if `clear`.
GRAMFIT_INLINE Presence screen_rows(const Source& source, const Block& block, size_t i, Vec weight,
                                    Vec count, bool clear) {
  // Without `drop`, a bad value in X or y shows in the finished sums.
  Vec poison{}, peak{};
  for (size_t j = 1; source.drop && j <= source.width; ++j) {
    const Vec x = load(block.values + j * pitch + i);
    poison += x * 0.0;
    peak = greater(magnitude(x), peak);
  }
  const Presence rows =
      judge_rows(weight, count, poison, peak == infinity ? splat(1.0) : Vec{}, source.drop);
  for (size_t j = 0; j <= (clear ? source.width : 0); ++j) {
    double* at = block.values + j * pitch + i;
    store(at, rows.present > 0.0 ? load(at) : Vec{});
  }
  return rows;
}

/// Not finite if any of the row's values is not.
GRAMFIT_INLINE Vec row_totals(const double* values, size_t width) {
  Vec even{}, odd = width % 2 ? load(values + width * pitch) : Vec{};
  for (size_t j = 1; j < width; j += 2) {
    even += load(values + j * pitch);
    odd += load(values + (j + 1) * pitch);
  }
  return even + odd;
}

[[gnu::noinline]] Presence screen_rare_rows(const Source& source, const Block& block, size_t i,
                                            Vec weight, Vec count, bool clear) {
  return screen_rows(source, block, i, weight, count, clear);
}

template <bool Weights, bool Counts>
void tally_rows(const Source& source, const Block& block, bool clear, Tally& tally) {
  enum : std::uint8_t { nobs, log_weight, present, dropped };
  const Vec one = splat(1.0);
  Vec sums[4] = {};
  Binary product{one, Vec{}};  // Of the weights: one logarithm serves the whole block.
  for (size_t i = 0, rows = block.rows; i < rows; i += lanes) {
    Vec weight = Weights ? load(block.scratch + i) : one;
    Vec count = Counts ? load(block.scratch + pitch + i) : one;
    Vec present_here = one;
    const Vec roots = load(block.values + i);
    const Vec size =
        source.drop ? roots + magnitude(row_totals(block.values + i, source.width)) : roots;
    if (__builtin_expect(any((size < infinity ? roots : Vec{}) == 0.0), 0)) {
      const Presence found =
          screen_rare_rows(source, block, i, weight, keep_first(count, rows - i), clear);
      present_here = found.present;
      weight = present_here > 0.0 ? weight : one;
      count = present_here > 0.0 ? count : Vec{};
      sums[dropped] += found.dropped;
      tally.fault |= any(found.fault != 0.0);
    }
    sums[nobs] += count;
    sums[present] += present_here;
    if constexpr (Weights && Counts) {
      sums[log_weight] = madd(count, logarithm(weight), sums[log_weight]);
    } else if constexpr (Weights) {
      const Binary parts = split_exponent(weight);
      product = {product.m * parts.m, product.e + parts.e};
    }
  }
  if constexpr (Weights && !Counts)
    sums[log_weight] = madd(product.e, splat(log_two), logarithm(product.m));
  tally += {sum(sums[nobs]), Weights ? sum(sums[log_weight]) : 0, sum(sums[present]),
            sum(sums[dropped])};
}

/// The same for rows without weights or counts. Scattered gaps would defeat the prediction of a
/// branch, so the vectors that have one are listed first.
void tally_gaps(const Source& source, const Block& block, bool clear, Tally& tally) {
  const size_t rows = block.rows;
  size_t places[block_rows / lanes + 1], found = 0;
  for (size_t i = 0; i < rows; i += lanes) {
    places[found] = i;
    found += any(row_totals(block.values + i, source.width) * 0.0 != 0.0) ? 1U : 0U;
  }
  Vec dropped{}, fault{};
  for (size_t n = 0; n < found; ++n) {
    const Presence state = screen_rows(source, block, places[n], splat(1.0),
                                       keep_first(splat(1.0), rows - places[n]), clear);
    dropped += state.dropped;
    fault += state.fault;
  }
  const double gaps = sum(dropped), present = static_cast<int>(rows) - gaps;
  tally += {present, 0, present, gaps, any(fault != 0.0)};
}

GRAMFIT_INLINE void count_rows(const Source& source, const Block& block, bool clear, Tally& tally) {
  if (source.weights)
    return (source.counts ? tally_rows<true, true> : tally_rows<true, false>)(source, block, clear,
                                                                              tally);
  if (source.counts) return tally_rows<false, true>(source, block, clear, tally);
  if (source.drop) return tally_gaps(source, block, clear, tally);
  tally.nobs += static_cast<int>(block.rows);
  tally.rows += static_cast<int>(block.rows);
}

}  // namespace
}  // namespace gramfit::kernels
