// The plain pass rounds each product by 1e-16 of its two columns' norms. That is too much for a
// column that the earlier ones nearly explain. So the factorisation drops such a column, and it is
// replaced by its residual on them, computed from the rows in double-double. Only its products are
// taken again, which is O(rows * columns). The new columns span the same models and are far from
// dependent, so their plain solution keeps the promise. It is then taken back to the old columns.
//
// Residuals may nearly explain each other, so this can take a few rounds. The aliasing rule holds
// as it is, since each new column is given the slack of the combination that it stands for.
#include "solve/weak_columns.hpp"

#include <algorithm>
#include <cmath>

#include "solve/basis.hpp"
#include "solve/plain_error.hpp"
#include "solve/residual_sums.hpp"

namespace gramfit::detail {
namespace {

/// If the earlier columns leave less than this share of one, plain moments are sure to fall short.
constexpr double least_share = 1e-2;
/// Each resolves two digits or more among the residuals. Data that needs more is rare.
constexpr int most_rounds = 4;
/// The slack of a dropped column may differ from the aliasing rule's by this factor.
constexpr double bound_tolerance = 1.01;
/// Residuals and their products are not centred, which costs them the digits of this ratio of a
/// column's mean to its deviation.
constexpr double largest_offset = 1e9;
/// For each product of the extended pass or factorisation that a repair spares, it can afford to
/// take this share of a residual's term.
constexpr double share_of_pass = 1.0 / 6, share_of_solve = 1.0 / 2;

}  // namespace

WeakColumns::WeakColumns(const Rows& rows, const Shape& shape, MomentsView sums, double inflation,
                         const kernels::Problem& problem)
    : rows_(rows), shape_(shape), sums_(sums), inflation_(inflation), problem_(problem) {
  if (problem.ridge == 0) problem_.least_share = least_share;
}

bool WeakColumns::is_affordable(size_t residuals) const {
  const double p = real(shape_.p);
  return real(residuals) <= share_of_pass * (p / 2 + real(shape_.k)) +
                                share_of_solve * p * p / 3 / real(rows_.rows) &&
         sums_.rows() > real(shape_.params()) && !has_huge_offset();
}

bool WeakColumns::has_huge_offset() const {
  for (size_t j = 0; j < sums_.width(); ++j) {
    const double centred = j < originals_.size() ? originals_[j].squares.hi : sums_.squares(j).hi;
    const double mean = j < originals_.size() ? originals_[j].mean.hi : sums_.mean(j).hi;
    if (centred > 0 && sums_.weight().hi * square(mean / largest_offset) > centred) return true;
  }
  return false;
}

/// A constant beside an intercept is shifted to zeros exactly, so it needs no second look.
bool WeakColumns::is_blank(size_t j) const { return originals_[j].size == 0; }

double WeakColumns::alias_bound(std::span<const double> combination) const {
  double bound = 0;
  for (size_t i = 0; i < combination.size(); ++i)
    bound += std::abs(combination[i]) * originals_[i].slack;
  return bound;
}

bool WeakColumns::choose(ConstFactorView factor) {
  ColumnChange next = change_;
  bool changed = false;
  for (size_t j = 0; j < shape_.p; ++j) {
    if (!factor.aliased(j)) continue;
    for (size_t i = originals_.size(); i < shape_.p; ++i) {
      const double size = std::sqrt(std::max(sums_.squared_norm(i, shape_.intercept), 0.0));
      const double raw = std::sqrt(std::max(sums_.squared_norm(i, false), 0.0));
      originals_.push_back({sums_.mean(i).value(), sums_.squares(i).value(), size,
                            std::max(problem_.rounding[i] * raw, least_margin * size)});
      if (raw == 0) blanks_.push_back(i);
      changed |= raw == 0;
    }
    if (is_blank(j)) continue;
    std::vector<double> combination(factor.column(j).begin(), factor.column(j).end());
    change_.to_old(combination);
    if (change_.combinations.contains(j) &&
        factor.alias_bound(j) <= bound_tolerance * alias_bound(combination)) {
      continue;
    }
    next.combinations[j] = std::move(combination);
    changed = true;
  }
  change_ = std::move(next);
  return changed;
}

/// Replaces the moments of each changed column. Returns false if some are too small to hold.
bool WeakColumns::measure(Workers& workers) {
  struct Residual {
    size_t column;
    const std::vector<double>& weights;
    DoubleDouble level;  ///< What is taken from the combination to bring it near 0.
  };
  std::vector<Residual> residuals;
  for (const auto& [j, weights] : change_.combinations) {
    DoubleDouble level;
    for (size_t i = 0; shape_.intercept && i <= j; ++i)
      level = level + originals_[i].mean * weights[i];
    residuals.push_back({j, weights, level});
  }
  // The last one only looks for values in the blank columns.
  const auto write = [&](const RowBlock& block, size_t index, bool& nonzero) {
    double* z = block.spare(0);
    std::fill_n(z, 2 * cpu().pitch, 0.0);
    const double one = 1;
    if (index == residuals.size()) {
      for (const size_t j : blanks_) cpu().add_magnitudes(block.column(j), 1, block.rows, &one, z);
    } else {
      const Residual& r = residuals[index];
      cpu().subtract(block.column(0), block.remainders(0), round_up(block.rows, cpu().lanes),
                     {r.column + 1, -r.level.hi, -r.level.lo, r.weights.data(), nullptr}, z);
    }
    for (size_t i = 0; i < block.rows; ++i) {
      z[i] = -z[i];
      nonzero |= (z[i] != 0) & (block.roots()[i] != 0);
    }
  };
  const ResidualSums found(rows_, nullptr, sums_.width(),
                           residuals.size() + (blanks_.empty() ? 0 : 1),
                           work::double_double_term * real(shape_.p), write, workers);
  if (!blanks_.empty() && found.flagged(residuals.size())) return false;
  blanks_.clear();

  if (rounding_.empty()) rounding_.assign(problem_.rounding, problem_.rounding + shape_.p);
  problem_.rounding = rounding_.data();
  for (size_t index = 0; index < residuals.size(); ++index)
    sums_.mean(residuals[index].column).set(found.mean(index, sums_) + residuals[index].level);
  std::vector<DoubleDouble> products(sums_.width());
  for (size_t index = 0; index < residuals.size(); ++index) {
    if (found.flagged(index) && !squares_in_range(found.raw_squares(index))) return false;
    const size_t j = residuals[index].column;
    // They are centred last, since only the new columns' means are as precise as those columns.
    for (size_t i = 0; i < products.size(); ++i) products[i] = found.raw_product(index, i);
    change_.to_new(products);
    for (size_t i = 0; i < products.size(); ++i)
      sums_.product(j, i).set(products[i] - sums_.mean(i).value() * found.total(index));
    sums_.squares(j).set(found.squares(index, sums_));
    const double raw = sums_.squared_norm(j, false);
    rounding_[j] = raw > 0 ? alias_bound(residuals[index].weights) / std::sqrt(raw) : 0;
    workers.poll();
  }
  return true;
}

/// The means of the old columns are made to agree with those of the new, which are more precise.
void WeakColumns::restore_moments() {
  for (const auto& [j, weights] : change_.combinations) {
    DoubleDouble mean = sums_.mean(j).value();
    for (size_t i = 0; i < j; ++i) mean = mean - sums_.mean(i).value() * weights[i];
    sums_.mean(j).set(mean);
    sums_.squares(j).set(originals_[j].squares);
  }
}

/// Returns false if the aliasing rule, which only now can be applied as it is written, disagrees.
bool WeakColumns::restore_factor(FactorView factor, double& condition) const {
  condition = 1;
  for (size_t j = 0; j < shape_.p; ++j) {
    const std::span column = factor.column(j);
    change_.to_old(column);
    double spread = 0;
    for (size_t i = 0; i <= j; ++i) spread += std::abs(column[i]) * originals_[i].size;
    if (!factor.aliased(j)) {
      if (alias_bound(column) >= 1) return false;
      condition = std::max(condition, spread);
      continue;
    }
    // No model may have a share of an aliased column.
    for (const auto& [later, weights] : change_.combinations) {
      if (later > j && weights[j] != 0) return false;
    }
    factor.alias_bound(j) = alias_bound(column);
  }
  return true;
}

/// Writes the slopes of the old columns, given those of the new, and the standard errors.
void WeakColumns::write(std::span<DoubleDouble> slopes, size_t target, RecordView record) const {
  change_.to_old(slopes);
  for (size_t j = 0; j < shape_.p; ++j) {
    record.param(target, shape_.lead() + j)
        .set(factor_.aliased(j) ? DoubleDouble{problem_.aliased_value} : slopes[j]);
  }
  const double freedom = sums_.nobs() - rank_;
  const double deviation =
      freedom > 0 ? std::sqrt(std::abs(record.rss(target)) / freedom) : not_a_number;
  for (size_t j = 0; j < shape_.params(); ++j)
    record.std_errors(target)[j] = deviation * unit_errors_[j];
}

bool WeakColumns::fit(Workers& workers, Buffer& space, RecordView record, FactorView factor) {
  detail::solve(sums_, problem_, Precision::plain, workers, space, record, factor);
  const double constant = record.constant();
  // New columns would change what a penalty means.
  if (problem_.ridge > 0 && record.rank() < real(shape_.params())) return false;
  for (int round = 0; choose(factor); ++round) {
    if (round == most_rounds || !is_affordable(change_.combinations.size()) || !measure(workers))
      return false;
    if (change_.combinations.empty()) break;
    detail::solve(sums_, problem_, Precision::plain, workers, space, record, factor);
  }

  const bool changed = !change_.combinations.empty();
  PlainError error({shape_, sums_, record, factor, inflation_, 1, changed, problem_.ridge});
  if (!error.columns_within()) return false;
  std::vector<size_t> weak;
  for (size_t t = 0; t < shape_.k; ++t) {
    if (!error.target_within(t)) weak.push_back(t);
  }
  if (weak.empty() && !changed) return true;
  // Where the plain pass sees no noise at all, the extended one is likely to need the repair too.
  const auto resolved = std::ranges::count_if(weak, [&](size_t t) { return error.resolves(t); });
  if (!weak.empty() && !is_affordable(static_cast<size_t>(resolved))) return false;
  for (const size_t t : weak) record.rss(t) = -record.rss(t);

  rank_ = record.rank();
  largest_correction_ = error.largest_correction();
  for (size_t j = 0; j < shape_.p; ++j)
    sizes_.push_back(sums_.squared_norm(j, shape_.intercept) + problem_.ridge);
  factor_ = factor;
  if (changed) {
    const size_t size = FactorView::size(shape_.p);
    std::copy_n(factor.data(), size, copy_.reserve(size));
    factor_ = {copy_.data(), shape_.p};
    restore_moments();
    record.constant() = constant;
    if (!restore_factor(factor, record.condition())) return false;
  }
  unit_errors_ = Basis(shape_, factor).unit_errors();
  std::vector<DoubleDouble> slopes(shape_.p);
  for (size_t t = 0; changed && t < shape_.k; ++t) {
    for (size_t j = 0; j < shape_.p; ++j)
      slopes[j] = {factor_.aliased(j) ? 0 : record.slopes(t)[j]};
    write(slopes, t, record);
  }
  return true;
}

void WeakColumns::finish(RecordView record) const {
  // A new column may be constant where no old one is, and a weak target's first rss had no digits.
  for (size_t t = 0; !unit_errors_.empty() && t < shape_.k; ++t) {
    const double total = sums_.squared_norm(shape_.p + t, record.constant() > 0);
    record.explained(t) = std::max(total - record.rss(t), 0.0);
  }
}

bool WeakColumns::solve(ConstMomentsView sums, size_t target, RecordView record) const {
  const size_t p = shape_.p, y = p + target;
  const DoubleDouble total =
      shape_.intercept ? DoubleDouble{} : sums.weight().value() * sums.mean(y).value();
  std::vector<DoubleDouble> values(p);
  for (size_t j = 0; j < p; ++j)
    values[j] = sums.product(j, y).value() + total * sums.mean(j).value();
  change_.to_new(values);
  std::vector<double> products(p), slopes(p);
  std::ranges::transform(values, products.begin(), &DoubleDouble::hi);
  const double explained = times_inverse(factor_, products.data(), slopes.data());
  record.rss(target) = std::max(sums.squared_norm(y, shape_.intercept) - explained, 0.0);

  double terms = 0;
  for (size_t j = 0; j < p; ++j) {
    terms += square(slopes[j]) * sizes_[j];
    values[j] = {slopes[j]};
  }
  write(values, target, record);
  DoubleDouble intercept = sums.mean(y).value();
  for (size_t j = 0; j < p; ++j) intercept = intercept - values[j] * sums.mean(j).value();
  if (shape_.intercept) record.param(target, 0).set(intercept);
  return terms * (sums.nobs() - rank_) <= square(largest_correction_) * record.rss(target);
}

}  // namespace gramfit::detail
