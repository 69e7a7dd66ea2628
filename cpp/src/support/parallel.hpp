#pragma once

#include <cstddef>

namespace gramfit::detail {

/// Lets code that cannot use `Workers`, as the kernels cannot, spread independent tasks over
/// threads. `run` throws if the job is cancelled. If it is null, there is one thread.
struct Parallel {
  void (*run)(void* self, std::size_t tasks, void (*task)(void*, std::size_t),
              void* argument) = nullptr;
  void* self = nullptr;
};

}  // namespace gramfit::detail
