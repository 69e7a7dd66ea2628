#include "solve/stages.hpp"

#include <algorithm>

#include "values/double_double.hpp"

namespace gramfit::detail {
namespace {

/// The verdict on exactness does not excuse the coarser rounding of float32.
double own_share(double rounding) { return std::min(rounding, rounding_f64); }

}  // namespace

void Stages::add(ConstRecordView record, ConstMomentsView sums, double least_share) {
  const size_t p = shape_.p, lead = shape_.lead();
  const auto given = [&](size_t j) { return record.param(target_, j).value(); };
  const auto slope = [&](size_t j) {
    return is_nan(given(lead + j).hi) ? DoubleDouble{} : given(lead + j);
  };
  const auto term = [&](size_t j) {
    return std::abs(slope(j).hi) * std::sqrt(std::max(sums.squared_norm(j, shape_.intercept), 0.0));
  };
  double spread = 0, level = 0;
  for (size_t j = 0; j < p; ++j) {
    spread += term(j);
    level += std::abs(slope(j).hi * sums.mean(j).hi);
  }

  // Among integers, a correction under the arithmetic's rounding of the rows is noise. Each term
  // gets its share of that, so that all which are left out cannot together make a row miss.
  double arithmetic = 0;
  for (size_t j = 0; j < factors_.size(); ++j) {
    if (is_whole(j)) arithmetic += factors_[j] * std::sqrt(sums.squared_norm(j, false));
  }

  params_.resize(params_.size() + 2 * (p + 1));
  const auto staged = [&, stage = &params_[params_.size() - 2 * (p + 1)]](size_t j) {
    return Stored<double>{stage[j], stage[p + 1 + j]};
  };
  DoubleDouble intercept = shape_.intercept ? given(0) : DoubleDouble{};
  for (size_t j = 0; j < p; ++j) {
    if (term(j) >= std::max(least_share * spread, arithmetic / real(p))) {
      staged(1 + j).set(slope(j));
    } else if (shape_.intercept) {
      intercept = intercept + slope(j) * sums.mean(j).value();
    }
  }
  level += spread / std::sqrt(sums.weight().hi);
  if (std::abs(intercept.hi) >= least_share * level) staged(0).set(intercept);
  measure_rounding(sums);
}

bool Stages::is_whole(size_t j) const {
  return std::max(rounding_[j], rounding_[shape_.p + target_]) == rounding_integer;
}

bool Stages::all_whole() const {
  for (size_t j = 0; j < shape_.p; ++j) {
    if (!is_whole(j)) return false;
  }
  return true;
}

void Stages::measure_rounding(ConstMomentsView sums) {
  factors_.resize(shape_.p);
  floor_ = 0;
  double coarsest = own_share(rounding_[shape_.p + target_]);
  for (size_t j = 0; j < shape_.p; ++j) {
    const double slope = std::abs(param(shape_.lead() + j).hi);
    // A y in floating point was rounded at the size of its terms, even if their x is whole.
    const double share = own_share(std::max(rounding_[j], rounding_[shape_.p + target_]));
    factors_[j] = share * slope;
    if (slope != 0) coarsest = std::max(coarsest, share);
    // Integers have only the arithmetic's rounding, which passes from one row to another. It is far
    // under 1 if y is whole too. If not, y may be wild, and has a rounding of its own.
    if (is_whole(j))
      floor_ += factors_[j] * std::sqrt(sums.squared_norm(j, false) / sums.weight().hi);
  }
  if (shape_.intercept) floor_ += coarsest * std::abs(param(0).hi);
}

DoubleDouble Stages::param(size_t j, DoubleDouble start) const {
  const size_t size = shape_.p + 1, place = 1 - shape_.lead() + j;
  for (size_t end = params_.size(); end > 0; end -= 2 * size)  // The smallest first.
    start = start + DoubleDouble{params_[end - 2 * size + place], params_[end - size + place]};
  return start;
}

void Stages::add_to(RecordView record, size_t target) const {
  for (size_t j = 0; j < shape_.params(); ++j) {
    const Stored<double> stored = record.param(target, j);
    if (!is_nan(stored.hi)) stored.set(param(j, stored.value()));
  }
}

void Stages::subtract(const RowBlock& block) const {
  const size_t p = shape_.p, rows = round_up(block.rows, cpu().lanes);
  const double *y = block.column(p + target_), share = own_share(rounding_[p + target_]);
  double* allowed = block.spare(own_rounding);
  for (size_t i = 0; i < rows; ++i) allowed[i] = floor_ + share * std::abs(y[i]);
  cpu().add_magnitudes(block.column(0), p, rows, factors_.data(), allowed);
  write_residuals(block);
}

void Stages::write_residuals(const RowBlock& block) const {
  const size_t p = shape_.p, rows = round_up(block.rows, cpu().lanes);
  const double *y = block.column(p + target_), *remainders = block.remainders(p + target_);
  double *left = block.spare(high), *rest = block.spare(low);
  for (size_t i = 0; i < rows; ++i) {
    left[i] = y[i];
    rest[i] = remainders ? remainders[i] : 0;
  }
  for (size_t first = 0; first < params_.size(); first += 2 * (p + 1)) {
    const double *stage = &params_[first], *stage_low = stage + p + 1;
    cpu().subtract(block.column(0), block.remainders(0), rows,
                   {p, stage[0], stage_low[0], stage + 1, stage_low + 1}, left);
  }
}

}  // namespace gramfit::detail
