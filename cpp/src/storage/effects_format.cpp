// The absorbed effects at the end of a stored fit. docs/formats.md lists the fields.
#include "storage/effects_format.hpp"

#include <algorithm>

namespace gramfit::detail {

void write_effects(ByteWriter& out, const Shape& shape, const Effects& effects) {
  const FactorEffects& first = effects.factors.front();
  for (const size_t field : {effects.factors.size(), effects.rank, size_t{effects.rank_is_exact},
                             size_t{!first.low.empty()}, size_t{!first.freedom.empty()}}) {
    out.integer(field);
  }
  out.numbers(effects.total_squares);
  for (const FactorEffects& factor : effects.factors) {
    out.integer(factor.keys.size());
    for (const std::int64_t key : factor.keys) out.integer(static_cast<std::uint64_t>(key));
    out.numbers(factor.values);
    out.numbers(factor.low);
    for (const std::uint32_t number : factor.freedom) out.integer(number);
  }
  for (const Buffer* lines : {&effects.means, &effects.means_low}) {
    for (size_t level = 0; lines->data() && level < first.keys.size(); ++level)
      out.numbers({lines->data() + level * effects.step, shape.p + shape.k + 1});
  }
}

std::shared_ptr<Effects> read_effects(ByteReader& in, const Shape& shape) {
  const auto effects = std::make_shared<Effects>();
  const size_t factors = in.integer();
  effects->rank = in.integer();
  effects->rank_is_exact = in.integer(1) == 1;
  const bool has_low = in.integer(1) == 1, has_freedom = in.integer(1) == 1;
  in.require(factors > 0);
  in.expect(factors);
  effects->total_squares = in.vector(shape.k);
  size_t all_levels = 0;
  for (size_t f = 0; f < factors; ++f) {
    FactorEffects& factor = effects->factors.emplace_back();
    const size_t levels = in.integer();
    in.expect(levels, 1 + shape.k);
    all_levels += levels;
    for (size_t i = 0; i < levels; ++i)
      factor.keys.push_back(static_cast<std::int64_t>(in.integer()));
    in.require(levels > 0 &&
               std::ranges::adjacent_find(factor.keys, std::greater_equal()) == factor.keys.end());
    factor.values = in.vector(levels * shape.k);
    factor.low = in.vector(has_low ? levels * shape.k : 0);
    for (size_t i = 0; has_freedom && i < levels; ++i)
      factor.freedom.push_back(static_cast<std::uint32_t>(in.integer(effects_prime - 1)));
  }
  in.require(effects->rank > 0 && effects->rank <= all_levels);
  if (factors > 1) return effects;
  effects->step = shape.p + shape.k + 1;
  for (Buffer* lines : {&effects->means, &effects->means_low}) {
    if (lines == &effects->means_low && !has_low) break;
    in.expect(all_levels, effects->step);
    in.numbers({lines->reserve(all_levels * effects->step), all_levels * effects->step});
  }
  return effects;
}

}  // namespace gramfit::detail
