// Runs of consecutive windows, one run in each lane. A window is the sum of a suffix of older
// rows and a prefix of newer ones, so no row is ever subtracted and none outlives its window.
#pragma once

#include "kernels/lanes.hpp"
#include "kernels/load.hpp"
#include "kernels/merge.hpp"
#include "kernels/presence.hpp"

namespace gramfit::kernels {
namespace {

template <bool Fading>
class WindowLanes {
 public:
  /// So many states come before the suffixes, of which the first is empty.
  static constexpr size_t first_suffix = 2;

  /// Vectors of workspace: the rows, the prefix, the window, the suffixes, and room to solve.
  static size_t space(const WindowJob& job) {
    return fenced(block_rows * row_size(job)) + fenced(block_size(job)) +
           (first_suffix + job.tail_length + 1) * fenced(State<Vec>{nullptr, job.p, job.k}.size()) +
           lane_space(job.p, job.k);
  }

  WindowLanes(const WindowJob& job, const WindowRun* runs, size_t used, Vec* space)
      : job_(job), runs_(runs), count_(used), rows_(carve(space, block_rows * row_size(job))) {
    block_ = reinterpret_cast<double*>(carve(space, block_size(job)));
    states_ = space;
    for (size_t i = 0; i <= first_suffix + job.tail_length; ++i) carve(space, state(0).size());
    solver_space_ = space;
    for (size_t l = 0; l < used; ++l) {
      length_ = greater(length_, runs[l].count);
      tail_length_ = greater(tail_length_, runs[l].tail_end - runs[l].tail);
    }
  }

  Tally run() {
    const State<Vec> prefix = state(0), window = state(1);
    if (tail_length_ > 0) sum_tail();
    const double* cores[lanes] = {};
    Vec tail_fade{};
    for (size_t l = 0; l < count_; ++l) {
      cores[l] = runs_[l].core;
      tail_fade[l] = runs_[l].tail_fade;
    }
    fill_lanes(cores, prefix, long_means());
    for (size_t t = 0; t < length_; ++t) {
      if (t % block_rows == 0) read(false, t, lesser(block_rows, length_ - t));
      const Vec one_step = step_to(t % block_rows);
      add_row(prefix, prefix, Fade<Vec, Fading>{one_step}, t % block_rows, splat(1.0));
      tail_fade *= one_step;
      const State<Vec> older = suffix_of(t, window);
      if (older.data)
        merge_states(window, older, Fade<Vec, Fading>{tail_fade}, prefix, long_means());
      finish(t, older.data ? window : prefix);
    }
    return {.dropped = sum(dropped_), .fault = any(fault_ != 0.0), .weak = weak_};
  }

 private:
  // A row of lanes: its values, then these, then any second terms of its values.
  enum Field : std::uint8_t { weight, count, log_weight, present, dropped, step, fields };
  static size_t row_size(const WindowJob& job) { return terms(job) * job.source.width + fields; }
  static size_t terms(const WindowJob& job) {
    return job.source.long_integers || job.target_low ? 2 : 1;
  }
  /// Vectors for the rows of one run as they are loaded: the values, the weights and the counts.
  static size_t block_size(const WindowJob& job) {
    return pitch / lanes * (terms(job) * job.source.width + 2);
  }

  bool long_means() const { return job_.source.long_integers; }

  State<Vec> state(size_t index) const {
    const State<Vec> first{states_, job_.p, job_.k};
    return {states_ + index * fenced(first.size()), job_.p, job_.k};
  }

  GRAMFIT_INLINE Vec step_to(size_t index) const {
    if (!Fading || !job_.steps) return splat(job_.step);
    return rows_[index * row_size(job_) + job_.source.width + step];
  }

