// Sparse columns as dense blocks, for the passes that do not work on entries.
#include "input/sparse_data.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/dispatch.hpp"

namespace gramfit::detail {
namespace {

/// A longer row is searched for the columns that are wanted.
constexpr size_t longest_scanned_row = 16;

/// Clears the block, and calls `visit(place, value)` for each entry in it.
template <class Visit>
void each_requested(const SparseData& data, const Generator::Request& request, Visit visit) {
  const size_t pitch = cpu().pitch;
  for (size_t c = 0; c < request.count; ++c)
    std::fill_n(request.out + c * pitch, round_up(request.rows, cpu().lanes), 0.0);
  const SparseTable& table = *data.table;
  const bool searched = !data.codes && table.ascending && table.remainders.empty() &&
                        table.longest_row > longest_scanned_row;
  for (size_t i = 0; i < request.rows; ++i) {
    const size_t row = request.order ? request.order[request.first + i] : request.first + i;
    const auto take = [&](size_t column, double value) {
      if (column - request.column < request.count)
        visit((column - request.column) * pitch + i, value);
    };
    if (!searched) {
      data.each_entry(row, take);
      continue;
    }
    const std::uint32_t* end = table.indices + table.starts[row + 1];
    for (const auto* at = std::lower_bound(table.indices + table.starts[row], end, request.column);
         at != end && *at < request.column + request.count; ++at)
      take(*at, table.values[at - table.indices]);
  }
}

}  // namespace

void SparseData::Range::take(std::span<const double> values) {
  size_t odd = 0;
  for (const double value : values) {
    const double size = std::abs(value);
    odd += (size < usual_limit) & ((size > 1 / usual_limit) | (size == 0)) ? 0 : 1;
  }
  for (size_t i = 0; odd > 0 && i < values.size(); ++i) {
    const double size = std::abs(values[i]);
    finite = finite && is_finite(size);
    if (is_finite(size) && size != 0) usual = usual && size < usual_limit && size > 1 / usual_limit;
  }
}

void SparseData::write(const Request& request) const {
  each_requested(*this, request, [&](size_t place, double value) { request.out[place] += value; });
}

void SparseData::write_remainders(const Request& request) const {
  std::vector<double> sums(request.count * cpu().pitch);
  each_requested(*this, request, [&](size_t place, double value) {
    const DoubleDouble sum = exact_sum(sums[place], value);
    sums[place] = sum.hi;
    request.out[place] += sum.lo;
  });
}

size_t SparseData::most_entries(size_t first, size_t count) const {
  const size_t entries = codes ? count * std::max(table->longest_row, size_t{1})
                               : table->starts[first + count] - table->starts[first];
  return table->remainders.empty() ? entries : 2 * entries;
}

}  // namespace gramfit::detail
