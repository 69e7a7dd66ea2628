// The table of functions that each build of the kernels exports, and their arguments.
// Kernels allocate nothing and check nothing: callers bring the memory, aligned to `line`.
#pragma once

#include <cstdint>

#include "gramfit/views.hpp"
#include "support/fences.hpp"
#include "support/parallel.hpp"
#include "values/double_double.hpp"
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

/// The rows of a job: the columns of X, then those of y.
struct Source {
  const Column* columns = nullptr;
  size_t width = 0;
  const Column* weights = nullptr;
  const Column* counts = nullptr;
  const size_t* order = nullptr;  ///< If given, position i is row order[i].
  bool drop = false;
  /// Whether a column has 64-bit integers. One past 2^53 is read as two terms: the nearest double,
  /// and its *remainder*.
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

struct PanelKernels {
  size_t width, rows;  ///< Of a panel.
  bool paired;
  /// Readies a packed block of `width` variables. Unless `with_roots`, it clears column 0.
  void (*balance)(const Block& block, size_t width, bool with_roots);
  void (*multiply)(const Block& block, size_t width, const PanelPatch& patch, double* totals,
                   Ahead ahead);
  /// Writes columns [left, right) of moments about 0, from all the panels.
  void (*unpack)(const PanelPatch& patch, const double* totals, State<double> out);
};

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
};

/// Consecutive windows of one series. Window t of `count` is a decayed sum of the positions from
/// `tail + t` to `tail_end`, then `core`, then the positions from `head` to `head + t`.
/// Positions before `start` are empty. The core has faded as far as the position before `head`.
struct WindowRun {
  std::ptrdiff_t start, tail, head;
  size_t count;
  size_t first_output;  ///< Earlier windows are not solved.
  const double* core;   ///< A State, or null.
  double* total;        ///< If given, receives the State of the last window.
};

/// Where the fit of the window that ends at each position goes.
struct WindowOutput {
  double* records = nullptr;      ///< Null to solve nothing.
  double* factors = nullptr;      ///< If wanted.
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
  size_t length;       ///< The most windows in a run.
  size_t tail_length;  ///< tail_end - tail, the same in every run.
  size_t core_length;  ///< head - tail_end.
  double log_decay;    ///< Of the factor by which a row fades in one step.
  double min_rows;
  WindowOutput out;
  const double* target_low;  ///< If given, second terms for the only target, by row.
};

struct Kernels {
  const char* name;
  size_t lanes, block_rows, pitch;
  TileLimits tiles[2];     ///< By Precision.
  PanelKernels panels[2];  ///< For a CPU whose additions share the multipliers' units, and not.

  /// Reads positions [first, first + rows) of `count` columns. `origin` may be empty.
  void (*load)(const Column* columns, size_t count, const size_t* order, size_t first, size_t rows,
               Origin origin, double* out);
  /// Loads the next block, fills its column 0 and counts its rows. Positions must not go back.
  /// Returns whether any value has a remainder. If so, `block.low` has those of every column.
  bool (*read)(Reader& reader, size_t first, const Block& block, Tally& tally);
  /// Picks a shift near each column's mean from a sample of the rows.
  void (*choose_shift)(const Source& source, size_t first, size_t rows, Precision precision,
                       const double* scale, Block block, void* reader_memory, double* shift);
  /// Reads a block and scales its rows. In the extended pass, whose reader must not shift, this
  /// does, by a `shift` that it first picks from this block if `guess`. It also sets `nonzero[j]`
  /// once column j has shown a value, even one whose square underflows.
  void (*pack)(Reader& reader, size_t first, double* shift, bool guess, Precision precision,
               const Block& block, Tally& tally, double* nonzero);
  /// Readies for the extended pass a block that was filled by other means, with one term each. It
  /// does not read column 0.
  void (*measure)(const Block& block, size_t width);
  /// Adds a block's products to the totals of tiles [begin, end). `end` must be readable.
  void (*multiply)(const Block& block, Precision precision, const Tile* begin, const Tile* end,
                   double* totals, Ahead ahead);
  /// So many high parts lie `together`, and then their low parts.
  void (*add_totals)(double* totals, const double* more, size_t size, size_t together);
  /// Writes totals as moments about 0, all but the means and the tallies.
  void (*unpack)(const Tile* begin, const Tile* end, const double* totals, State<double> out);
  /// Centres such moments of columns from which `shift` was subtracted, and writes the means.
  void (*centre)(const double* shift, State<double> out);

  void (*merge)(State<double> into, State<double> other);
  /// The same for one row, of weight * count `weight`, but for the tallies. Unless it is
  /// `checked`, a row with an unusual value is left out, and false is returned. `low` may give
  /// second terms for x and then y.
  bool (*merge_row)(State<double> into, const double* x, const double* y, const double* low,
                    double weight, bool checked);
  void (*decay)(State<double> state, double factor);

