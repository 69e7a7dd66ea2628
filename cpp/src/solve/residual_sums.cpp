#include "solve/residual_sums.hpp"

#include "solve/stages.hpp"

namespace gramfit::detail {

ResidualSums::ResidualSums(const Rows& rows, const double* scale, size_t width, size_t count,
                           double work_per_row, Callback<const RowBlock&, size_t, bool&> write,
                           Workers& workers)
    : width_(width) {
  const auto visit = [&](const RowBlock& block, RowTotals& totals) {
    const double *r = block.spare(0), *roots = block.roots();
    double *weighted = block.spare(Stages::columns), *ones = block.spare(Stages::columns + 1);
    for (size_t index = 0; index < count; ++index) {
      DoubleDouble* sums = &totals.pairs[index * (width + extra_sums)];
      bool flag = sums[width + of_flags].hi > 0;
      write(block, index, flag);
      for (size_t i = 0, end = round_up(block.rows, cpu().lanes); i < end; ++i) {
        const double product = r[i] * roots[i] * roots[i];
        weighted[i] = roots[i] != 0 ? product : 0;
        ones[i] = 1;
      }
      cpu().add_products(block.column(0), block.remainders(0), width, block.rows, weighted, sums);
      cpu().add_products(ones, nullptr, 1, block.rows, weighted, sums + width + of_values);
      cpu().add_products(r, nullptr, 1, block.rows, weighted, sums + width + of_squares);
      sums[width + of_flags].hi += flag ? 1 : 0;
    }
  };
  const double each = work_per_row + work::double_double_term * real(width + extra_sums);
  sums_ = each_block(rows, workers,
                     {.spare = Stages::columns + 2,
                      .work_per_row = real(count) * each,
                      .visit = visit,
                      .pairs = count * (width + extra_sums),
                      .scale = scale})
              .pairs;
}

}  // namespace gramfit::detail
