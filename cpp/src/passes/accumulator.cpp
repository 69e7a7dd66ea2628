#include "passes/accumulator.hpp"

#include <algorithm>
#include <cmath>

#include "input/faults.hpp"
#include "passes/sparse_products.hpp"
#include "support/memory.hpp"
#include "values/double_double.hpp"

namespace gramfit::detail {
namespace {

/// Merging means of size m in two terms costs the intercept some 1e-32 m^2 over the spread. For
/// integers under this size, that is below 1e-12.
constexpr double least_long_mean = 0x1p32;
/// Integers from here on have more digits than a double. The means of two such columns can cancel
/// in the intercept, where the plain pass's rounding of a slope would cost hundreds of units.
constexpr double least_long_integer = 0x1p53;
/// The extended pass is repeated if its shifts multiply its errors by more than this.
constexpr double most_inflation = 32;
/// Each repeat brings the shifts some 30 digits nearer to the means, and values span 240.
constexpr int most_repeats = 8;

}  // namespace

Accumulator::Accumulator(size_t p, size_t k) : p_(p), k_(k), gram_(p, k, true) {
  const size_t size = MomentsView::size(p, k), pitch = round_up(p + k);
  require_memory(real(size), "the moments", "fit fewer targets at a time");
  double* rest = memory_.reserve(fenced(size) + 3 * fenced(pitch));
  sums_ = carve(rest, size);
  for (double** part : {&shift_, &scale_, &nonzero_}) *part = carve(rest, pitch);
}

/// One pass, about new shifts if `guess`. Returns whether all went well.
bool Accumulator::sum(const Rows& rows, Precision precision, const double* scale, Workers& workers,
                      bool guess) {
  const kernels::Kernels& kernel = cpu();
  const Source source = rows.source();
  const size_t width = p_ + k_;
  // A single block of the extended pass is its own sample.
  const bool own_sample = guess && precision == Precision::extended &&
                          rows.rows <= std::min(kernel.block_rows, kernels::extended_rows);
  if (guess && !own_sample) {
    const auto [block, reader] = gram_.spare_block(precision, width);
    kernel.choose_shift(source, rows.first, rows.rows, precision, scale, block, reader, shift_);
  }
  std::fill_n(nonzero_, width, 0.0);
  const auto pack = [&](const PackRequest& request) {
    kernel.pack(request.reader, request.first, shift_, own_sample, precision, request.block,
                request.tally, request.scratch);
  };
  const auto note_nonzero = [&](const double* seen) {
    for (size_t j = 0; j < width; ++j) nonzero_[j] += seen[j];
  };
  const Callback<const double*> collect(note_nonzero);
  precision_ = precision;
  const MomentsView out = sums();
  const kernels::Origin origin{precision == Precision::plain ? shift_ : nullptr, scale};
  const kernels::Tally tally = gram_.run(
      {rows.rows, precision, pack, width, &collect, source, origin, rows.first, rows.horizon},
      workers, out);
  return finish(rows, tally, workers);
}

/// The same by `SparseProducts`, which are always as good as those of the extended pass.
bool Accumulator::sum_sparse(const Rows& rows, Workers& workers) {
  const SparseProducts products(rows, SparseRows::candidates(rows.table), 0, extended_moments,
                                workers);
  std::fill_n(nonzero_, p_ + k_, 0.0);
  if (!products.usable()) return false;
  products.unpack(sums(), shift_);
  const ConstMomentsView dense = products.dense();
  return finish(rows, {dense.nobs(), dense.log_weight(), dense.rows(), dense.dropped()}, workers);
}

bool Accumulator::finish(const Rows& rows, const kernels::Tally& tally, Workers& workers) {
  const MomentsView out = sums();
  cpu().centre(shift_, out.layout(), workers.for_solver(p_ + k_));
  out.nobs() = tally.nobs;
  out.log_weight() = tally.log_weight;
  out.rows() = tally.rows;
  out.dropped() = tally.dropped;

  bool usable = !tally.fault && weight_in_range();
  for (size_t j = 0; j < p_ + k_; ++j) usable = usable && in_range(j);
  if (usable && rows.source().long_integers && integers_past(rows.table, least_long_mean) > 0)
    lengthen_means();
  return usable;
}

/// How many columns of integers have a mean of that size or more.
size_t Accumulator::integers_past(const Table& table, double limit) const {
  size_t count = 0;
  for (size_t j = 0; j < p_ + k_; ++j) {
    if (table.rounding()[j] == rounding_integer && std::abs(sums().mean(j).hi) >= limit) ++count;
  }
  return count;
}

/// Each mean is its shift plus its gap, rounded to two terms. This keeps what that left out.
void Accumulator::lengthen_means() {
  const MomentsView out = sums();
  out.long_means() = 1;
  for (size_t j = 0; j < out.width(); ++j) {
    const auto whole = Triple<double>{{shift_[j]}} + out.gap(j);
    out.third_term(j) = difference(whole, {out.mean(j).value()}).hi;
  }
}

bool Accumulator::weight_in_range() const {
  const ConstMomentsView found = sums();
  return found.rows() == 0 ||
         (squares_in_range(found.weight().hi) && is_finite(found.nobs() + found.log_weight()));
}

inline bool Accumulator::in_range(size_t j) const {
  const double mean = sums().mean(j).hi, raw = sums().squared_norm(j, false);
  return squares_in_range(raw) || (raw == 0 && mean == 0 && nonzero_[j] == 0);
}

double Accumulator::inflation() const {
  const ConstMomentsView sums = this->sums();
  double worst = 0;
  for (size_t j = 0; j < sums.width(); ++j) {
    const double distance = (sums.mean(j).hi - shift_[j]) + sums.mean(j).lo;
    const double excess = sums.weight().hi * distance * distance;
    const double centred = std::max(sums.squares(j).hi, 0.0);
    if (excess > worst * centred) worst = excess / centred;
  }
  return 1 + worst;
}

double Accumulator::plain(const Rows& rows, Workers& workers) {
  if (SparseProducts::pay(rows)) {
    precision_ = Precision::plain;
    return sum_sparse(rows, workers) ? 1 : infinity;
  }
  if (sum(rows, Precision::plain, nullptr, workers, true))
    return integers_past(rows.table, least_long_integer) > 1 ? infinity : inflation();
  find_fault(rows, workers);
  return infinity;
}

bool Accumulator::sum_extended(const Rows& rows, const double* scale, Workers& workers) {
  if (!scale && SparseProducts::pay(rows)) {
    precision_ = Precision::extended;
    if (sum_sparse(rows, workers)) return true;
    find_fault(rows, workers);  // If there is none, the dense pass finds what is out of range.
  }
  return sum_dense(rows, scale, workers);
}

bool Accumulator::sum_dense(const Rows& rows, const double* scale, Workers& workers) {
  // The sample can mislead, as when a few rows carry nearly all the weight.
  for (int pass = 0;; ++pass) {
    // About shifts that far off, the sums may be all rounding, and so seem out of range.
    const bool usable = sum(rows, Precision::extended, scale, workers, pass == 0);
    if (pass == most_repeats || inflation() <= most_inflation) return usable;
    // The mean of long integers may lie far from any double, beside their spread.
    const std::span<const double> means = sums().means();
    if (std::equal(means.begin(), means.end(), shift_)) return usable;
    std::ranges::copy(means, shift_);
  }
}

void Accumulator::refuse_range(const Table& table) const {
  for (size_t j = 0; weight_in_range() && j < p_ + k_; ++j) {
    if (!in_range(j)) detail::refuse_range(table, j);
  }
  refuse_weight_range();
}

void Accumulator::extended(const Rows& rows, Workers& workers) {
  if (sum_extended(rows, nullptr, workers)) return;
  find_fault(rows, workers);
  refuse_range(rows.table);
}

std::span<const double> Accumulator::extended_rescaled(const Rows& rows, Workers& workers) {
  if (sum_extended(rows, nullptr, workers)) return {};
  const std::vector<double> largest = find_fault(rows, workers);
  for (size_t j = 0; j < p_ + k_; ++j) {
    scale_[j] = largest[j] > 0 ? std::ldexp(1.0, -std::max(std::ilogb(largest[j]), -1023)) : 1;
  }
  if (!sum_extended(rows, scale_, workers)) refuse_range(rows.table);
  return {scale_, p_ + k_};
}

bool extended_moments(const Rows& rows, Workers& workers, MomentsView out) {
  Accumulator accumulator(out.p, out.k);
  const bool usable = accumulator.try_dense(rows, workers);
  out.assign(accumulator.sums());
  return usable;
}

}  // namespace gramfit::detail
