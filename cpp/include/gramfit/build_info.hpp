#pragma once

#include <string_view>
#include <vector>

#include "gramfit/export.hpp"

namespace gramfit {

struct BuildInfo {
  std::string_view version;
  /// The instruction set in use: the best available, unless GRAMFIT_ISA names another.
  std::string_view isa;
  std::vector<std::string_view> available_isas;
  unsigned threads = 1;
};

GRAMFIT_API BuildInfo build_info();

/// The least of the CPU affinity, the cgroup quota and OMP_NUM_THREADS, unless set below.
GRAMFIT_API unsigned default_threads();

/// Sets the default for the whole process; 0 restores the automatic one. Thread-safe.
GRAMFIT_API void set_default_threads(unsigned threads);

}  // namespace gramfit
