// Compiled once for each instruction set. It exports one table and nothing else: were an inline
// function or a standard template shared with baseline code, the linker could keep this copy and
// crash older CPUs. So the kernels live in an unnamed namespace and call no library template.
#include "kernels/bidiagonal.hpp"
#include "kernels/in_place.hpp"
#include "kernels/lane_sums.hpp"
#include "kernels/lanes.hpp"
#include "kernels/levels.hpp"
#include "kernels/merge.hpp"
#include "kernels/multiply.hpp"
#include "kernels/pack.hpp"
#include "kernels/panels.hpp"
#include "kernels/quadratic.hpp"
#include "kernels/residuals.hpp"
#include "kernels/rows.hpp"
#include "kernels/windows.hpp"

namespace gramfit::kernels {

const Kernels GRAMFIT_ISA = {
    .name = GRAMFIT_ISA_NAME,
    .lanes = lanes,
    .block_rows = block_rows,
    .pitch = pitch,
    .tiles = {plain_tile, extended_tile},
    .panels = {panel_kernels<false>, panel_kernels<(lanes > 2)>},
    .load = load_columns,
    .load_remainders = load_remainders,
    .read = read,
    .widen = widen,
    .choose_shift = choose_shift,
    .pack = pack,
    .measure = measure,
    .multiply = multiply,
    .add_totals = add_totals,
    .unpack = unpack,
    .centre = centre,
    .merge = merge,
    .merge_row = merge_row,
    .decay = decay,
    .dot = dot,
    .add_multiple = add_multiple,
    .add_matrix_product = add_matrix_product,
    .reflect_rows = reflect_rows,
    .follow_reflections = follow_reflections,
    .slacken = slacken,
    .solve_space = solve_space,
    .solve = solve,
    .square_root = square_root,
    .solve_lanes = solve_lanes,
    .solve_short = solve_short,
    .short_space = short_space,
    .window_space = window_space,
    .run_windows = run_windows,
    .residual_squares = residual_squares,
    .combine_quickly = combine_quickly,
    .combine = combine,
    .finish_sums = finish_sums,
    .write_rows = write_rows,
    .combine_in_place = combine_in_place,
    .combine_each = combine_each,
    .subtract = subtract,
    .add_magnitudes = add_magnitudes,
    .add_products = add_products,
    .transform = transform,
    .centre_rows = centre_rows,
    .row_squares = row_squares,
    .sum_squares = sum_squares,
    .student_sums = student_sums,
    .logarithms = logarithms,
    .weighted_rows = weighted_rows,
    .add_to_levels = add_to_levels,
    .gather_levels = gather_levels,
    .add_pairs = add_pairs,
    .subtract_entries = subtract_entries,
    .subtract_levels = subtract_levels,
};

}  // namespace gramfit::kernels
