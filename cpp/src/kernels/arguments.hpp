// What the kernels take and give.
#pragma once

#include <cstdint>

#include "gramfit/views.hpp"
#include "support/fences.hpp"
#include "support/parallel.hpp"
#include "values/double_double.hpp"
#include "values/generated.hpp"
#include "values/layouts.hpp"
#include "values/margins.hpp"
#include "values/ranges.hpp"

namespace gramfit::kernels {

using namespace detail;
using layout::Factor;
using layout::Record;
using layout::State;

/// The longest block of the extended pass. On repeated values its error grows with the square of
/// the length, and at twice this, exact aliasing is now and then missed.
inline constexpr size_t extended_rows = 128;

GRAMFIT_INLINE std::ptrdiff_t value_size(Type type) {
  constexpr std::int8_t sizes[] = {8, 4, 1, 2, 4, 8, 1, 2, 4, 8, 1, 8};
  return sizes[static_cast<int>(type)];
}

GRAMFIT_INLINE bool is_long_integer(Type type) { return type == Type::i64 || type == Type::u64; }

/// The rows of a job: the columns of X, then those of y.
struct Source {
  const Column* columns = nullptr;
  size_t width = 0;
  const Column* weights = nullptr;
  const Column* counts = nullptr;
  const size_t* order = nullptr;  ///< If given, position i is row order[i].
  bool drop = false;
  /// Whether a column may need two terms, as an integer past 2^53 does: the nearest double, and
  /// its *remainder*.
  bool long_integers = false;
};

/// What a pass counts beside the products.
struct Tally {
  double nobs = 0, log_weight = 0, rows = 0, dropped = 0;
  bool fault = false;  ///< Some value is invalid; the caller looks for it.
  bool weak = false;   ///< Some window has a target that is marked as weak.

  GRAMFIT_INLINE void operator+=(const Tally& other) {
    nobs += other.nobs;
    log_weight += other.log_weight;
    rows += other.rows;
    dropped += other.dropped;
    fault |= other.fault;
    weak |= other.weak;
  }
};

/// Up to `Kernels::block_rows` rows, column by column, `Kernels::pitch` doubles apart and padded
/// with zeros to whole vectors. Column 0 is the root of each row's weight, 0 for an absent row;
/// the source's columns follow. Then come two more, `scratch`, for the weights and the counts.
struct Block {
  double* values = nullptr;
  double* scratch = nullptr;
  double* low = nullptr;  ///< Second terms, like `values`. The plain pass has none.
  /// In the extended pass, a multiple of each column's norm. For panels, its `ColumnSums`.
  double* norms = nullptr;
  double* inexact = nullptr;  ///< Extended only: how many columns before each have second terms.
  size_t rows = 0;
};

/// Each source column x is read as x * scale - shift.
struct Origin {
  const double* shift = nullptr;
  const double* scale = nullptr;
};

/// The products of block columns [row, row + height) with [column, column + width). A tile on
/// the diagonal has its triangle only. Its totals are vectors of high and low parts in turn.
struct Tile {
  size_t offset;
  std::uint32_t row, column;
  std::uint8_t height, width;
};

struct TileLimits {
  size_t height, width;
};

/// Memory to prefetch while computing on a block: *strips* of as many doubles as it has rows.
struct Ahead {
  const char* const* strips = nullptr;
  size_t count = 0;
};

/// The products of a few neighbouring variables, from `first` on, with the first `columns` columns.
/// Its totals have a high and a low part for each variable, in runs: the variables' sums, their
/// squares, and then their products with each column.
struct Panel {
  size_t offset, first, columns;
};
/// A panel's columns come in multiples of this, so a block for panels has spare ones at its end.
inline constexpr size_t panel_step = 4, spare_columns = panel_step - 1;

/// Some panels, and the columns [left, right) to multiply them by.
struct PanelPatch {
  const Panel *begin, *end;
  size_t left, right;
  bool far;  ///< The block is not in the second-level cache.
};

GRAMFIT_INLINE constexpr size_t column_sums_pitch(size_t width) { return round_up(width) + line; }
GRAMFIT_INLINE constexpr size_t column_sums_size(size_t width) {
  return line + 4 * column_sums_pitch(width);
}

/// Which rows to read, and a factor for each if `roots` is given.
struct ReadRange {
  const size_t* order;
  size_t first, rows;
  const double* roots;
  bool prefetched = false;  ///< They were asked for while the block before was worked on.
};

/// How to read one column, or a few adjacent ones of a row-major array. Row i of the first lies at
/// the address `base + i * stride`.
struct ReadStep {
  void (*read)(const ReadStep& step, const ReadRange& range, double* out);
  const Column* column;
  std::uintptr_t base;
  std::ptrdiff_t stride;
  size_t count, place;  ///< `place` is the block column that it fills first.
  size_t end;           ///< The step holds for rows before this one.
  Origin origin;        ///< From its first column on. It always has shifts.
};

/// Reads a source block by block. It works out how only once, or once for each piece of a chunked
/// column, since blocks of narrow data last some 100 ns.
struct Reader {
  Source source;
  Origin origin;
  size_t block_rows;
  size_t distance;  ///< How many rows ahead to prefetch; 0 for not at all.
  size_t end;       ///< No position from here on is prefetched.
  void* memory;     ///< `reader_size` doubles.

