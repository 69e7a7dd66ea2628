#include "support/cgroups.hpp"

#include <algorithm>
#include <fstream>

#include "support/numbers.hpp"

namespace gramfit::detail {

double least_cgroup_limit([[maybe_unused]] std::string_view controller,
                          [[maybe_unused]] double (*limit_in)(const std::string&)) {
  double least = infinity;
#ifdef __linux__
  std::ifstream groups("/proc/self/cgroup");
  for (std::string entry; std::getline(groups, entry);) {
    const bool unified = entry.starts_with("0::");
    if (!unified && entry.find(controller) == std::string::npos) continue;
    std::string mount = "/sys/fs/cgroup";
    if (!unified) mount.append("/").append(controller);
    for (size_t start = entry.find('/'); start != std::string::npos; start = entry.find('/')) {
      least = std::min(least, limit_in(mount + entry.substr(start)));
      entry.erase(entry.rfind('/'));
    }
    least = std::min(least, limit_in(mount));
  }
#endif
  return least;
}

}  // namespace gramfit::detail
