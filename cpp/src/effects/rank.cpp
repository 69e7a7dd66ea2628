// The rank of dummies is a count, so it is found without rounding. Two factors have as many ways to
// change their effects and no fitted value as they have parts that no row connects.
//
// For small factors beside them, give each of their levels a number. Along a tree of each part,
// that settles the numbers that the large factors must have to cancel them. Each other row that is
// then not cancelled restricts the small numbers. A random choice among those that are still free
// shows any such row, with a chance of 1 in 2^31 of missing it.
#include "effects/rank.hpp"

#include <algorithm>
#include <numeric>

#include "effects/forest.hpp"
#include "support/random.hpp"
#include "support/stretches.hpp"
#include "values/effects.hpp"

namespace gramfit::detail {
namespace {

using Residue = std::uint32_t;

Residue reduced(std::uint64_t value) { return static_cast<Residue>(value % effects_prime); }
Residue negated(Residue value) { return reduced(effects_prime - value); }
/// a + b c.
Residue plus_product(Residue a, Residue b, Residue c) { return reduced(a + std::uint64_t{b} * c); }

Residue reciprocal(Residue value) {
  Residue result = 1;
  for (std::uint64_t power = effects_prime - 2; power > 0; power >>= 1U) {
    if (power % 2 == 1) result = plus_product(0, result, value);
    value = plus_product(0, value, value);
  }
  return result;
}

class Freedom {
 public:
  Freedom(const Factors& factors, size_t other, std::span<const size_t> small, Forest& forest)
      : factors_(factors),
        codes_(factors[other].codes()),
        forest_(forest),
        branches_(factors[other].size()),
        numbers_(branches_.size()) {
    for (const size_t f : small) {
      small_.push_back({factors[f].codes(), free_});
      free_ += factors[f].size();
      least_free_ += 1 + factors[f].size() - factors.used_levels(f);
    }
    choice_.resize(free_);
    basis_.resize(free_, std::vector<Residue>(free_));
    for (size_t i = 0; i < free_; ++i) basis_[i][i] = 1;
    grow_trees();
  }

  /// Returns the rank that the small factors add.
  size_t restrict_all(Workers& workers) {
    // A row that is cancelled once stays so. But one that earlier rows have settled may still be
    // missed, until the numbers are chosen anew.
    double waste = infinity;
    for (size_t row = 0, rows = factors_.rows(); row < rows && any_left(); ++row) {
      if (row % grown_rows == 0) workers.poll();
      if (waste > real(choice_.size() * free_ + numbers_.size())) {
        choose();
        waste = 0;
      }
      if (factors_.present(row) && sum_of(row) != sum_of(forest_.first_row(row)))
        waste += restrict_by(row);
    }
    return choice_.size() - free_;
  }

  /// Whether more is free than a constant for each small factor.
  bool any_left() const { return free_ > least_free_; }

  /// Picks numbers for the small levels and for each part, and those of the other factor with them.
  void choose() {
    std::vector<Residue> mixture(free_);
    for (Residue& share : mixture) share = reduced(random_.bits());
    for (size_t i = 0; i < choice_.size(); ++i) {
      choice_[i] = 0;
      for (size_t j = 0; j < free_; ++j)
        choice_[i] = plus_product(choice_[i], basis_[i][j], mixture[j]);
    }
    for (const std::uint32_t level : order_) {
      const auto [own, above] = branches_[level];
      numbers_[level] = own == Forest::no_row
                            ? reduced(random_.bits())
                            : reduced(total(above) + negated(reduced(small_total(own))));
    }
  }

  const std::vector<Residue>& small_numbers() const { return choice_; }
  const std::vector<Residue>& other_numbers() const { return numbers_; }
  /// Of the numbers of a row's levels, but for that of the main factor.
  Residue sum_of(size_t row) const { return reduced(total(row)); }

 private:
  struct Small {
    const std::uint32_t* codes;
    size_t offset;
  };
  /// A row of a level, and one of the level above it in its tree. A root has neither.
  struct Branch {
    size_t own = Forest::no_row, above = Forest::no_row;
  };

  std::uint64_t total(size_t row) const { return numbers_[codes_[row]] + small_total(row); }
  std::uint64_t small_total(size_t row) const {
    std::uint64_t sum = 0;
    for (const Small& factor : small_) sum += choice_[factor.offset + factor.codes[row]];
    return sum;
  }

  /// Lists the levels so that each comes after the one above it.
  void grow_trees() {
    std::vector<Branch> ends;
    for (const auto [row, first] : forest_.edges())
      ends.insert(ends.end(), {{row, first}, {first, row}});
    const auto level_above = [&](const Branch& end) { return codes_[end.above]; };
    std::ranges::stable_sort(ends, {}, level_above);
    for (std::uint32_t level = 0; level < branches_.size(); ++level) {
      if (forest_.root(level) == level) order_.push_back(level);
    }
    for (size_t next = 0; next < order_.size(); ++next) {
      const std::uint32_t level = order_[next];
      const std::span own_ends(std::ranges::lower_bound(ends, level, {}, level_above),
                               std::ranges::upper_bound(ends, level, {}, level_above));
      for (const Branch& end : own_ends) {
        if (end.own == branches_[level].above && end.above == branches_[level].own) continue;
        branches_[codes_[end.own]] = end;
        order_.push_back(codes_[end.own]);
      }
    }
  }

