// Compiled apart from its folder, so that the macros of <windows.h> reach no other file.
#include "support/system.hpp"

#include <algorithm>
#include <limits>
#include <memory>
#include <thread>

#ifdef _WIN32
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>
#else
#include <pthread.h>
#include <unistd.h>
#endif

#ifdef __linux__
#include <sched.h>
#include <sys/mman.h>
#endif

#ifdef __APPLE__
#include <dlfcn.h>
#endif

namespace gramfit::detail {

unsigned usable_processors() {
#ifdef __linux__
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) == 0) return static_cast<unsigned>(CPU_COUNT(&set));
#endif
  return std::max(1U, std::thread::hardware_concurrency());
}

double physical_memory() {
#ifdef _WIN32
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  if (GlobalMemoryStatusEx(&status)) return static_cast<double>(status.ullTotalPhys);
#else
  if (const auto pages = sysconf(_SC_PHYS_PAGES); pages > 0)
    return static_cast<double>(pages) * static_cast<double>(sysconf(_SC_PAGESIZE));
#endif
  return std::numeric_limits<double>::infinity();
}

void prefer_huge_pages([[maybe_unused]] void* start, [[maybe_unused]] std::size_t bytes) {
#ifdef __linux__
  constexpr std::size_t huge_page = 2 << 20;
  if (bytes >= 2 * huge_page && std::align(huge_page, huge_page, start, bytes))
    madvise(start, bytes / huge_page * huge_page, MADV_HUGEPAGE);
#endif
}

void call_after_fork([[maybe_unused]] void (*handler)()) {
#ifndef _WIN32
  pthread_atfork(nullptr, nullptr, handler);
#endif
}

// Where libraries are ELF files, the linker's `-z nodelete` sees to this.
void stay_loaded() {
  [[maybe_unused]] static const char inside = 0;
#ifdef _WIN32
  HMODULE library = nullptr;
  GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     &inside, &library);
#elif defined(__APPLE__)
  Dl_info library;
  if (dladdr(&inside, &library) != 0)
    dlopen(library.dli_fname, RTLD_LAZY | RTLD_LOCAL | RTLD_NOLOAD | RTLD_NODELETE);
#endif
}

}  // namespace gramfit::detail
