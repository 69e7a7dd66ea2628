// The extended pass for short problems, one in each lane. Setting up a pass, and adding up its
// lanes, would cost such a problem more than its products do. The sums are anchored as in a tile.
#pragma once

#include "kernels/lanes.hpp"
#include "kernels/merge.hpp"
#include "kernels/pack.hpp"

namespace gramfit::kernels {
namespace {

class LaneSums {
 public:
  /// Vectors of workspace.
  static size_t space(size_t width) {
    return 2 * fenced((width + 1) * column_size) + 2 * fenced(width + 1);
  }

  LaneSums(const ShortProblems& job, State<Vec> state, Vec* space)
      : job_(job),
        state_(state),
        columns_(state.width() + 1),
        high_(carve(space, columns_ * column_size)),
        low_(carve(space, columns_ * column_size)),
        norms_(carve(space, columns_)),
        shifts_(carve(space, columns_)) {
    for (size_t l = 0; l < lanes; ++l) {
      rows_ = greater(rows_, l < job.count ? job.rows[l] : 0);
      shared_rows_ = lesser(shared_rows_, l < job.count ? job.rows[l] : 0);
    }
  }

  /// Writes the state. Returns a number that is not 0 in each lane where that is of no use.
  Vec run() {
    Vec weight{};
    take_column(0, [&](size_t i, Vec factor, size_t) __attribute__((always_inline)) {
      high_[i] = factor;
      weight = madd(factor, factor, weight);
    });
    norms_[0] = anchor_root * root(weight);
    Vec unusable = out_of_range(weight);
    for (size_t j = 1; j < columns_; ++j) unusable += shift_column(j, weight);
    for (size_t i = 0; inexact_ && i < rows_; ++i) low_[i] = Vec{};
    inexact_ ? multiply_all<true>() : multiply_all<false>();

    const Array<Vec> out = elements(state_);
    const Pair<Vec> total = out[state_.weight];
    for (size_t j = 0; j < state_.width(); ++j) {
      const Pair<Vec> gap = select(weight > 0.0, out[state_.gap() + j] / total, Pair<Vec>{});
      out.set(state_.gap() + j, gap);
      out.set(state_.mean + j, gap + widened(shifts_[1 + j]));
    }
    add_outer(state_, -total, [&](size_t i) { return out[i]; });
    for (size_t l = 0; l < lanes; ++l) {
      const Tally tally = l < job_.count ? job_.tallies[l] : Tally{};
      state_.data[state_.nobs][l] = tally.nobs;
      state_.data[state_.log_weight][l] = tally.log_weight;
      state_.data[state_.dropped][l] = tally.dropped;
      state_.data[state_.rows][l] = tally.rows;
    }
    return unusable + (state_.data[state_.nobs] + state_.data[state_.log_weight]) * 0.0;
  }

 private:
  static constexpr size_t column_size = lesser(extended_rows, block_rows) + 1, chain = 32;
  /// Products whose sums hide each other's latency.
  static constexpr size_t together = 4;

  /// Two columns, and where their product goes.
  struct Wanted {
    size_t a, b, place;
  };

  /// Not 0 in each lane where it is so.
  GRAMFIT_INLINE static Vec out_of_range(Vec squares) {
    return pinned(squares >= 1 / square_limit ? Vec{} : splat(1.0)) +
           pinned(squares <= square_limit ? Vec{} : splat(1.0));
  }

  /// Calls `take(i, values, i % lanes)` for each row of a column. Those past a problem's end are
  /// zeros.
  template <class Take>
  GRAMFIT_INLINE void take_column(size_t j, Take take) const {
    const double* from[lanes];
    GRAMFIT_UNROLL for (size_t l = 0; l < lanes; ++l) from[l] = job_.blocks[l] + j * pitch;
    for (size_t i = 0, rows = rows_, shared = shared_rows_; i < rows; i += lanes) {
      Vec v[lanes];
      if (i < shared) {
        GRAMFIT_UNROLL for (size_t l = 0; l < lanes; ++l) v[l] = load(from[l] + i);
      } else {
        GRAMFIT_UNROLL for (size_t l = 0; l < lanes; ++l) v[l] =
            l < job_.count && i < job_.rows[l] ? load(from[l] + i) : Vec{};
      }
      transpose(v);
      GRAMFIT_UNROLL for (size_t r = 0; r < lanes; ++r) take(i + r, v[r], r);
    }
  }

