// Makes a block ready to multiply: shifted, scaled by the root of each weight, absent rows zero.
//
// The root is rounded. That fits the exact rows under weights changed in their last bit, which
// moves no parameter by more than sqrt(n) * 1e-16 standard errors, whatever the conditioning.
#pragma once

#include "kernels/double_double.hpp"
#include "kernels/presence.hpp"
#include "kernels/reader.hpp"
#include "kernels/shift.hpp"

namespace gramfit::kernels {
namespace {

GRAMFIT_INLINE bool read_remainders(const Reader& reader, size_t first, const Block& block) {
  return reader.source.long_integers && block.low &&
         load_remainders(reader.source, first, block.rows, reader.origin.scale,
                         block.values + pitch, block.low + pitch);
}

bool read(Reader& reader, size_t first, const Block& block, Tally& tally) {
  read_values<false>(reader, first, block);
  count_rows(reader.source, block, false, tally);
  return read_remainders(reader, first, block);
}

void choose_shift(const Source& source, size_t first, size_t rows, Precision precision,
                  const double* scale, Block block, void* memory, double* shift) {
  // From `least_scattered` rows on, a sample from all over is worth its cache misses.
  constexpr size_t sample_rows = 32, least_scattered = 8192;
  Source sample = source;
  size_t picks[sample_rows];
  block.rows = lesser(rows, sample_rows);
  if (rows >= least_scattered) {
    const size_t stretch = rows / sample_rows;
    for (size_t i = 0; i < sample_rows; ++i) {
      const size_t at = first + i * stretch + scattered(i, stretch);
      picks[i] = source.order ? source.order[at] : at;
    }
    sample.order = picks;
    first = 0;
  } else {
    first += (rows - block.rows) / 2;  // Neighbours are quicker to read, and a miss costs little.
  }
  Tally ignored;
  Reader reader{sample, {nullptr, scale}, block_rows, 0, 0, memory};
  read(reader, first, block, ignored);
  guess_shift(block, source.width, precision, shift);
}

struct Split {
  bool nonzero, inexact;
};

/// Replaces a column by (x - shift) * root, as two terms. If Long, `low` has its remainders.
template <bool Shifted, bool Weighted, bool Long = false>
GRAMFIT_INLINE Split split_column(double* x, double* low, const double* roots, size_t rows,
                                  double shift) {
  Bits nonzero{}, inexact{};
  for (size_t i = 0; i < rows; i += lanes) {
    const Vec factor = load(roots + i);
    Pair<Vec> z = widened(load(x + i));
    if constexpr (Shifted) z = exact_sum(z.hi, factor != 0.0 ? splat(-shift) : Vec{});
    if constexpr (Long) z = exact_sum(z.hi, z.lo + load(low + i));
    nonzero |= bits(z.hi);
    if constexpr (Weighted) z = Shifted ? z * factor : exact_product(z.hi, factor);
    store(x + i, z.hi);
    store(low + i, z.lo);
    inexact |= bits(z.lo);
  }
  return {any(nonzero & INT64_MAX), any(inexact & INT64_MAX)};
}

/// No partial sum of a * b exceeds |a| |b|, so an anchor of this squared, over 3, times that never
/// changes by a factor of two.
constexpr double anchor_root = 1.75;

/// Sets the norms of Count columns, times that.
template <size_t Count>
GRAMFIT_INLINE void measure_columns(const double* x, size_t rows, double* norms) {
  Vec squares[Count] = {};
  for (size_t i = 0; i < rows; i += lanes) {
    GRAMFIT_UNROLL for (size_t c = 0; c < Count; ++c) {
      const Vec z = pinned(load(x + c * pitch + i));
      squares[c] = madd(z, z, squares[c]);
    }
  }
  store(norms, anchor_root * root(sum_each<Count>(squares)));
}

GRAMFIT_INLINE void measure_block(const Block& block, size_t first, size_t columns) {
  const size_t rows = block.rows;
  size_t j = first;
  for (; j + lanes <= columns; j += lanes)
    measure_columns<lanes>(block.values + j * pitch, rows, block.norms + j);
  for (; j + group <= columns; j += group)
    measure_columns<group>(block.values + j * pitch, rows, block.norms + j);
  for (; j < columns; ++j) measure_columns<1>(block.values + j * pitch, rows, block.norms + j);
}

void measure(const Block& block, size_t width) {
  __builtin_memset(block.inexact, 0, (width + 2) * sizeof(double));
  measure_block(block, 1, width + 1);
}

bool has_value(const double* x, size_t rows) {
  Bits seen{};
  for (size_t i = 0; i < rows; i += lanes) seen |= bits(load(x + i));
  return any(seen & INT64_MAX);
}

void split_columns(const Source& source, const double* shift, const Block& block, bool remainders,
                   double* nonzero) {
  const bool weighted = source.weights || source.counts;
  const auto is_split = [&](size_t j) { return weighted || remainders || shift[j - 1] != 0; };
  const size_t rows = block.rows, columns = source.width + 1;
  double inexact = block.inexact[0] = block.inexact[1] = 0;
  for (size_t j = 1; j < columns; ++j) {
    double *x = block.values + j * pitch, *low = block.low + j * pitch;
    const double by = shift[j - 1];
    if (is_split(j)) {
      const Split split = remainders
                              ? split_column<true, true, true>(x, low, block.values, rows, by)
                          : !weighted ? split_column<true, false>(x, low, block.values, rows, by)
                          : by != 0   ? split_column<true, true>(x, low, block.values, rows, by)
                                      : split_column<false, true>(x, low, block.values, rows, by);
      if (split.nonzero) nonzero[j - 1] = 1;
      if (split.inexact) inexact += 1;
    }
    block.inexact[j + 1] = inexact;
  }
  measure_block(block, 0, columns);
  for (size_t j = 1; j < columns; ++j) {
    if (nonzero[j - 1] == 0 && (block.norms[j] != 0 || has_value(block.values + j * pitch, rows)))
      nonzero[j - 1] = 1;
  }
  for (size_t j = 0; inexact > 0 && j < columns; ++j) {
    if (j == 0 || !is_split(j))
      __builtin_memset(block.low + j * pitch, 0, round_up(rows) * sizeof(double));
  }
}

void pack(Reader& reader, size_t first, double* shift, bool guess, Precision precision,
          const Block& block, Tally& tally, double* nonzero) {
  const Source& source = reader.source;
  if (precision == Precision::plain && (source.weights || source.counts)) {
    read_values<true>(reader, first, block);
  } else {
    read_values<false>(reader, first, block);
  }
  count_rows(source, block, true, tally);
  if (guess) guess_shift(block, source.width, precision, shift);
  if (precision == Precision::extended)
    split_columns(source, shift, block, read_remainders(reader, first, block), nonzero);
}

}  // namespace
}  // namespace gramfit::kernels