  /// What window t has of each run's tail: null for nothing. It may be put together in `space`.
  GRAMFIT_INLINE State<Vec> suffix_of(size_t t, State<Vec> space) const {
    size_t rows[lanes], most = 0, least = tail_length_;
    for (size_t l = 0; tail_length_ > 0 && l < count_; ++l) {
      const WindowRun& run = runs_[l];
      rows[l] = 0;
      if (t >= run.count) continue;
      rows[l] = run.tail_end - lesser(job_.reach.first_in(run.head + t, run.tail), run.tail_end);
      most = greater(most, rows[l]);
      least = lesser(least, rows[l]);
    }
    if (most == 0) return {nullptr, job_.p, job_.k};
    if (least == most) return state(first_suffix + most);
    const Vec* suffixes[lanes];
    for (size_t l = 0; l < lanes; ++l)
      suffixes[l] = state(first_suffix + (l < count_ ? rows[l] : 0)).data;
    each_position({nullptr, job_.p, job_.k}, space, long_means(), [&](size_t, size_t at) {
      Vec value = suffixes[0][at];
      GRAMFIT_UNROLL for (size_t l = 1; l < lanes; ++l) value =
          lane_numbers() == static_cast<double>(l) ? suffixes[l][at] : value;
      space.data[at] = value;
    });
    return space;
  }

  /// Brings `rows` positions of each run's tail or head into the lanes, from `offset` on. Tails
  /// are aligned at their ends.
  void read(bool tail, size_t offset, size_t rows) {
    const Source& source = job_.source;
    const size_t width = source.width, size = row_size(job_);
    __builtin_memset(static_cast<void*>(rows_), 0, rows * size * sizeof(Vec));
    for (size_t l = 0; l < count_; ++l) {
      const WindowRun& run = runs_[l];
      // Positions are raised by `skew`, so that none is negative.
      const size_t skew = tail ? tail_length_ : 0, from = (tail ? run.tail_end : run.head) + offset;
      const size_t begin = greater(from, run.tail + skew);
      const size_t end = lesser(from + rows, tail ? run.tail_end + skew : run.head + run.count);
      if (begin >= end) continue;
      const size_t first = begin - skew, n = end - begin;
      double *weights = block_ + width * pitch, *counts = weights + pitch, *low = counts + pitch;
      load_columns(source.columns, width, source.order, first, n, {}, block_);
      if (source.weights) load_columns(source.weights, 1, source.order, first, n, {}, weights);
      if (source.counts) load_columns(source.counts, 1, source.order, first, n, {}, counts);
      const bool two_terms = load_remainders(source, first, n, nullptr, block_, low);
      double* out = reinterpret_cast<double*>(rows_ + (begin - from) * size) + l;
      for (size_t i = 0; i < n; ++i, out += size * lanes) {
        for (size_t j = 0; j < width; ++j) out[j * lanes] = block_[j * pitch + i];
        for (size_t j = 0; two_terms && j < width; ++j)
          out[(width + fields + j) * lanes] = low[j * pitch + i];
        if (job_.target_low)
          out[(size - 1) * lanes] =
              job_.target_low[source.order ? source.order[first + i] : first + i];
        out[(width + weight) * lanes] = source.weights ? weights[i] : 1;
        out[(width + count) * lanes] = source.counts ? counts[i] : 1;
        if (Fading && job_.steps) out[(width + step) * lanes] = job_.steps[first + i];
      }
    }
    for (size_t i = 0; i < rows; ++i) {
      screen(rows_ + i * size);
      if (!tail) dropped_ += rows_[i * size + width + dropped];
    }
  }

  /// Empties the rows that take no part, and notes values that are invalid or out of range.
  GRAMFIT_INLINE void screen(Vec* row) {
    const size_t width = job_.source.width;
    Vec* field = row + width;
    const Vec one = splat(1.0), product = field[weight] * field[count];
    const bool weighted = job_.source.weights || job_.source.counts;
    const Vec scale = weighted ? root(product) : one;
    Vec poison{}, peak = scale, least = scale;
    for (size_t j = 0; j < width; ++j) {
      const Vec size = magnitude(row[j]) * scale;
      poison += row[j] * 0.0;
      peak = greater(size, peak);
      least = row[j] != 0.0 ? lesser(size, least) : least;
    }
    const Vec invalid = values_out_of_range(peak, least) ? one : Vec{};
    const Presence state =
        judge_rows(field[weight], field[count], poison, invalid, job_.source.drop);
    fault_ += state.fault;
    const auto used = state.present > 0.0;
    for (size_t j = 0; j < width; ++j) row[j] = used ? row[j] : Vec{};
    for (size_t j = width + fields; j < row_size(job_); ++j) row[j] = used ? row[j] : Vec{};
    field[count] = used ? field[count] : Vec{};
    field[log_weight] =
        job_.source.weights ? field[count] * logarithm(used ? field[weight] : one) : Vec{};
    field[weight] = used ? product : Vec{};
    field[present] = state.present;
    field[dropped] = state.dropped;
  }

