#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <string>

#include "gramfit/build_info.hpp"
#include "support/cgroups.hpp"
#include "support/numbers.hpp"
#include "support/system.hpp"

namespace gramfit {
namespace {

constexpr unsigned unlimited = 1U << 16;
std::atomic<unsigned> chosen_threads{0};

/// A quota that is absent, "max" or -1 is no limit.
double quota_in(const std::string& folder) {
  double quota = 0, period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::ceil(quota / period) : detail::infinity;
}

unsigned cgroup_quota() {
  const double least = detail::least_cgroup_limit("cpu", quota_in);
  return static_cast<unsigned>(std::min<double>(least, unlimited));
}

unsigned openmp_limit() {
  const char* text = std::getenv("OMP_NUM_THREADS");
  const long count = text ? std::strtol(text, nullptr, 10) : 0;
  return count > 0 ? static_cast<unsigned>(std::min<long>(count, unlimited)) : unlimited;
}

}  // namespace

unsigned default_threads() {
  if (const unsigned chosen = chosen_threads.load()) return chosen;
  // Not a guarded static: a fork during its first use would leave the child waiting for ever.
  static std::atomic<unsigned> limit{0};
  if (limit.load() == 0) limit.store(std::min(cgroup_quota(), openmp_limit()));
  return std::min(limit.load(), detail::usable_processors());
}

void set_default_threads(unsigned threads) { chosen_threads.store(threads); }

}  // namespace gramfit
