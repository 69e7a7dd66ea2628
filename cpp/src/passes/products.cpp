#include "passes/products.hpp"

#include <algorithm>

#include "passes/work.hpp"
#include "support/numbers.hpp"

namespace gramfit::detail {
namespace {

/// Doubles in a piece: enough to be worth a task, and few enough to stay in the first-level cache.
/// It holds whole groups of any size.
constexpr size_t piece_size = 3 << 10;

}  // namespace

void Products::set_sizes(size_t block, size_t totals, size_t group, double work_per_product) {
  block_size_ = block;
  totals_size_ = totals;
  group_ = group;
  work_per_row_ = real(totals / 2) * work_per_product + work::packing * real(columns_);
}

size_t Products::pieces() const { return divide_up(totals_size_, piece_size); }

void Products::add(size_t piece, double* totals, const double* more) const {
  const size_t at = piece * piece_size;
  cpu().add_totals(totals + at, more + at, std::min(piece_size, totals_size_ - at), group_);
}

}  // namespace gramfit::detail
