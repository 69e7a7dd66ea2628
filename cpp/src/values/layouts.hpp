// How moments and solutions lie in memory.
// Only the views in this folder and the kernels use them. docs/architecture.md has drawings.
#pragma once

#include <cstdint>

#include "support/lines.hpp"

namespace gramfit::detail {

/// The plain pass rounds products to float64. The extended pass keeps them in double-double.
enum class Precision : std::uint8_t { plain, extended };

namespace layout {

/// Centred moments of p columns and k targets in double-double: a plane of high parts, then a
/// plane of low parts. E is double, or a vector that holds one problem in each lane.
template <class E>
struct State {
  E* data;
  size_t p, k;

  // Positions in a plane. Only `weight` and the arrays use their low parts.
  static constexpr size_t weight = 0;      ///< Sum of weight * count.
  static constexpr size_t nobs = 1;        ///< Sum of counts.
  static constexpr size_t log_weight = 2;  ///< Sum of count * log(weight).
  static constexpr size_t rows = 3;        ///< Rows that are present.
  static constexpr size_t dropped = 4;     ///< Rows dropped as missing.
  /// 1 if merges keep a third term of each mean, else 0. Lanes do not hold it.
  static constexpr size_t long_means = 5;
  static constexpr size_t mean = line;  ///< Weighted means, columns then targets.
  /// Whole vectors and panels reach so far above the diagonal.
  static constexpr size_t headroom = 3 * line;

  GRAMFIT_INLINE size_t width() const { return p + k; }
  GRAMFIT_INLINE size_t pitch() const {
    return sizeof(E) == sizeof(double) ? round_up(width()) : width();
  }
  /// What two terms leave of each mean; 0 without `long_means`. Only merges need it.
  GRAMFIT_INLINE size_t third() const { return mean + pitch(); }
  /// Scratch for the vector of a rank-one update.
  GRAMFIT_INLINE size_t gap() const { return mean + 2 * pitch(); }
  /// Column j < p of the centred cross products, valid from row j down. Products of different
  /// targets are never needed, so column p holds each target's own sum of squares.
  /// The columns overlap: each owns its rows from `headroom` above the diagonal to the pitch.
  GRAMFIT_INLINE size_t cross(size_t j) const {
    const size_t top = j > headroom ? j - headroom : 0, unowned = top / line * line;
    return mean + (3 + j) * pitch() - unowned * (top + 1 - (unowned + line) / 2);
  }
  GRAMFIT_INLINE size_t diagonal(size_t j) const { return cross(j < p ? j : p) + j; }
  GRAMFIT_INLINE size_t low() const { return cross(p) + pitch(); }
  GRAMFIT_INLINE size_t size() const { return 2 * low(); }
};

/// Positions in the record of one solved problem.
struct Record {
  size_t params;  ///< How many, the intercept included.
  size_t targets;

  static constexpr size_t nobs = 0;
  static constexpr size_t log_weight = 1;
  static constexpr size_t rank = 2;
  static constexpr size_t condition = 3;
  /// The parameter of the intercept or the first constant column, counted from 1; 0 if none.
  static constexpr size_t constant = 4;

  GRAMFIT_INLINE size_t rss(size_t target) const { return 5 + target * (2 + 3 * params); }
  GRAMFIT_INLINE size_t explained(size_t target) const { return rss(target) + 1; }
  GRAMFIT_INLINE size_t values(size_t target) const { return rss(target) + 2; }
  /// What rounding took from the values. Predictions add it back.
  GRAMFIT_INLINE size_t low(size_t target) const { return values(target) + params; }
  GRAMFIT_INLINE size_t errors(size_t target) const { return low(target) + params; }
  GRAMFIT_INLINE size_t size() const { return rss(targets); }
};

/// Whether the solver has marked a target as weak. See `Problem::mark_weak`.
GRAMFIT_INLINE bool is_marked(double rss) { return rss <= 0 && __builtin_signbit(rss) != 0; }

/// Writes the record of a fit that has too few rows.
GRAMFIT_INLINE void leave_unmade(Record at, double nobs, double* record) {
  for (size_t i = 0; i < at.size(); ++i) record[i] = __builtin_nan("");
  record[Record::nobs] = nobs;
  record[Record::rank] = 0;
}

/// Positions in the inverse Cholesky factor of one problem. With B the upper triangle and zeros
/// for its aliased columns, B B' inverts the cross products of the slopes. An aliased column
/// holds the combination of columns that vanishes.
struct Factor {
  size_t p;

  static constexpr size_t weight = 0;  ///< The sum of weight * count.

  GRAMFIT_INLINE size_t pivots() const { return 1; }  ///< 1 / residual norm; 0 if aliased.
  /// mean' B, to full precision, which a product of the rounded numbers would lack.
  GRAMFIT_INLINE size_t offsets() const { return 1 + p; }
  /// An aliased column has no offset. In its place is the most that rounding could make of the norm
  /// of its combination.
  GRAMFIT_INLINE size_t alias_bound(size_t j) const { return offsets() + j; }
  GRAMFIT_INLINE size_t column(size_t j) const { return 1 + 2 * p + j * (j + 1) / 2; }
  GRAMFIT_INLINE size_t size() const { return column(p); }
};

/// Positions in the *centre* of one fit among many: what it needs to stand alone, beside its record
/// and its factor. It lies just after the factor.
struct Centre {
  size_t width;  ///< Columns and targets.

  static constexpr size_t dropped = 0;
  static constexpr size_t extended = 1;  ///< 1 or 0.
  static constexpr size_t means = 2;
  GRAMFIT_INLINE size_t low() const { return means + width; }
  GRAMFIT_INLINE size_t size() const { return low() + width; }
};

/// E is as in `State`.
template <class E>
GRAMFIT_INLINE void write_centre(State<E> state, Precision precision, E* out) {
  const Centre at{state.width()};
  out[at.dropped] = state.data[state.dropped];
  out[at.extended] = E{} + (precision == Precision::extended ? 1 : 0);
  for (size_t j = 0; j < at.width; ++j) {
    out[at.means + j] = state.data[state.mean + j];
    out[at.low() + j] = state.data[state.low() + state.mean + j];
  }
}

}  // namespace layout
}  // namespace gramfit::detail
