#include "solve/stages.hpp"

#include <algorithm>

#include "kernels/double_double.hpp"

namespace gramfit::detail {
namespace {

/// The verdict on exactness does not excuse the coarser rounding of float32.
double own_share(double rounding) { return std::min(rounding, rounding_f64); }

}  // namespace

void Stages::add(const double* record, State sums, double least_share) {
  const size_t p = shape_.p, lead = shape_.lead();
  const Record at = shape_.record();
  const kernels::Array<const double> given{record + at.values(target_), shape_.params()};
  const kernels::Array<double> means = kernels::elements(sums) + State::mean;
  const auto slope = [&](size_t j) {
    return is_nan(given[lead + j].hi) ? DoubleDouble{} : given[lead + j];
  };
  const auto term = [&](size_t j) {
    return std::abs(slope(j).hi) *
           std::sqrt(std::max(squared_norm(sums, j, shape_.intercept), 0.0));
  };
  double spread = 0, level = 0;
  for (size_t j = 0; j < p; ++j) {
    spread += term(j);
    level += std::abs(slope(j).hi * means[j].hi);
  }

  // Among integers, a correction under the arithmetic's rounding of the rows is noise.
  double arithmetic = 0;
  for (size_t j = 0; j < factors_.size(); ++j) {
    if (is_whole(j)) arithmetic += factors_[j] * std::sqrt(squared_norm(sums, j, false));
  }

  params_.resize(params_.size() + 2 * (p + 1));
  const kernels::Array<double> stage{&params_[params_.size() - 2 * (p + 1)], p + 1};
  DoubleDouble intercept = shape_.intercept ? given[0] : DoubleDouble{};
  for (size_t j = 0; j < p; ++j) {
    if (term(j) >= std::max(least_share * spread, arithmetic)) {
      stage.set(1 + j, slope(j));
    } else if (shape_.intercept) {
      intercept = intercept + slope(j) * means[j];
    }
  }
  level += spread / std::sqrt(sums.data[State::weight]);
  if (std::abs(intercept.hi) >= least_share * level) stage.set(0, intercept);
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

void Stages::measure_rounding(State sums) {
  std::vector<double> total(2 * shape_.params());
  add_to(total.data(), total.data() + shape_.params());
  factors_.resize(shape_.p);
  floor_ = 0;
  double coarsest = own_share(rounding_[shape_.p + target_]);
  for (size_t j = 0; j < shape_.p; ++j) {
    const double slope = std::abs(total[shape_.lead() + j]);
    // A y in floating point was rounded at the size of its terms, even if their x is whole.
    const double share = own_share(std::max(rounding_[j], rounding_[shape_.p + target_]));
    factors_[j] = share * slope;
    if (slope != 0) coarsest = std::max(coarsest, share);
    // Integers have only the arithmetic's rounding, which passes from one row to another. It is far
    // under 1 if y is whole too. If not, y may be wild, and has a rounding of its own.
    if (is_whole(j))
      floor_ += factors_[j] * std::sqrt(squared_norm(sums, j, false) / sums.data[State::weight]);
  }
  if (shape_.intercept) floor_ += coarsest * std::abs(total[0]);
}

void Stages::add_to(double* values, double* low_parts) const {
  const size_t size = shape_.p + 1, skipped = 1 - shape_.lead();
  for (size_t j = 0; j < shape_.params(); ++j) {
    if (is_nan(values[j])) continue;
    DoubleDouble total{values[j], low_parts[j]};
    for (size_t end = params_.size(); end > 0; end -= 2 * size) {  // The smallest first.
      total = total + DoubleDouble{params_[end - 2 * size + skipped + j],
                                   params_[end - size + skipped + j]};
    }
    values[j] = total.hi;
    low_parts[j] = total.lo;
  }
}

void Stages::subtract(const RowBlock& block) const {
  const size_t p = shape_.p, rows = round_up(block.rows, cpu().lanes);
  const double *y = block.column(p + target_), *remainders = block.remainders(p + target_);
  const double share = own_share(rounding_[p + target_]);
  double *left = block.spare(high), *rest = block.spare(low), *allowed = block.spare(own_rounding);
  for (size_t i = 0; i < rows; ++i) {
    left[i] = y[i];
    rest[i] = remainders ? remainders[i] : 0;
    allowed[i] = floor_ + share * std::abs(y[i]);
  }
  cpu().add_magnitudes(block.column(0), p, rows, factors_.data(), allowed);
  for (size_t first = 0; first < params_.size(); first += 2 * (p + 1)) {
    const double *stage = &params_[first], *stage_low = stage + p + 1;
    cpu().subtract(block.column(0), block.remainders(0), rows,
                   {p, stage[0], stage_low[0], stage + 1, stage_low + 1}, left);
  }
}

}  // namespace gramfit::detail
