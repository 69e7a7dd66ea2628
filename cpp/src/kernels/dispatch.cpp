#include "kernels/dispatch.hpp"

#include <cstdlib>

#include "gramfit/build_info.hpp"
#include "support/message.hpp"

#ifdef GRAMFIT_X86_KERNELS
#include <cpuid.h>
#endif

namespace gramfit {
namespace {

#ifdef GRAMFIT_X86_KERNELS
// The processor is asked directly, since `__builtin_cpu_supports` needs a runtime library that
// Clang does not link on every system.
struct Leaf {
  /// All zero if the processor has no such leaf.
  explicit Leaf(unsigned number) { __get_cpuid_count(number, 0, &eax, &ebx, &ecx, &edx); }
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
};

bool has_bits(unsigned word, unsigned bits) { return (word & bits) == bits; }

/// A bit for each kind of register that the operating system saves. Needs OSXSAVE.
unsigned saved_registers() {
  unsigned low = 0, high = 0;
  asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}
#endif

/// From the plainest to the best.
std::vector<const kernels::Kernels*> available() {
  std::vector<const kernels::Kernels*> builds{&kernels::baseline};
#ifdef GRAMFIT_X86_KERNELS
  constexpr unsigned ymm_registers = 0x06, zmm_registers = 0xe0;
  if (!has_bits(Leaf(1).ecx, bit_OSXSAVE | bit_AVX | bit_FMA)) return builds;
  const unsigned saved = saved_registers(), sets = Leaf(7).ebx;
  if (!has_bits(saved, ymm_registers) || !has_bits(sets, bit_AVX2)) return builds;
  builds.push_back(&kernels::avx2);
  if (has_bits(saved, zmm_registers) &&
      has_bits(sets, bit_AVX512F | bit_AVX512DQ | bit_AVX512VL | bit_AVX512BW)) {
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
  return Leaf(0).ebx == signature_AMD_ebx;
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
