#include "memory.hpp"

#include <unistd.h>

#include <cmath>

#include "message.hpp"

namespace gramfit::detail {
namespace {

/// Asking the system costs a microsecond, and any machine has this many bytes.
constexpr double surely_available = 1 << 26;

double physical_memory() {
  return static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
}

[[noreturn]] void refuse(double size, std::string_view what, std::string_view advice) {
  throw TooLarge(message(what, " would take ", std::ceil(size * sizeof(double) / 1e8) / 10,
                         " GB, which is more memory than there is; ", advice));
}

}  // namespace

void require_memory(double size, std::string_view what, std::string_view advice) {
  const double bytes = size * sizeof(double);
  if (bytes > surely_available && bytes > physical_memory()) refuse(size, what, advice);
}

Buffer result_buffer(double size, std::string_view what, std::string_view advice) {
  require_memory(size, what, advice);
  try {
    return Buffer(static_cast<std::size_t>(size));
  } catch (const std::bad_alloc&) {
    refuse(size, what, advice);
  }
}

}  // namespace gramfit::detail
