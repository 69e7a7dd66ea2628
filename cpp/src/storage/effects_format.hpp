#pragma once

#include "support/bytes.hpp"
#include "values/solution.hpp"

namespace gramfit::detail {

void write_effects(ByteWriter& out, const Shape& shape, const Effects& effects);
std::shared_ptr<Effects> read_effects(ByteReader& in, const Shape& shape);

}  // namespace gramfit::detail
