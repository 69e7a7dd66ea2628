#include "support/memory.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>

#include "support/cgroups.hpp"
#include "support/message.hpp"
#include "support/numbers.hpp"
#include "support/system.hpp"

namespace gramfit::detail {
namespace {

/// Asking the system costs some 50 microseconds, and any machine has this many bytes.
constexpr double surely_available = 1 << 26;

/// A limit that is absent or "max" is none.
double limit_in(const std::string& folder) {
  double bytes = 0;
  if (!(std::ifstream(folder + "/memory.max") >> bytes))
    std::ifstream(folder + "/memory.limit_in_bytes") >> bytes;
  return bytes > 0 ? bytes : infinity;
}

double memory_limit() {
  return std::min(physical_memory(), least_cgroup_limit("memory", limit_in));
}

[[noreturn]] void refuse(double size, std::string_view what, std::string_view advice) {
  throw TooLarge(message(what, " would take ", std::ceil(size * sizeof(double) / 1e8) / 10,
                         " GB, which is more memory than there is; ", advice));
}

}  // namespace

void require_memory(double size, std::string_view what, std::string_view advice) {
  const double bytes = size * sizeof(double);
  if (bytes > surely_available && bytes > memory_limit()) refuse(size, what, advice);
}

Buffer result_buffer(double size, std::string_view what, std::string_view advice) {
  require_memory(size, what, advice);
  try {
    return Buffer(static_cast<std::size_t>(size));
  } catch (const std::bad_alloc&) {
    refuse(size, what, advice);
  }
}

}  // namespace gramfit::detail
