#include "choice/training.hpp"

#include <algorithm>
#include <functional>

#include "solve/solver.hpp"
#include "support/numbers.hpp"

namespace gramfit::detail {
namespace {

/// Each task adds up all parts but its own, so there are only enough to keep the threads busy.
constexpr size_t most_training_tasks = 32;
/// From here on one solve keeps them busy, and needs the memory only once.
constexpr size_t least_shared_columns = 400;

/// `others` has all parts outside [begin, end), and is followed by room for the levels below.
// NOLINTNEXTLINE(misc-no-recursion): as deep as the logarithm of the parts.
void visit_halves(MomentsView others, size_t begin, size_t end, AddPart add, VisitTraining visit,
                  Workers& workers) {
  workers.poll();
  if (end - begin == 1) return visit(begin, others, workers);
  const size_t middle = begin + (end - begin) / 2;
  (others + 1).assign(others);
  for (size_t part = middle; part < end; ++part) add(others + 1, part);
  visit_halves(others + 1, begin, middle, add, visit, workers);
  for (size_t part = begin; part < middle; ++part) add(others, part);
  visit_halves(others, middle, end, add, visit, workers);
}

}  // namespace

void each_training(ConstMomentsView common, size_t parts, AddPart add, VisitTraining visit,
                   Workers& workers) {
  const size_t tasks = common.p < least_shared_columns ? std::min(parts, most_training_tasks) : 1;
  const auto run_task = [&](size_t task, Workers& own) {
    const size_t begin = parts * task / tasks, end = parts * (task + 1) / tasks;
    const Buffer memory(static_cast<size_t>(std::bit_width(end - begin)) *
                        MomentsView::size(common.p, common.k));
    const MomentsView others(memory.data(), common.p, common.k);
    others.assign(common);
    for (size_t part = 0; part < parts; ++part) {
      if (part < begin || part >= end) add(others, part);
    }
    visit_halves(others, begin, end, add, visit, own);
  };
  if (tasks == 1) return run_task(0, workers);
  workers.run(tasks, [&](size_t task, size_t worker) {
    const std::function<void()> checkpoint = [&] { workers.checkpoint(worker); };
    Workers alone(&checkpoint);
    run_task(task, alone);
  });
}

bool with_intercept(ConstMomentsView all, const double* rounding, bool intercept,
                    Workers& workers) {
  const auto rank = [&](bool lead) {
    const OwnedRecord record({all.p, all.k, lead});
    Buffer space;
    solve(all, {lead, rounding}, Precision::extended, workers, space, record);
    return record.rank();
  };
  // With no row to spare, any columns span a constant.
  return intercept || (all.rows() > real(all.p) && rank(true) == rank(false));
}

}  // namespace gramfit::detail
