// Makes a block ready to multiply: shifted, scaled by the root of each weight, absent rows zero.
//
// The root is rounded. That fits the exact rows under weights changed in their last bit, which
// moves no parameter by more than sqrt(n) * 1e-16 standard errors, whatever the conditioning.
#pragma once

#include "kernels/double_double.hpp"
#include "kernels/load.hpp"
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

void weigh(const Source& source, size_t first, const Block& block, Tally& tally) {
  const size_t rows = block.rows;
  double* roots = block.values;
  const Vec one = splat(1.0);
  if (!source.weights && !source.counts && !source.drop) {
    size_t i = 0;
    for (; i + lanes <= rows; i += lanes) store(roots + i, one);
    if (i < rows) store(roots + i, keep_first(one, rows - i));
    tally.nobs += static_cast<double>(rows);
    tally.rows += static_cast<double>(rows);
    return;
  }
  double* weights = source.weights ? block.scratch : nullptr;
  double* counts = source.counts ? block.scratch + pitch : nullptr;
  if (weights) load_columns(source.weights, 1, source.order, first, rows, {}, weights);
  if (counts) load_columns(source.counts, 1, source.order, first, rows, {}, counts);

  Vec nobs{}, log_weight{}, present{}, dropped{}, fault{};
  for (size_t i = 0; i < rows; i += lanes) {
    // Without `drop`, a bad value in X or y shows in the finished sums.
    Vec poison{}, peak{};
    for (size_t j = 1; source.drop && j <= source.width; ++j) {
      const Vec x = load(block.values + j * pitch + i);
      poison += x - x;
      peak = greater(magnitude(x), peak);
    }
    const Vec weight = weights ? load(weights + i) : one;
    const Vec count = counts ? load(counts + i) : keep_first(one, rows - i);
    const Presence row =
        judge_rows(weight, count, poison, peak == infinity ? one : Vec{}, source.drop);
    const Vec used = row.present > 0.0 ? count : Vec{};
    const Vec precision = row.present > 0.0 ? weight : one;
    store(roots + i, weights || counts ? root(used * precision) : used);
    if (weights) log_weight = madd(used, logarithm(precision), log_weight);
    nobs += used;
    present += row.present;
    dropped += row.dropped;
    fault += row.fault;
  }
  tally.nobs += sum(nobs);
  tally.log_weight += sum(log_weight);
  tally.rows += sum(present);
  tally.dropped += sum(dropped);
  tally.fault |= any(fault != 0.0);
}

void scale_rows(const Block& block, size_t width) {
  double* values = block.values;
  for (size_t i = 0, rows = block.rows; i < rows; i += lanes) {
    const Vec roots = load(values + i);
    for (size_t j = 1; j <= width; ++j) {
      double* at = values + j * pitch + i;
      store(at, roots != 0.0 ? load(at) * roots : Vec{});
    }
  }
}

struct Split {
  double squares;
  bool nonzero, inexact;
};

/// Replaces a column by (x - shift) * root, as two terms.
template <bool Moved, bool Weighted>
GRAMFIT_INLINE Split split_column(double* x, double* low, const double* roots, size_t rows,
                                  double shift) {
  Vec squares{};
  Bits nonzero{}, inexact{};
  for (size_t i = 0; i < rows; i += lanes) {
    Pair<Vec> z = widened(load(x + i));
    if constexpr (Moved) {
      const Vec factor = load(roots + i);
      z = exact_sum(z.hi, splat(-shift));
      z = select(factor != 0.0, z, Pair<Vec>{});
      nonzero |= bits(z.hi);
      if constexpr (Weighted) z = z * factor;
      store(x + i, z.hi);
      store(low + i, z.lo);
      inexact |= bits(z.lo);
    } else {
      nonzero |= bits(z.hi);
    }
    squares = madd(z.hi, z.hi, squares);
  }
  return {sum(squares), any(nonzero & INT64_MAX), Moved && any(inexact & INT64_MAX)};
}

void split_columns(const Source& source, const double* shift, const Block& block, double* nonzero) {
  const bool weighted = source.weights || source.counts;
  const auto moved = [&](size_t j) {
    return j > 0 && (weighted || source.drop || shift[j - 1] != 0);
  };
  block.inexact[0] = 0;
  for (size_t j = 0; j <= source.width; ++j) {
    double *x = block.values + j * pitch, *low = block.low + j * pitch;
    const Split split =
        !moved(j)  ? split_column<false, false>(x, low, block.values, block.rows, 0)
        : weighted ? split_column<true, true>(x, low, block.values, block.rows, shift[j - 1])
                   : split_column<true, false>(x, low, block.values, block.rows, shift[j - 1]);
    // No partial sum of a * b exceeds |a| |b|, so an anchor of 1.75^2 > 3 times that will do.
    block.norms[j] = 1.75 * root(split.squares);
    block.inexact[j + 1] = block.inexact[j] + (split.inexact ? 1 : 0);
    if (j > 0 && split.nonzero) nonzero[j - 1] = 1;
  }
  if (block.inexact[source.width + 1] == 0) return;
  for (size_t j = 0; j <= source.width; ++j) {
    if (!moved(j))
      __builtin_memset(block.low + j * pitch, 0, round_up(block.rows) * sizeof(double));
  }
}

void pack(const Source& source, size_t first, Origin origin, Precision precision,
          const Block& block, Tally& tally, double* nonzero) {
  const bool plain = precision == Precision::plain;
  load_columns(source.columns, source.width, source.order, first, block.rows,
               {plain ? origin.shift : nullptr, origin.scale}, block.values + pitch);
  weigh(source, first, block, tally);
  if (!plain) {
    split_columns(source, origin.shift, block, nonzero);
  } else if (source.weights || source.counts || source.drop) {
    scale_rows(block, source.width);
  }
}

}  // namespace
}  // namespace gramfit::kernels
