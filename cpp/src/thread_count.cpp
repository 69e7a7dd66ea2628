#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>

#include "gramfit/build_info.hpp"

#ifdef __linux__
#include <sched.h>
#endif

namespace gramfit {
namespace {

constexpr unsigned unlimited = 1U << 16;
std::atomic<unsigned> chosen_threads{0};

unsigned affinity() {
#ifdef __linux__
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) == 0) return static_cast<unsigned>(CPU_COUNT(&set));
#endif
  return std::max(1U, std::thread::hardware_concurrency());
}

/// A quota that is absent, "max" or -1 is no limit.
unsigned quota_in(const std::string& folder) {
  double quota = 0, period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return unlimited;
  return static_cast<unsigned>(std::min<double>(std::ceil(quota / period), unlimited));
}

/// The least quota of this process's control group and its parents, in version 1 or 2.
unsigned cgroup_quota() {
  unsigned least = unlimited;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool unified = line.starts_with("0::");
    if (!unified && line.find("cpu") == std::string::npos) continue;
    const std::string mount = unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
    for (std::size_t start = line.find('/'); start != std::string::npos; start = line.find('/')) {
      least = std::min(least, quota_in(mount + line.substr(start)));
      line.erase(line.rfind('/'));
    }
    least = std::min(least, quota_in(mount));
  }
  return least;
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
  return std::min(limit.load(), affinity());
}

void set_default_threads(unsigned threads) { chosen_threads.store(threads); }

}  // namespace gramfit
