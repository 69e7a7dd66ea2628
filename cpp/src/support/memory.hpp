#pragma once

#include <string_view>

#include "support/buffer.hpp"

namespace gramfit::detail {

/// Throws TooLarge, which gives the size and `advice`, if the machine cannot hold so many doubles.
void require_memory(double size, std::string_view what, std::string_view advice);

/// The same, and then allocates them. Nothing is written to them.
Buffer result_buffer(double size, std::string_view what, std::string_view advice);

}  // namespace gramfit::detail
