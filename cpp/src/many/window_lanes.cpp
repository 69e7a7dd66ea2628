#include "many/window_lanes.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "input/faults.hpp"
#include "support/message.hpp"

namespace gramfit::detail {

kernels::Tally RunSolver::run(const kernels::WindowJob& job, std::span<WindowRun> runs) {
  // Lanes move in step, so runs of like length go together.
  std::ranges::stable_sort(runs, std::greater(), [](const WindowRun& run) {
    return std::pair{run.count, run.tail_end - run.tail};
  });
  const size_t lanes = cpu().lanes, space = round_up(cpu().window_space(job));
  const size_t tasks = divide_up(runs.size(), lanes);
  double* memory = space_.reserve(workers_.count(tasks) * fenced(space));
  std::vector<kernels::Tally> tallies(tasks);
  workers_.run(tasks, [&](size_t task, size_t worker) {
    // Wide windows are slow to solve, so each panel of a factorisation is a chance to cancel.
    std::pair<Workers*, size_t> thread{&workers_, worker};
    kernels::WindowJob own = job;
    own.problem.parallel.self = &thread;
    own.problem.parallel.run = [](void* self, size_t count, void (*part)(void*, size_t),
                                  void* argument) {
      const auto [workers, id] = *static_cast<decltype(thread)*>(self);
      workers->checkpoint(id);
      for (size_t index = 0; index < count; ++index) part(argument, index);
    };
    double* unused = memory + worker * fenced(space);
    tallies[task] =
        cpu().run_windows(own, &runs[task * lanes], std::min(lanes, runs.size() - task * lanes),
                          carve(unused, space));
  });
  kernels::Tally total;
  for (const kernels::Tally& tally : tallies) total += tally;
  if (!total.fault) return total;
  find_fault(*windows_.table, workers_, true);
  fail(
      "a value is too large or too small for float64 to hold its weighted square; rescale the "
      "data");
}

}  // namespace gramfit::detail
