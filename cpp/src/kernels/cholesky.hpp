// The one factorisation: for both precisions, and for one problem or one in each lane.
//
// Columns are taken left to right. `lower` starts as the cross products and ends as the factor L.
// Rows put below the matrix go through the same steps and come out multiplied by inverse(L)':
//   - the targets' cross products, which give the coefficients and the explained squares;
//   - the means, which give each column's intercept on the columns before it;
//   - an identity matrix, kept in `upper`. Just before column j is scaled it holds (-b, 1), the
//     combination that leaves the column's residual, which is what the aliasing rule needs.
// An aliased column of L is set to zero, so it drops out of every later step without a branch.
#pragma once

#include "kernels/matrix_product.hpp"

namespace gramfit::kernels {
namespace {

template <class E, bool Extended>
class Cholesky {
 public:
  using Values = Array<E, Extended>;
  using Number = typename Values::template Of<E>;
  static constexpr size_t step = run_length<E>;

  /// Elements of workspace.
  static size_t space(size_t p, size_t k) {
    return (Extended ? 2 : 1) * matrix_size(p, k) + 4 * fenced(round_up(p + k));
  }

  Cholesky(State<E> state, const Problem& problem, E* space)
      : state_(state),
        problem_(problem),
        p_(state.p),
        pitch_(pitch_for(p_, state.k)),
        sizes_(carve(space, round_up(state.width()))),
        slack_(carve(space, round_up(state.width()))),
        pivots_(carve(space, round_up(state.width()))),
        variances_(carve(space, round_up(state.width()))),
        upper_{carve(space, matrix_size(p_, state.k) - fence), matrix_size(p_, state.k)},
        lower_(upper_ + overlap_for(p_)) {
    if constexpr (Extended) carve(space, matrix_size(p_, state.k) - fence);
  }

  void factorise() {
    measure_columns();
    each_index(problem_.parallel, p_, [this](size_t j) { fill_column(j); });
    for (size_t panel = 0; panel < p_; panel += panel_width) {
      const size_t panel_end = lesser(panel + panel_width, p_);
      const size_t band = in_bands ? panel / band_width * band_width : 0;
      if (band == panel && live_ > 0) update_columns(band, lesser(band + band_width, p_), 0);
      if (band < panel && live_ > band) update_columns(panel, panel_end, band);
      for (size_t first = panel; first < panel_end; first += group_width) {
        const size_t last = lesser(first + group_width, panel_end);
        if (live_ > panel) update(first, last, panel);
        for (size_t j = first; j < last; ++j) {
          if (live_ > first) update(j, j + 1, first);
          finish_column(j);
        }
      }
    }
  }

  /// Many targets are read off in so many tasks.
  static size_t target_tasks(size_t p, size_t k) {
    return step > 1 ? lesser(p * k / least_task_slopes + 1, most_target_tasks) : 1;
  }

  /// Targets whose slopes are found together.
  static constexpr size_t together = Extended ? 1 : Product<E, Extended>::tile_columns;

  /// Finds the slopes of Count targets, from `target` on. They last until the task's next call.
  template <size_t Count>
  void find_slopes(size_t target, size_t task) const {
    const Tiles product{upper_, pitch_, lower_ + (p_ + target), pitch_, 1};
    product.template strip<Count>(0, p_, 0, 0, live_, true, [&](size_t row, size_t c, Run sum) {
      slopes(task, c).set_run(row, settled(sum));
    });
  }
  Values slopes(size_t task, size_t place) const {
    return upper_ + (p_ * pitch_ + (task * together + place) * round_up(p_, step));
  }

  /// Element j of inverse(L) times the cross products with a target.
  Number effect(size_t target, size_t j) const { return lower_[j * pitch_ + p_ + target]; }
  /// Element j of inverse(L) times the means.
  E offset(size_t j) const { return lower_.data[j * pitch_ + state_.width()]; }
  E factor(size_t i, size_t j) const { return lower_.data[j * pitch_ + i]; }
  E inverse(size_t i, size_t j) const { return upper_.data[j * pitch_ + i]; }
  E pivot(size_t j) const { return pivots_[j]; }
  /// For an aliased column, the bound that its residual is within.
  E alias_bound(size_t j) const { return slack_[j]; }
  /// The diagonal of the inverse of the cross products.
  E variance(size_t j) const { return variances_[j]; }
  /// The norm of a column or target: centred if there is an intercept.
  E size(size_t j) const { return sizes_[j]; }
  E rank() const { return rank_; }
  E condition() const { return condition_; }
  /// The first column that is constant and not zero, counted from 1; 0 if there is none.
  E constant() const { return constant_; }

