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

/// Whether additions run beside multiplications, on units of their own.
bool has_own_adders() {
  const char* forced = std::getenv("GRAMFIT_ADDERS");
  if (forced && *forced) {
    const std::string_view name = forced;
    if (name != "own" && name != "shared")
      detail::fail("GRAMFIT_ADDERS is '", name, "', but it must be 'own' or 'shared'");
    return name == "own";
  }
#ifdef GRAMFIT_X86_KERNELS
  return __builtin_cpu_is("amd");
#else
  return false;
#endif
}

}  // namespace

const kernels::PanelKernels& detail::panel_kernels() {
  static const kernels::PanelKernels& chosen = cpu().panels[has_own_adders() ? 1 : 0];
  return chosen;
}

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
