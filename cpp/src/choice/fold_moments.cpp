#include "choice/fold_moments.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "choice/presence.hpp"
#include "input/faults.hpp"
#include "passes/accumulator.hpp"
#include "passes/slices.hpp"
#include "passes/sparse_products.hpp"
#include "solve/fitter.hpp"
#include "support/memory.hpp"
#include "support/message.hpp"
#include "support/random.hpp"
#include "support/system.hpp"

namespace gramfit::detail {
namespace {

/// Rows are taken in stretches that stay in cache while each fold picks its own. A fold has so many
/// in each, or so many for each column, which repays the setup of its pass.
constexpr size_t least_fold_rows = 512, fold_rows_per_column = 16;

std::vector<std::int64_t> dealt(const Table& table, const Folds& folds, Workers& workers) {
  const Source source = table.source();
  const std::vector<double> counts = source.drop || source.weights || source.counts
                                         ? present_counts(table, workers)
                                         : std::vector<double>();
  const size_t rows = table.rows() - static_cast<size_t>(std::ranges::count(counts, 0.0));
  if (rows == 0) refuse_no_rows();
  if (folds.count < 2 || folds.count > rows)
    fail("folds is ", folds.count, "; it must be from 2 to the ", rows, " rows that take part");
  std::vector<std::int64_t> of_row;
  of_row.reserve(table.rows());
  prefer_huge_pages(of_row.data(), table.rows() * sizeof(std::int64_t));
  of_row.resize(table.rows());
  Random random(folds.seed);
  for (size_t i = 0, fold = 0; i < rows; ++i, fold = fold + 1 < folds.count ? fold + 1 : 0) {
    const size_t place = random.below(i + 1);
    of_row[i] = of_row[place];
    of_row[place] = static_cast<std::int64_t>(fold);
  }
  for (size_t row = counts.size(), left = rows; row-- > 0;)
    of_row[row] = counts[row] != 0 ? of_row[--left] : -1;
  return of_row;
}

}  // namespace

FoldMoments::FoldMoments(const Table& table, const Folds& folds, Workers& workers)
    : p_(table.p()), k_(table.k()) {
  if (folds.keys.empty()) keys = dealt(table, folds, workers);
  const Keys given = folds.keys.empty() ? Keys(keys) : folds.keys;
  require_size("folds", given.size(), table.rows());
  const KeySlots slots(given, workers);
  size_ = slots.size();
  memory_ = result_buffer(real(size_ + 2) * real(MomentsView::size(p_, k_)),
                          "the moments of the folds", "use fewer folds, or leave one row out");
  for (size_t fold = 0; fold < size_ + 2; ++fold) at(fold).clear();
  try {
    SparseProducts::pay(table) ? sum_sparse(table, slots, workers)
                               : sum_dense(table, slots, workers);
  } catch (const Error&) {
    find_fault(table, workers);  // It names the first bad row.
    throw;
  }
  size_t filled = 0;
  for (size_t fold = 0; fold < size_; ++fold) {
    merge(at(size_), at(fold));
    filled += at(fold).rows() > 0 ? 1U : 0U;
  }
  require_present(all());
  if (filled < 2) fail("all rows are in one fold, which leaves none to fit; give it two or more");
  if (!folds.keys.empty()) keys = slots.distinct();
  if (!folds.keys.empty() || slots.distinct().front() >= 0) return;
  // The rows that were dealt to no fold make none.
  for (size_t fold = 0; fold <= size_; ++fold) at(fold).assign(at(fold + 1));
  --size_;
}

void FoldMoments::sum_dense(const Table& table, const KeySlots& slots, Workers& workers) {
  const size_t rows = table.rows(), table_size = size_ * MomentsView::size(p_, k_);
  const double work = real(rows) * real(p_ + k_) * (real(p_) + work::packing);
  const size_t slices = count_slices(work, table_size);
  const size_t stretch =
      slices == 1 ? rows : size_ * std::max(least_fold_rows, fold_rows_per_column * p_);
  const Buffer others((slices - 1) * table_size);
  const auto sums_of = [&](size_t slice) {
    return slice == 0 ? at(0) : MomentsView(others.data(), p_, k_) + (slice - 1) * size_;
  };
  const auto sum_slice = [&](size_t slice, Workers& own) {
    Accumulator accumulator(p_, k_);
    std::vector<size_t> order, ends;
    std::vector<std::uint32_t> space;
    for (size_t fold = 0; fold < size_; ++fold) (sums_of(slice) + fold).clear();
    const auto sum_stretch = [&](size_t first, size_t count) {
      order.resize(count);
      space.resize(count);
      ends.assign(size_ + 1, 0);
      const std::uint32_t* codes = slots.codes(first, count, space.data());
      for (size_t i = 0; i < count; ++i) ++ends[codes[i] + 1];
      std::partial_sum(ends.begin(), ends.end(), ends.begin());
      for (size_t i = 0; i < count; ++i) order[ends[codes[i]]++] = first + i;
      for (size_t fold = 0, begin = 0; fold < size_; begin = ends[fold++]) {
        const size_t found = ends[fold] - begin;
        if (found == 0) continue;
        const bool together = order[ends[fold] - 1] - order[begin] < found;
        accumulator.extended(together ? Rows(table, order[begin], found, nullptr)
                                      : Rows(table, begin, found, order.data(), count),
                             own);
        merge(sums_of(slice) + fold, accumulator.sums());
        own.poll();
      }
    };
    split_evenly(rows * slice / slices, rows * (slice + 1) / slices, stretch, sum_stretch);
  };
  if (slices == 1) return sum_slice(0, workers);
  workers.run(slices, [&](size_t slice, size_t worker) {
    const std::function<void()> checkpoint = [&] { workers.checkpoint(worker); };
    Workers alone(&checkpoint);
    sum_slice(slice, alone);
  });
  workers.run(size_, [&](size_t fold, size_t) {
    for (size_t slice = 1; slice < slices; ++slice) merge(at(fold), sums_of(slice) + fold);
  });
}

/// Entries are read in the order of their rows, so each fold takes a pass in which the others are
/// absent.
void FoldMoments::sum_sparse(const Table& table, const KeySlots& slots, Workers& workers) {
  const Source source = table.source();
  std::vector<double> given(table.rows(), 1), counts(table.rows());
  const Buffer block(cpu().pitch);
  split_evenly(0, source.counts ? table.rows() : 0, cpu().block_rows,
               [&](size_t first, size_t rows) {
                 cpu().load(source.counts, 1, nullptr, first, rows, {}, block.data());
                 std::copy_n(block.data(), rows, &given[first]);
               });
  const Table masked = table.with_counts(counts);
  Accumulator accumulator(p_, k_);
  for (size_t fold = 0; fold < size_; ++fold) {
    for (size_t row = 0; row < counts.size(); ++row)
      counts[row] = slots.of_row(row) == fold ? given[row] : 0;
    accumulator.extended(masked, workers);
    at(fold).assign(accumulator.sums());
  }
}

void FoldMoments::each(VisitTraining visit, Workers& workers) const {
  each_training(
      at(size_ + 1), size_, [&](MomentsView into, size_t part) { merge(into, at(part)); },
      [&](size_t part, ConstMomentsView training, Workers& own) {
        if (at(part).rows() > 0) visit(part, training, own);
      },
      workers);
}

void write_held_out(ConstMomentsView held, ConstMomentsView training, bool intercept,
                    MomentsView out) {
  out.assign(held);
  for (size_t j = 0; intercept && j < held.width(); ++j) {
    out.mean(j).set(difference(Triple<double>{held.mean(j).value(), held.third_term(j)},
                               {training.mean(j).value(), training.third_term(j)}));
  }
}

}  // namespace gramfit::detail