  /// Takes a column as (x - shift) * root, in two terms, and measures it. An absent row is zeros.
  [[gnu::noinline]] Vec shift_column(size_t j, Vec weight) {
    Vec *x = high_ + j * column_size, *low = low_ + j * column_size;
    const Vec* roots = high_;
    Vec sums[2] = {}, squares[2] = {};
    Bits nonzero{};
    take_column(j, [&](size_t i, Vec given, size_t r) __attribute__((always_inline)) {
      const Vec factor = pinned(roots[i]), value = factor != 0.0 ? given : Vec{},
                z = value * factor;
      x[i] = value;
      sums[r % 2] = madd(z, factor, sums[r % 2]);
      squares[r % 2] = madd(z, z, squares[r % 2]);
      nonzero |= bits(value);
    });
    const Vec raw = squares[0] + squares[1], mean = (sums[0] + sums[1]) / weight;
    const Vec shift = shifts_[j] =
        pinned(mean * mean * weight * (1 + extended_offset) > extended_offset * raw ? mean : Vec{});
    norms_[j] = anchor_root * root(raw);
    if (job_.weighted || any(shift != 0.0)) {
      Vec left{};
      for (size_t i = 0; i < rows_; ++i) {
        const Pair<Vec> z = exact_sum(x[i], -shift) * high_[i];
        x[i] = z.hi;
        low[i] = z.lo;
        left = madd(z.hi, z.hi, left);
      }
      norms_[j] = pinned(shift) != 0.0 ? anchor_root * root(left) : norms_[j];
      for (size_t c = 1; !inexact_ && c < j; ++c) clear_low(c);
      inexact_ = true;
    } else if (inexact_) {
      clear_low(j);
    }
    return magnitude(from_bits(nonzero)) == 0.0 ? Vec{} : pinned(out_of_range(raw));
  }

  void clear_low(size_t j) {
    for (size_t i = 0; i < rows_; ++i) low_[j * column_size + i] = Vec{};
  }

  template <bool Inexact>
  void multiply_all() {
    const size_t products = 1 + state_.width() * (state_.p + 4) / 2;
    share_ = job_.ahead.count * together * chain / (products * rows_) + 1;
    Wanted waiting[together];
    size_t count = 0;
    const auto want = [&](size_t a, size_t b, size_t place) {
      waiting[count] = {a, b, place};
      if (++count == together) multiply<Inexact>(waiting);
      count %= together;
    };
    want(0, 0, state_.weight);
    for (size_t i = 0; i < state_.width(); ++i) {
      want(1 + i, 0, state_.gap() + i);
      want(1 + i, 1 + i, state_.diagonal(i));
      for (size_t j = 0; j < lesser(i, state_.p); ++j) want(1 + i, 1 + j, state_.cross(j) + i);
    }
    for (size_t left = (together - count) % together; left > 0; --left) want(0, 0, state_.weight);
  }

  template <bool Inexact>
  [[gnu::noinline]] void multiply(const Wanted* wanted) {
    const std::ptrdiff_t low = low_ - high_;
    const Vec *a[together], *b[together];
    Vec anchors[together];
    Pair<Vec> totals[together];
    GRAMFIT_UNROLL for (size_t c = 0; c < together; ++c) {
      a[c] = high_ + wanted[c].a * column_size;
      b[c] = high_ + wanted[c].b * column_size;
      anchors[c] = norms_[wanted[c].a] * norms_[wanted[c].b];
    }
    for (size_t first = 0; first < rows_; first += chain) {
      for (const size_t due = lesser(fetched_ + share_, job_.ahead.count); fetched_ < due;
           ++fetched_) {
        for (size_t i = 0; i < rows_; i += line)
          __builtin_prefetch(job_.ahead.strips[fetched_] + i * sizeof(double), 0, 2);
      }
      Vec sums[together], errors[together] = {};
      GRAMFIT_UNROLL for (size_t c = 0; c < together; ++c) sums[c] = anchors[c];
      for (size_t i = first, end = lesser(first + chain, rows_); i < end; ++i) {
        GRAMFIT_UNROLL for (size_t c = 0; c < together; ++c) {
          const Vec left = pinned(a[c][i]), right = pinned(b[c][i]);
          add_anchored(sums[c], errors[c], left, right);
          if constexpr (Inexact)
            errors[c] = madd(left, (b[c] + low)[i], madd(right, (a[c] + low)[i], errors[c]));
        }
      }
      // Sums from one anchor are multiples of one unit, and add exactly.
      GRAMFIT_UNROLL for (size_t c = 0; c < together; ++c)
          totals[c] = {totals[c].hi + (sums[c] - anchors[c]), totals[c].lo + errors[c]};
    }
    GRAMFIT_UNROLL for (size_t c = 0; c < together; ++c) elements(state_).set(
        wanted[c].place, exact_sum(totals[c].hi, totals[c].lo));
  }

  const ShortProblems& job_;
  State<Vec> state_;
  size_t columns_, rows_ = 0, shared_rows_ = SIZE_MAX;  ///< The most rows, and the fewest.
  Vec *high_, *low_, *norms_, *shifts_;                 ///< Column 0 is the roots.
  bool inexact_ = false;
  size_t fetched_ = 0, share_ = 0;  ///< Strips that are asked for: so far, and at each chain.
};

size_t short_space(size_t p, size_t k) {
  return solve_space(p, k, Precision::extended, true) + lanes * LaneSums::space(p + k);
}

unsigned solve_short(const ShortProblems& job, const Problem& problem, double* space,
                     double* const* records, double* const* factors) {
  auto* rest = reinterpret_cast<Vec*>(space);
  State<Vec> state{nullptr, job.p, job.k};
  state.data = carve(rest, state.size());
  const Vec unusable = LaneSums(job, state, rest).run();
  solve_each_lane(state, problem, rest + LaneSums::space(state.width()), records, factors);
  unsigned failed = 0;
  for (size_t l = 0; l < job.count; ++l) failed |= unusable[l] != 0 ? 1U << l : 0;
  return failed;
}

}  // namespace
}  // namespace gramfit::kernels
