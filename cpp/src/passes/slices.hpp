// Passes whose sums are tables. Each *slice* of the rows has a table of its own, so there are only
// as many as the rows repay. That depends on the sizes alone, never on the threads.
#pragma once

#include <algorithm>
#include <bit>

#include "passes/row_pass.hpp"

namespace gramfit::detail {

/// `work` is that of all rows, and `table_size` the doubles that a slice must clear and add.
inline size_t count_slices(double work, size_t table_size) {
  constexpr double most_slices = 64, rows_over_table = 4;
  const double table_work = work::reading * real(table_size);
  const double slices =
      std::min(work / (rows_over_table * table_work + least_shared_work), most_slices);
  // A second table is worth more than a third.
  const bool two = work > 2 * (table_work + least_shared_work);
  return std::bit_floor(std::max(static_cast<size_t>(slices), size_t{two ? 2U : 1U}));
}

/// Visits the blocks of one slice in order, from a task of `workers` on the thread `worker`.
inline RowTotals each_block_of_slice(const Rows& rows, Workers& workers, size_t worker,
                                     const RowJob& job) {
  const std::function<void()> checkpoint = [&] { workers.checkpoint(worker); };
  Workers alone(&checkpoint);
  return each_block(rows, alone, job);
}

/// An extended sum, whose three terms lie `apart`.
inline DoubleDouble settled_triple(const double* terms, size_t apart) {
  return exact_sum(terms[0], terms[apart]) + DoubleDouble{terms[2 * apart]};
}

/// Adds such sums, which come in runs of `apart`, in the places [begin, end).
inline void add_triples(double* totals, const double* more, size_t begin, size_t end,
                        size_t apart) {
  for (size_t run = begin; run < end; run += 3 * apart) {
    for (size_t i = run; i < run + apart; ++i) {
      if (more[i] == 0 && more[i + apart] == 0 && more[i + 2 * apart] == 0) continue;
      const auto sum = Triple<double>{exact_sum(totals[i], totals[i + apart]),
                                      totals[i + 2 * apart] + more[i + 2 * apart]} +
                       exact_sum(more[i], more[i + apart]);
      totals[i] = sum.pair.hi;
      totals[i + apart] = sum.pair.lo;
      totals[i + 2 * apart] = sum.third;
    }
  }
}

}  // namespace gramfit::detail