  size_t factor_steps = 0, steps = 0, strips = 0, planned_end = 0;
  Ahead ahead = {};  ///< For the block that was read last.
};

struct Problem {
  bool intercept = true;
  const double* rounding = nullptr;  ///< For each column, t of the aliasing rule.
  bool centred_rule = false;         ///< Judge aliasing by the norms that the margins use.
  double ridge = 0;                  ///< Added to the diagonal of the slopes.
  double aliased_value = 0;          ///< The coefficient of an aliased column.
  /// Negate the rss of a weak target, be it 0, for the caller to repair from the rows.
  bool mark_weak = false;
  /// A column is dropped as well if the earlier ones leave no more than this share of its norm.
  double least_share = 0;
  Parallel parallel = {};
  /// If other columns have been taken out of these: for each, the least s of the aliasing rule.
  const double* least_slack = nullptr;
  /// If given, a single solve also writes the Cholesky factor here, as rows of p doubles: one for
  /// each column, and then each target's effects. What lies above the diagonal is left as it is.
  double* root = nullptr;
};

/// Element (i, j) is at `data[i * row_step + j * column_step]`.
struct Strided {
  const double* data;
  size_t row_step, column_step;
};

struct Range {
  size_t begin, end;
};

/// Which part of a matrix may be other than zero. The zeros near its diagonal are read.
enum class Triangle : std::uint8_t { none, lower, upper };

/// out += sign * left * right, for some rows and columns of `out` and some terms of their sums.
/// `out` and `left` are column-major, and their rows are taken in whole vectors.
struct MatrixProduct {
  double* out;
  size_t out_pitch;
  const double* left;
  size_t left_pitch;
  Strided right;
  Range rows, columns, terms;
  double sign = 1;
  Triangle left_shape = Triangle::none;
  bool lower_only = false;  ///< What lies above the diagonal of `out` is not wanted.
};

/// Rows of whole cache lines, which lie `pitch` apart and end there. Each is to be reflected by
/// I - v v', where the v of step k is as long as a row and has zeros before element k.
struct ReflectedRows {
  double* rows;
  size_t count, pitch;
};

/// Step k of a bidiagonalisation. A row's element of `u` becomes its own element k, less `above`
/// times the old one. From k on, `products` becomes the sum of the rows times those.
struct Reflection {
  size_t k;
  const double* v;
  double above;
  double *u, *products;
};

/// What one penalty makes of the leverage of a block's rows. With q a row's `size` coordinates, let
/// v[j] = q[j] - multipliers[j] v[j - 1]. Its *slack* is that without a penalty, plus its weight
/// times the sum of shares[j] v[j]^2.
struct Slackening {
  const double* q;
  size_t size, rows;
  const double *multipliers, *shares;
  const double *slacks, *weights;
  /// `out` receives these over the slacks, and 0 where they are 0.
  const double* factors;
  double* out;
};

/// The function intercept + slopes' x. `low` may be null.
struct Linear {
  size_t p;
  double intercept, intercept_low;
  const double *slopes, *low;
  /// What a result's error is to be held against, beside the result itself. By default each result
  /// is right to its last digit.
  double floor = -__builtin_inf();
};

/// Floats whose columns or else rows are contiguous. Strides are in bytes.
struct FloatArray {
  const Column* columns;  ///< If given, they take the place of `data` and `column_stride`.
  const void* data;
  std::ptrdiff_t row_stride, column_stride;
  Type type;
};

/// Predictions for some rows of an array, or y minus them. `y` and `out` start at the first row.
struct QuickJob {
  FloatArray x;
  Linear model;
  size_t first, rows;
  const void* y;    ///< Doubles, or null.
  double* out;      ///< It may be null if `y` is not.
  bool far = true;  ///< The array is too large for the caches.
  /// After giving up, still write every result that is plain, and NaN for those left undone.
  bool to_the_end = false;
};

/// Up to `lanes` problems, each read into a block of its own, of at most `extended_rows`.
struct ShortProblems {
  size_t p, k;
  bool weighted;
  size_t count;
  const double* const* blocks;
  const size_t* rows;
  const Tally* tallies;
  Ahead ahead;
};

/// How far windows reach back: so many rows, or to `firsts[position]` if that is given.
struct Reach {
  size_t length;
  const size_t* firsts = nullptr;

