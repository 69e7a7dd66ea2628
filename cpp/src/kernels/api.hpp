// The table of functions that each build of the kernels exports.
// Kernels allocate nothing and check nothing: callers bring the memory, aligned to `line`.
#pragma once

#include "kernels/arguments.hpp"
#include "kernels/level_arguments.hpp"

namespace gramfit::kernels {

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

struct Kernels {
  const char* name;
  size_t lanes, block_rows, pitch;
  TileLimits tiles[2];     ///< By Precision.
  PanelKernels panels[2];  ///< For a CPU whose additions share the multipliers' units, and not.

  /// Reads positions [first, first + rows) of `count` columns. `origin` may be empty.
  void (*load)(const Column* columns, size_t count, const size_t* order, size_t first, size_t rows,
               Origin origin, double* out);
  /// Given a source's columns as they were loaded, scaled but not shifted, writes what rounding
  /// took from them. Returns false, and writes nothing, if no value is large enough to have
  /// rounded.
  bool (*load_remainders)(const Source& source, size_t first, size_t rows, const double* scale,
                          const double* values, double* out);
  /// Loads the next block, fills its column 0 and counts its rows. Positions must not go back.
  /// Returns whether any value has a remainder. If so, `block.low` has those of every column.
  bool (*read)(Reader& reader, size_t first, const Block& block, Tally& tally);
  /// Converts values of the type and the stride of a column. Returns false for an integer past
  /// 2^51.
  bool (*widen)(const Column& like, const void* from, size_t count, double* out);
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
  void (*centre)(const double* shift, State<double> out, Parallel parallel);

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
  void (*reflect_rows)(const ReflectedRows& rows, const Reflection& step);
  /// Only the reflections, for many steps. Their vectors lie as the rows do.
  void (*follow_reflections)(const ReflectedRows& rows, const double* vectors, size_t steps);
  void (*slacken)(const Slackening& job);
  /// Doubles of workspace for `solve`, or for `solve_lanes` and its states if `in_lanes`.
  size_t (*solve_space)(size_t p, size_t k, Precision precision, bool in_lanes);
  void (*solve)(State<double> state, const Problem& problem, Precision precision, double* space,
                double* record, double* factor);
  /// Writes the lower triangle of the Cholesky factor of centred moments, in rows that lie
  /// `out_pitch` apart, and its inverse to `factor` if that is given. `space` as for `solve`.
  void (*square_root)(State<double> state, const Problem& problem, Precision precision,
                      double* space, double* out, size_t out_pitch, double* factor);
  /// Solves up to `lanes` consecutive states at once, in extended precision. Each factor is
  /// followed by its centre.
  void (*solve_lanes)(State<double> first, size_t count, const Problem& problem, double* space,
                      double* const* records, double* const* factors);
  /// The same from rows, with `short_space` doubles of workspace. Returns a bit for each problem
  /// whose values were not finite or out of range, so that its record is of no use.
  unsigned (*solve_short)(const ShortProblems& job, const Problem& problem, double* space,
                          double* const* records, double* const* factors);
  size_t (*short_space)(size_t p, size_t k);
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
  /// else rows are contiguous. It replaces only what is NaN in `out`. `scratch` is two columns.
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

  void (*weighted_rows)(const WeightedRows& job, Precision precision);
  /// For each entry, adds its value times its row's line to its slot's line of the table.
  void (*add_to_levels)(const Entries& entries, const double* rows, size_t step,
                        Precision precision, double* table);
  /// Writes a line for each row: the sum of its entries' values times their slots' lines.
  void (*gather_levels)(const Entries& entries, const double* table, size_t step, double* rows);
  /// Adds the weighted products of each row's entries.
  void (*add_pairs)(const Entries& entries, PairCells at, Triple<double>* cells);
  /// As `subtract`, with a slope for each slot. It leaves the two terms as they come.
  void (*subtract_entries)(const Entries& entries, const DoubleDouble* slopes, double* left);
  void (*subtract_levels)(const LevelLines& job);
};

extern const Kernels baseline, avx2, avx512;

}  // namespace gramfit::kernels
