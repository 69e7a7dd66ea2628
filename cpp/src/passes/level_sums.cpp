#include "passes/level_sums.hpp"

#include <utility>

#include "passes/slices.hpp"
#include "support/memory.hpp"

namespace gramfit::detail {
namespace {

/// Sorted levels with no more rows than this, on average, are not cut between slices.
constexpr size_t most_uncut_rows = 256;
/// Lines to add up in one task.
constexpr size_t added_lines = 1 << 11;

}  // namespace

LevelSums::LevelSums(const Table& table, std::span<const KeySlots* const> factors, const Job& job,
                     Workers& workers)
    : step_(kernels::level_step(job.width, cpu().lanes)) {
  const bool extended = job.precision == Precision::extended;
  const size_t n = table.rows(), pitch = (extended ? 3 : 1) * step_;
  std::vector<size_t> offsets{0};
  for (const KeySlots* factor : factors) offsets.push_back(offsets.back() + factor->size());
  require_memory(real(offsets.back()) * real(pitch), "the sums by level",
                 "fit fewer columns or targets, or use keys with fewer levels");
  // The slices then have none of the first factor's levels in common, and share its lines.
  const KeySlots& first = *factors.front();
  const size_t shared = first.sorted() && n <= most_uncut_rows * first.size() ? first.size() : 0;
  const size_t own_size = (offsets.back() - shared) * pitch;
  const double work = job.work_per_row + (extended ? 3 : 1) * work::reading *
                                             real((1 + factors.size()) * (job.width + 1));
  const size_t slices = count_slices(work * real(n), own_size);
  slice_rows_ = divide_up(n, slices);
  const auto start = [&](size_t slice) {
    size_t row = n * slice / slices;
    while (shared > 0 && row > 0 && row < n && first.of_row(row) == first.of_row(row - 1)) ++row;
    return row;
  };

  Buffer all(offsets.back() * pitch + line);
  std::fill_n(all.data() + offsets.back() * pitch, line, 0.0);
  const Buffer others((slices - 1) * own_size);
  const auto own_lines = [&](size_t slice) {
    return slice == 0 ? all.data() + shared * pitch : others.data() + (slice - 1) * own_size;
  };
  std::vector<RowTotals> parts(slices);
  workers.run(slices, [&](size_t slice, size_t worker) {
    const size_t begin = start(slice), end = start(slice + 1);
    double* own = own_lines(slice);
    std::fill_n(own, own_size, 0.0);
    if (begin == end) return;
    size_t cleared = shared > 0 ? first.of_row(begin) : 0;
    const auto visit = [&](const RowBlock& block, RowTotals& totals) {
      auto* space = reinterpret_cast<std::uint32_t*>(block.spare(job.spare));
      kernels::WeightedRows rows{block.column(0), block.remainders(0), job.width,
                                 block.rows,      block.roots(),       block.spare(job.spare + 1)};
      job.choose(block, totals, rows);
      cpu().weighted_rows(rows, job.precision);
      for (size_t f = 0; f < factors.size(); ++f) {
        const std::uint32_t* codes = factors[f]->codes(block.first, block.rows, space);
        if (offsets[f] < shared) {
          const size_t due = codes[block.rows - 1] + size_t{1};
          std::fill(all.data() + std::exchange(cleared, due) * pitch, all.data() + due * pitch,
                    0.0);
        }
        cpu().add_to_levels({nullptr, codes, nullptr, block.rows}, rows.out, step_, job.precision,
                            offsets[f] < shared ? all.data() : own + (offsets[f] - shared) * pitch);
      }
    };
    parts[slice] = each_block_of_slice({table, begin, end - begin, nullptr}, workers, worker,
                                       {job.spare + 1 + 2 * step_, work, visit, false, job.pairs});
  });
  for (const RowTotals& part : parts) totals_ += part;

  workers.run(slices > 1 ? divide_up(own_size, added_lines * pitch) : 0, [&](size_t task, size_t) {
    const size_t begin = task * added_lines * pitch,
                 end = std::min(begin + added_lines * pitch, own_size);
    for (size_t slice = 1; slice < slices; ++slice) {
      extended ? add_triples(own_lines(0), own_lines(slice), begin, end, step_)
               : cpu().add_multiple(own_lines(slice) + begin, 1, end - begin, own_lines(0) + begin);
    }
  });
  for (size_t level = 0; extended && level < offsets.back(); ++level) {
    const double* sums = all.data() + level * pitch;
    for (size_t j = 0; j < step_; ++j)
      all.data()[level * step_ + j] = settled_triple(sums + j, step_).hi;
  }
  lines_ = std::move(all);
}

}  // namespace gramfit::detail
