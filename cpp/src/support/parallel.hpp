#pragma once

#include "support/lines.hpp"

namespace gramfit::detail {

/// Lets code that cannot use `Workers`, as the kernels cannot, spread independent tasks over
/// threads. `run` throws if the job is cancelled. If it is null, there is one thread.
struct Parallel {
  void (*run)(void* self, std::size_t tasks, void (*task)(void*, std::size_t),
              void* argument) = nullptr;
  void* self = nullptr;
};

/// Calls `task(index)` for each index.
template <class Task>
GRAMFIT_INLINE void each_task(const Parallel& parallel, size_t tasks, Task task) {
  if (parallel.run) {
    const auto call = [](void* argument, size_t index) { (*static_cast<Task*>(argument))(index); };
    return parallel.run(parallel.self, tasks, call, &task);
  }
  for (size_t index = 0; index < tasks; ++index) task(index);
}

/// Calls `step(index)` for each of many short steps, such as one for each column of a matrix.
template <class Step>
GRAMFIT_INLINE void each_index(const Parallel& parallel, size_t count, Step step) {
  constexpr size_t share = 64;
  if (parallel.run) {
    return each_task(parallel, (count + share - 1) / share, [=](size_t task) {
      for (size_t i = task * share; i < count && i < (task + 1) * share; ++i) step(i);
    });
  }
  for (size_t i = 0; i < count; ++i) step(i);
}

}  // namespace gramfit::detail
