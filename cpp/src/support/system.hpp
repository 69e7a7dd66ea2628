// What the standard library cannot ask of the operating system. No other file of the core includes
// a system's headers.
#pragma once

#include <cstddef>

namespace gramfit::detail {

/// How many processors this process may run on now. At least 1.
unsigned usable_processors();

/// In bytes, or infinity if the system does not say.
double physical_memory();

/// Faulting in a large block by small pages costs more than filling it.
void prefer_huge_pages(void* start, std::size_t bytes);

/// Has `handler` called in the child of each later fork, where the system has forks.
void call_after_fork(void (*handler)());

/// Keeps the library's code mapped until the process ends, even if a host unloads it.
void stay_loaded();

}  // namespace gramfit::detail