  /// The first position in the window that ends at `position`, but none before `start`.
  GRAMFIT_INLINE size_t first_in(size_t position, size_t start) const {
    if (firsts) return firsts[position] > start ? firsts[position] : start;
    return position - start < length ? start : position + 1 - length;
  }
};

/// Consecutive windows of one series. Window t of `count` is a faded sum of the end of the *tail*,
/// then `core`, then the positions from `head` to `head + t`.
struct WindowRun {
  size_t tail, tail_end, head, count;
  size_t first_output = 0;       ///< Earlier windows are not solved.
  const double* core = nullptr;  ///< A State, faded as far as the position before `head`, or null.
  double tail_fade = 1;          ///< By how much the tail's last row has faded there.
  double* total = nullptr;       ///< If given, receives the State of the last window.
};

/// Where the fit of the window that ends at each position goes.
struct WindowOutput {
  double* records = nullptr;      ///< Null to solve nothing.
  double* factors = nullptr;      ///< If wanted, each with its centre.
  const size_t* order = nullptr;  ///< The place of each position; by default they follow `first`.
  size_t first = 0;

  GRAMFIT_INLINE size_t place(size_t position) const {
    return order ? order[position] : position - first;
  }
};

struct WindowJob {
  Source source;
  size_t p, k;
  Problem problem;
  Reach reach;
  size_t tail_length;  ///< The most in any run.
  /// By how much a row fades in one step, or in the step to each position if `steps` is given.
  double step;
  const double* steps;
  double min_rows;
  WindowOutput out;
  const double* target_low;  ///< If given, second terms for the only target, by row.
};

/// Where to sample stretch i of the rows: at irregular places, so that periodic data cannot hide.
GRAMFIT_INLINE constexpr size_t scattered(size_t i, size_t length) {
  // Steps of the golden ratio never come near repeating.
  constexpr size_t places = 256, golden_step = 157, first_place = 79;
  return length * ((i * golden_step + first_place) % places) / places;
}

/// Strips to prefetch: enough for rows that are twice as long as the columns in use, or a few
/// lines.
GRAMFIT_INLINE constexpr size_t ahead_capacity(size_t width) { return 2 * width + 4 * line; }

GRAMFIT_INLINE constexpr size_t reader_size(size_t width) {
  return round_up(fenced(width + 2) * sizeof(ReadStep) / sizeof(double) +
                  3 * fenced(ahead_capacity(width)));
}

}  // namespace gramfit::kernels