  /// Keeps only the choices that cancel this row. Returns the work, if it was in vain.
  double restrict_by(size_t row) {
    std::vector<std::int64_t> counts(choice_.size());
    size_t work = counts.size();
    const auto count = [&](size_t at, int sign) {
      for (const Small& factor : small_) counts[factor.offset + factor.codes[at]] += sign;
    };
    for (auto [at, sign] : {std::pair{row, 1}, std::pair{forest_.first_row(row), -1}}) {
      for (count(at, sign); branches_[codes_[at]].own != Forest::no_row; work += small_.size()) {
        count(branches_[codes_[at]].own, -sign);
        count(at = branches_[codes_[at]].above, sign);
      }
    }
    std::vector<Residue> misses(free_);
    for (size_t i = 0; i < counts.size(); ++i) {
      if (counts[i] == 0) continue;
      const Residue size = reduced(static_cast<std::uint64_t>(std::abs(counts[i])));
      add_times(basis_[i], counts[i] > 0 ? size : negated(size), misses);
      work += free_;
    }
    const auto pivot = std::ranges::find_if(misses, [](Residue miss) { return miss != 0; });
    if (pivot == misses.end()) return real(work);
    const auto place = static_cast<size_t>(pivot - misses.begin());
    const Residue scale = negated(reciprocal(*pivot));
    for (std::vector<Residue>& shares : basis_) {
      if (shares[place] != 0) add_times(misses, plus_product(0, shares[place], scale), shares);
      shares[place] = shares[free_ - 1];
    }
    --free_;
    return 0;
  }

  void add_times(const std::vector<Residue>& from, Residue factor, std::vector<Residue>& to) const {
    for (size_t j = 0, end = free_; j < end; ++j) to[j] = plus_product(to[j], from[j], factor);
  }

  const Factors& factors_;
  const std::uint32_t* codes_;
  Forest& forest_;
  std::vector<Small> small_;
  std::vector<Branch> branches_;
  std::vector<std::uint32_t> order_;
  /// Row i has small level i's share in each of the `free_` choices that are left.
  std::vector<std::vector<Residue>> basis_;
  size_t free_ = 0, least_free_ = 0;
  std::vector<Residue> choice_, numbers_;
  Random random_;
};

/// A factor can add no more than it adds to any one of those before it.
size_t bound_of(const Factors& factors, size_t f, std::span<const size_t> before,
                Workers& workers) {
  size_t parts = 1;
  for (const size_t g : before)
    parts = std::max(parts, Forest(factors, std::min(f, g), std::max(f, g), workers).parts());
  return factors.used_levels(f) - parts;
}

}  // namespace

EffectsRank rank_of(const Factors& factors, std::span<const size_t> chosen, Workers& workers) {
  EffectsRank result;
  if (!chosen.empty()) result.rank = factors.used_levels(chosen[0]);
  if (chosen.size() < 2) return result;
  const size_t main = chosen[0], other = chosen[1];
  Forest forest(factors, main, other, workers);
  result.rank += factors.used_levels(other) - forest.parts();
  if (chosen.size() == 2 && forest.parts() == 1) return result;

  size_t large = chosen.size();
  for (size_t levels = 0; large > 2; --large) {
    levels += factors[chosen[large - 1]].size();
    if (levels > most_small_levels) break;
  }
  const std::span small = chosen.subspan(large);
  Freedom freedom(factors, other, small, forest);
  result.rank += freedom.restrict_all(workers);
  std::vector<size_t> counted{main, other};
  counted.insert(counted.end(), small.begin(), small.end());
  for (const size_t f : chosen.subspan(2, large - 2)) {
    const size_t bound = bound_of(factors, f, counted, workers);
    result.rank += bound;
    result.exact = result.exact && bound == 0;
    counted.push_back(f);
  }
  if (forest.parts() == 1 && !freedom.any_left()) return result;

  freedom.choose();
  result.freedom.resize(factors.offset(factors.size()));
  result.parts.resize(forest.parts() > 1 ? result.freedom.size() : 0);
  std::ranges::copy(freedom.other_numbers(), &result.freedom[factors.offset(other)]);
  for (const Residue* numbers = freedom.small_numbers().data(); const size_t f : small) {
    std::copy_n(numbers, factors[f].size(), &result.freedom[factors.offset(f)]);
    numbers += factors[f].size();
  }
  for (size_t level = 0; level < factors[main].size(); ++level) {
    const size_t row = forest.first_row_of_level(level), at = factors.offset(main) + level;
    if (row == Forest::no_row) continue;
    result.freedom[at] = negated(freedom.sum_of(row));
    if (!result.parts.empty()) result.parts[at] = forest.root(factors[other].codes()[row]);
  }
  for (std::uint32_t level = 0; !result.parts.empty() && level < factors[other].size(); ++level)
    result.parts[factors.offset(other) + level] = forest.root(level);
  return result;
}

}  // namespace gramfit::detail
