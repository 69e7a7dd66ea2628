#include "effects/lookup.hpp"

#include <algorithm>

#include "support/message.hpp"

namespace gramfit::detail {

EffectsLookup::EffectsLookup(const Effects* effects, std::span<const Keys> keys, size_t rows,
                             Workers& workers)
    : effects_(effects) {
  require_absorb(effects ? effects->factors.size() : 0, keys.size());
  for (size_t f = 0; f < keys.size(); ++f) {
    require_size("a factor of absorb", keys[f].size(), rows);
    const std::vector<std::int64_t>& fitted = effects->factors[f].keys;
    std::vector<size_t>& levels = levels_.emplace_back();
    auto at = fitted.begin();
    for (const std::int64_t key : slots_.emplace_back(keys[f], workers).distinct()) {
      if (at != fitted.end() && *at != key) at = std::lower_bound(at, fitted.end(), key);
      const bool found = at != fitted.end() && *at == key;
      levels.push_back(found ? static_cast<size_t>(at++ - fitted.begin()) : unknown);
      all_known_ = all_known_ && found && effects->factors[f].freedom.empty();
    }
  }
}

bool EffectsLookup::is_known(size_t row) const {
  std::uint64_t sum = 0;
  for (size_t f = 0; !all_known_ && f < slots_.size(); ++f) {
    const size_t found = level(f, row);
    if (found == unknown) return false;
    if (!effects_->factors[f].freedom.empty()) sum += effects_->factors[f].freedom[found];
  }
  return sum % effects_prime == 0;
}

void EffectsLookup::subtract(const RowBlock& block, size_t target, double* left) const {
  double* low = left + cpu().pitch;
  for (size_t f = 0; f < slots_.size(); ++f) {
    for (size_t i = 0; i < block.rows; ++i) {
      const size_t found = level(f, block.first + i);
      if (found == unknown) continue;
      const DoubleDouble effect = effects_->factors[f].effect(target, found),
                         rest = exact_sum(left[i], -effect.hi);
      left[i] = rest.hi;
      low[i] += rest.lo - effect.lo;
    }
  }
}

void EffectsLookup::blank(const RowBlock& block, size_t targets, std::span<double> out) const {
  for (size_t row = block.first; !all_known_ && row < block.first + block.rows; ++row) {
    if (!is_known(row)) std::fill_n(&out[row * targets], targets, not_a_number);
  }
}

}  // namespace gramfit::detail