  double (*dot)(const double* a, const double* b, size_t size);
  /// out += factor * a.
  void (*add_multiple)(const double* a, double factor, size_t size, double* out);
  void (*add_matrix_product)(const MatrixProduct& job);
  /// Doubles of workspace for `solve`, or for `solve_lanes` and its states if `in_lanes`.
  size_t (*solve_space)(size_t p, size_t k, Precision precision, bool in_lanes);
  void (*solve)(State<double> state, const Problem& problem, Precision precision, double* space,
                double* record, double* factor);
  /// Writes the lower triangle of the Cholesky factor of centred moments, in rows that lie
  /// `out_pitch` apart, and its inverse to `factor` if that is given. `space` as for `solve`.
  void (*square_root)(State<double> state, const Problem& problem, Precision precision,
                      double* space, double* out, size_t out_pitch, double* factor);
  /// Solves up to `lanes` consecutive states at once, in extended precision.
  void (*solve_lanes)(State<double> first, size_t count, const Problem& problem, double* space,
                      double* const* records, double* const* factors);
  size_t (*window_space)(const WindowJob& job);
  /// Works through up to `lanes` runs at once. Tallies faults, and the rows dropped from heads.
  Tally (*run_windows)(const WindowJob& job, const WindowRun* runs, size_t count, double* space);

  /// The weighted sum of squared residuals at `params`, and if wanted X'W times the residuals.
  double (*residual_squares)(State<double> state, size_t target, bool intercept,
                             const double* params, double* score);

  /// Also adds the squares of any residuals to `squares`. Returns false if it gave up, because
  /// there are few rows, a result is not finite, or many need more than float64.
  bool (*combine_quickly)(const QuickJob& job, double& squares);
  /// Predictions for a loaded block, or y minus them. `y` may be null.
  void (*combine)(const double* x, size_t rows, const Linear& model, const double* y, double* out,
                  Ahead ahead);
  /// The same, given in `out` the plain sums of the slopes' terms. `scale` times `bounds` is at
  /// least the sum of their magnitudes.
  void (*finish_sums)(const double* x, size_t rows, const Linear& model, const double* y,
                      const double* bounds, double scale, double* out);
  /// Writes `count` columns of a block as rows that lie `out_pitch` apart. Returns whether every
  /// value is finite.
  bool (*write_rows)(const double* columns, size_t count, size_t rows, double* out,
                     size_t out_pitch);
  /// As `combine`, to the last digit, for 8 or more columns of floats of one type, whose columns or
  /// else rows are contiguous. `scratch` is two columns.
  void (*combine_in_place)(const Column* columns, const Linear& model, size_t first, size_t rows,
                           const double* y, double* scratch, double* out, Ahead ahead);
  /// Predictions for a loaded block where row i has the parameters at params[i], their low parts
  /// after them. A NaN slope counts as 0. `low` has the remainders of x, or is null.
  void (*combine_each)(const double* x, const double* low, size_t p, size_t rows, bool intercept,
                       const double* const* params, double* out);
  /// Takes a model's predictions for a loaded block from `left`, which is two columns: the high and
  /// the low terms. `low` has the remainders of x, or is null.
  void (*subtract)(const double* x, const double* low, size_t rows, const Linear& model,
                   double* left);
  /// Adds the sum of factors[j] * |column j| to `out`.
  void (*add_magnitudes)(const double* x, size_t p, size_t rows, const double* factors,
                         double* out);
  /// Adds the product of each column with u to its total.
  /// Rows where u is 0 may hold anything.
  void (*add_products)(const double* x, const double* low, size_t p, size_t rows, const double* u,
                       DoubleDouble* totals);
  /// out = x M, for `count` columns of M. Column j is zero from `lengths[j]` on, and the lengths
  /// do not decrease.
  void (*transform)(const double* x, size_t rows, Strided matrix, const size_t* lengths,
                    size_t count, double* out);
  /// out = (x - means) times a factor for each row, and 0 where that is 0 whatever x holds. The
  /// means, the factors and the `remainders` of x may each be null.
  void (*centre_rows)(const double* x, const double* remainders, size_t count, size_t rows,
                      const DoubleDouble* means, const double* factors, double* out);
  /// The sum of each row's squares.
  void (*row_squares)(const double* x, size_t count, size_t rows, double* out);
  /// The sum of (root * value)^2 over the rows whose root is not 0.
  double (*sum_squares)(const double* values, const double* roots, size_t rows);
  /// With t = weight * (residual * inverse)^2, adds the sums of count times log(1 + t), t / (1 +
  /// t), t / (1 + t)^2 and 1 to `totals`.
  void (*student_sums)(const double* residuals, const double* weights, const double* counts,
                       size_t rows, double inverse, double* totals);
  /// Natural logarithms of positive numbers, in place. The array is padded to `line`.
  void (*logarithms)(double* values, size_t count);
};

/// Where to sample stretch i of the rows: at irregular places, so that periodic data cannot hide.
GRAMFIT_INLINE constexpr size_t scattered(size_t i, size_t length) {
  return length * ((i * 157 + 79) % 256) / 256;
}

GRAMFIT_INLINE constexpr size_t ahead_capacity(size_t width) { return 2 * width + 32; }

GRAMFIT_INLINE constexpr size_t reader_size(size_t width) {
  return round_up(fenced(width + 2) * sizeof(ReadStep) / sizeof(double) +
                  3 * fenced(ahead_capacity(width)));
}

extern const Kernels baseline, avx2, avx512;

}  // namespace gramfit::kernels