  template <bool Active>
  GRAMFIT_INLINE void add_row(State<Vec> into, State<Vec> from, Fade<Vec, Active> fade,
                              size_t index, Vec share) const {
    const Vec *row = rows_ + index * row_size(job_), *field = row + job_.source.width;
    const auto values = [&, two_terms = terms(job_) == 2](size_t j) {
      return Pair<Vec>{row[j], two_terms ? field[fields + j] : Vec{}};
    };
    merge_values(into, from, fade, values, field[weight] * share, long_means());
    merge_counts(into, from, fade,
                 {field[count] * share, field[log_weight] * share, field[present], field[dropped]});
  }

  /// Suffix i becomes the sum of the tail's last i rows, faded as far as the last.
  void sum_tail() {
    State<Vec> later = state(first_suffix);
    __builtin_memset(static_cast<void*>(later.data), 0, later.size() * sizeof(Vec));
    Vec share = splat(1.0);
    for (size_t t = tail_length_; t-- > 0;) {
      if (t + 1 == tail_length_ || (t + 1) % block_rows == 0) {
        read(true, t / block_rows * block_rows, t % block_rows + 1);
      }
      const State<Vec> into = state(first_suffix + tail_length_ - t);
      add_row(into, later, Fade<Vec, false>{}, t % block_rows, share);
      share *= step_to(t % block_rows);
      later = into;
    }
  }

  void finish(size_t t, State<Vec> window) {
    const WindowOutput& out = job_.out;
    const Record at{job_.p + (job_.problem.intercept ? 1 : 0), job_.k};
    const size_t factor_size = centred_factor_size(job_.p, job_.k);
    double *records[lanes] = {}, *factors[lanes] = {};
    bool wanted = false;
    for (size_t l = 0; l < count_; ++l) {
      const WindowRun& run = runs_[l];
      if (run.total && t + 1 == run.count)
        extract_lane(window, l, {run.total, job_.p, job_.k}, long_means());
      if (!out.records || t >= run.count) continue;
      const size_t place = out.place(run.head + t);
      double* record = out.records + place * at.size();
      double* factor = out.factors ? out.factors + place * factor_size : nullptr;
      if (t >= run.first_output && window.data[window.rows][l] >= job_.min_rows) {
        records[l] = record;
        factors[l] = factor;
        wanted = true;
      } else {
        layout::leave_unmade(at, window.data[window.nobs][l], record);
        for (size_t i = 0; factor && i < factor_size; ++i) factor[i] = 0;
      }
    }
    if (!wanted) return;
    solve_each_lane(window, job_.problem, solver_space_, records, out.factors ? factors : nullptr);
    for (size_t l = 0; l < count_; ++l) {
      for (size_t j = 0; records[l] && j < job_.k; ++j)
        weak_ |= layout::is_marked(records[l][at.rss(j)]);
    }
  }

  const WindowJob& job_;
  const WindowRun* runs_;
  size_t count_, length_ = 0, tail_length_ = 0;
  Vec *rows_, *states_, *solver_space_;
  double* block_;
  Vec fault_{}, dropped_{};
  bool weak_ = false;
};

size_t window_space(const WindowJob& job) { return lanes * WindowLanes<false>::space(job); }

Tally run_windows(const WindowJob& job, const WindowRun* runs, size_t count, double* space) {
  auto* vectors = reinterpret_cast<Vec*>(space);
  return job.step == 1 && !job.steps ? WindowLanes<false>(job, runs, count, vectors).run()
                                     : WindowLanes<true>(job, runs, count, vectors).run();
}

}  // namespace
}  // namespace gramfit::kernels