 private:
  using Tiles = Product<E, Extended>;
  using Run = typename Tiles::Run;
  static constexpr size_t group_width = Tiles::tile_columns, panel_width = 48;
  /// Plain products are so quick that a panel would wait for the earlier columns to arrive from
  /// memory. So those are taken out of a *band* of panels at once.
  static constexpr bool in_bands = !Extended && step > 1;
  static constexpr size_t band_width = 4 * panel_width;
  /// A slope takes some 5 ns to read off, so a task of this many is worth a thread.
  static constexpr size_t least_task_slopes = 4096, most_target_tasks = 128;

  // The two triangles share columns. `lower` starts far enough down that tiles which cross the
  // diagonal of one never touch the other.
  static size_t overlap_for(size_t p) { return round_up(lesser(p, 2 * panel_width + line), step); }
  static size_t pitch_for(size_t p, size_t k) {
    const size_t rows = overlap_for(p) + round_up(p + k + 1, step);
    return rows % 128 == 0 ? rows + line : rows;  // Keeps the columns in different cache sets.
  }

  /// The triangles, and room for each task's slopes.
  static size_t matrix_size(size_t p, size_t k) {
    return fenced((p + 1) * pitch_for(p, k) +
                  (target_tasks(p, k) * together - 1) * round_up(p, step));
  }

  GRAMFIT_INLINE static E total(Vec v) {
    if constexpr (step == 1) {
      return v;
    } else {
      return sum(v);
    }
  }

  void measure_columns() {
    const E weight = state_.data[state_.weight];
    for (size_t i = 0; i < state_.width(); i += step) {
      store(sizes_ + i, Vec{});
      store(slack_ + i, Vec{});
      store(variances_ + i, Vec{});
    }
    for (size_t j = state_.width(); j-- > 0;) {
      const E mean = state_.data[state_.mean + j];
      const E centred = greater(state_.data[state_.diagonal(j)], E{});
      const E raw = root(madd(weight * mean, mean, centred));
      sizes_[j] = problem_.intercept ? root(centred) : raw;
      if (j >= p_) continue;
      const E slack = problem_.rounding[j] * raw;
      slack_[j] =
          greater(problem_.centred_rule ? rounding_integer * raw : slack, least_margin * sizes_[j]);
      if (problem_.least_slack) slack_[j] = greater(slack_[j], splat<E>(problem_.least_slack[j]));
      constant_ = centred < slack * slack ? splat<E>(static_cast<int>(j + 1)) : constant_;
    }
  }

  void fill_column(size_t j) {
    const Array<E> moments = elements(state_), mean = moments + state_.mean;
    const Values column = lower_ + j * pitch_, identity = upper_ + j * pitch_;
    const size_t width = state_.width(), start = j / step * step;
    for (size_t i = 0; i < lesser(start + overlap_for(p_), pitch_); i += step)
      identity.set_run(i, Run{});
    identity.data[j] = splat<E>(1);
    column.set_run(width / step * step, Run{});
    for (size_t i = start; i < width; i += step) {
      Pair<Vec> cross = moments.run(state_.cross(j) + i);
      if (!problem_.intercept) {
        cross = settled(madd(splat(moments[state_.weight] * mean[j]), mean.run(i), cross));
      }
      column.set_run(i, Values::narrowed(cross));
    }
    column.set(width, Values::narrowed(mean[j]));
    if (problem_.ridge != 0) {
      column.set(j, Values::narrowed(widened(column[j]) + widened(splat<E>(problem_.ridge))));
    }
  }

