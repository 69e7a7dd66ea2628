#include "kernels/dispatch.hpp"

#include <cstdlib>

#include "gramfit/build_info.hpp"
#include "support/message.hpp"

namespace gramfit {
namespace {

/// From the plainest to the best.
std::vector<const kernels::Kernels*> available() {
  std::vector<const kernels::Kernels*> builds{&kernels::baseline};
#ifdef GRAMFIT_X86_KERNELS
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return builds;
  builds.push_back(&kernels::avx2);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) {
    builds.push_back(&kernels::avx512);
  }
#endif
  return builds;
}

}  // namespace

const kernels::Kernels& detail::choose_kernels() {
  const auto builds = available();
  const char* forced = std::getenv("GRAMFIT_ISA");
  if (!forced || !*forced) return *builds.back();
  std::string names;
  for (const auto* build : builds) {
    if (std::string_view(build->name) == forced) return *build;
    names += detail::message(names.empty() ? "" : ", ", build->name);
  }
  detail::fail("GRAMFIT_ISA is '", forced, "', but this CPU runs only: ", names);
}

BuildInfo build_info() {
  BuildInfo info{GRAMFIT_VERSION, detail::cpu().name, {}, default_threads()};
  for (const auto* build : available()) info.available_isas.emplace_back(build->name);
  return info;
}

}  // namespace gramfit
