#pragma once

#include <array>
#include <charconv>
#include <string>
#include <string_view>
#include <type_traits>

#include "gramfit/error.hpp"

namespace gramfit::detail {

/// Joins text and numbers, whatever the host's locale.
template <class... Parts>
std::string message(const Parts&... parts) {
  std::string text;
  const auto append = [&]<class Part>(const Part& part) {
    if constexpr (std::is_arithmetic_v<Part>) {
      std::array<char, 32> digits{};
      text.append(digits.data(),
                  std::to_chars(digits.data(), digits.data() + digits.size(), part).ptr);
    } else {
      text += std::string_view(part);
    }
  };
  (append(parts), ...);
  return text;
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  throw Error(message(parts...));
}

inline void require_size(std::string_view name, std::size_t size, std::size_t wanted) {
  if (size != wanted) fail(name, " has ", size, " values but must have ", wanted);
}

}  // namespace gramfit::detail
