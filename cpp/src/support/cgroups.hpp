#pragma once

#include <string>
#include <string_view>

namespace gramfit::detail {

/// The least of a limit over this process's control group and its parents, in version 1 or 2.
/// `limit_in` reads it from a group's folder, and gives infinity if there is none. Only Linux
/// has such groups.
double least_cgroup_limit(std::string_view controller, double (*limit_in)(const std::string&));

}  // namespace gramfit::detail