  /// Takes the finished columns from `begin` on out of some rows of columns [first, last).
  GRAMFIT_INLINE void eliminate(bool upper, size_t row, size_t row_end, size_t first, size_t last,
                                size_t begin) const {
    const Values matrix = upper ? upper_ : lower_;
    const Tiles product{matrix, pitch_, lower_, pitch_, 1};
    const auto subtract = [&](size_t i, size_t j, Run sum) __attribute__((always_inline)) {
      matrix.set_run(j * pitch_ + i, matrix.run(j * pitch_ + i) - sum);
    };
    size_t j = first;
    for (; j + group_width <= last; j += group_width) {
      product.template strip<group_width>(row, row_end, j, begin, live_, upper, subtract);
    }
    for (; j < last; ++j) product.template strip<1>(row, row_end, j, begin, live_, upper, subtract);
  }

  [[gnu::noinline]] void update_rows(size_t upper_row, size_t upper_end, size_t lower_row,
                                     size_t lower_end, size_t first, size_t last,
                                     size_t begin) const {
    eliminate(true, upper_row, upper_end, first, last, begin);
    eliminate(false, lower_row, lower_end, first, last, begin);
  }

  void update(size_t first, size_t last, size_t begin) const {
    update_rows(0, live_, first / step * step, state_.width() + 1, first, last, begin);
  }

  /// Most of the work: the same for all rows of many columns, in independent tasks.
  void update_columns(size_t first, size_t last, size_t begin) const {
    const size_t rows = in_bands && last - first > panel_width ? 2 * panel_width : panel_width;
    each_task(problem_.parallel, (state_.width() + rows) / rows, [&](size_t task) {
      const size_t row = task * rows;
      const bool upper = row < first;
      const size_t end = lesser(row + rows, upper ? live_ : state_.width() + 1);
      if constexpr (in_bands) {
        double* matrix = upper ? upper_.data : lower_.data;
        add_matrix_product({matrix,
                            pitch_,
                            matrix,
                            pitch_,
                            {lower_.data, pitch_, 1},
                            {row, end},
                            {first, last},
                            {begin, live_},
                            -1,
                            upper ? Triangle::upper : Triangle::none,
                            !upper});
      } else {
        update_rows(row, upper ? end : 0, row, upper ? 0 : end, first, last, begin);
      }
    });
  }

  void finish_column(size_t j) {
    const Values column = lower_ + j * pitch_, combination = upper_ + j * pitch_;
    Vec slack{}, spread{};
    for (size_t i = 0; i <= j; i += step) {
      const Vec b = magnitude(load(combination.data + i));
      slack = madd(b, load(slack_ + i), slack);
      spread = madd(b, load(sizes_ + i), spread);
    }
    const E bound = greater(total(slack), problem_.least_share * sizes_[j]);
    const auto kept = column.data[j] > greater(bound * bound, splat<E>(least_pivot_square));
    const Number pivot = select(kept, inverse_root(column[j]), Number{});
    pivots_[j] = high(pivot);
    slack_[j] = kept ? slack_[j] : bound;  // No later combination has an aliased column.
    rank_ += kept ? splat<E>(1) : E{};
    condition_ = greater(total(spread) * high(pivot), condition_);
    if (any(kept)) live_ = j + 1;

    const Run scale = splat(pivot);
    const Run keep = splat(select(kept, pivot, Values::narrowed(widened(splat<E>(1)))));
    for (size_t i = j / step * step; i <= state_.width(); i += step) {
      column.set_run(i, settled(column.run(i) * scale));
    }
    for (size_t i = 0; i <= j; i += step) {
      const Vec entry = load(combination.data + i) * high(scale);
      store(variances_ + i, madd(entry, entry, load(variances_ + i)));
      combination.set_run(i, settled(combination.run(i) * keep));
    }
  }

  State<E> state_;
  const Problem& problem_;
  size_t p_, pitch_;
  size_t live_ = 0;  // Every finished column from here on is aliased.
  E *sizes_, *slack_, *pivots_, *variances_;
  Values upper_, lower_;
  E rank_{}, constant_{}, condition_ = splat<E>(1);
};

}  // namespace
}  // namespace gramfit::kernels
