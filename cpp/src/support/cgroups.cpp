#include "support/cgroups.hpp"

#include <algorithm>
#include <fstream>

#include "support/numbers.hpp"

namespace gramfit::detail {

double least_cgroup_limit(std::string_view controller, double (*limit_in)(const std::string&)) {
  double least = infinity;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool unified = line.starts_with("0::");
    if (!unified && line.find(controller) == std::string::npos) continue;
    std::string mount = "/sys/fs/cgroup";
    if (!unified) mount.append("/").append(controller);
    for (size_t start = line.find('/'); start != std::string::npos; start = line.find('/')) {
      least = std::min(least, limit_in(mount + line.substr(start)));
      line.erase(line.rfind('/'));
    }
    least = std::min(least, limit_in(mount));
  }
  return least;
}

}  // namespace gramfit::detail
