#pragma once

#include <vector>

#include "many/windows.hpp"

namespace gramfit::detail {

using kernels::WindowRun;

/// Hands runs to the kernel, a vector of them at a time, on all threads.
class RunSolver {
 public:
  explicit RunSolver(const Windows& windows, Workers& workers)
      : windows_(windows), workers_(workers) {}

  /// It reorders the runs. Throws Error on an invalid value.
  kernels::Tally run(const kernels::WindowJob& job, std::span<WindowRun> runs);

 private:
  const Windows& windows_;
  Workers& workers_;
  Buffer space_;
};

}  // namespace gramfit::detail
