// Predictions in plain float64, straight from an array of floats. Each row's terms are summed with
// their magnitudes, which bound its rounding. The few rows whose terms cancel too far are summed
// again in double-double.
#pragma once

#include "kernels/double_double.hpp"
#include "kernels/load.hpp"

namespace gramfit::kernels {
namespace {

/// Whether a plain result is not good enough, or not a number. `size` is its terms' magnitudes.
GRAMFIT_INLINE auto cancels(Vec result, Vec size, double floor) {
  return ~(size * (1 / most_cancellation) - magnitude(result) <= floor);
}

GRAMFIT_INLINE void add_term(Vec x, Vec slope, Vec& sum, Vec& size) {
  sum = madd(x, slope, sum);
  size = madd(magnitude(x), magnitude(slope), size);
}

template <class T, bool Residual>
class QuickRows {
 public:
  GRAMFIT_INLINE explicit QuickRows(const QuickJob& job)
      : job_(job), model_(job.model), careful_left_(job.rows / rows_per_careful + 2) {}

  bool run(double& squares) {
    const size_t p = model_.p;
    if (job_.x.row_stride == sizeof(T)) {
      job_.rows < tile_runs* lanes ? along_columns<1>() : along_columns<tile_runs>();
    } else if (p >= least_along_rows) {
      along_rows();
    } else if (p % group == 0) {
      transposed<0>();
    } else if (p % group == 1) {
      transposed<1>();
    } else {
      p % group == 2 ? transposed<2 % group>() : transposed<3 % group>();
    }
    squares += sum(squares_);
    return careful_left_ > 0;
  }

 private:
  /// It gives up if more than one row in so many needs care: the general path is then quicker.
  static constexpr size_t rows_per_careful = 32;
  /// Double-double keeps no 4 digits of a result under this share of its terms.
  static constexpr double least_kept = 0x1p-90;
  /// From this width on, summing each row's vector costs less than transposing the rows.
  static constexpr size_t least_along_rows = 4 * lanes;
  /// Vectors of rows whose sums hide the latency of a multiply-add.
  static constexpr size_t tile_runs = 4;
  /// Columns to read side by side: as many as the processor prefetches well. Wider data is taken in
  /// such sets, for a stretch of rows whose sums stay in the first-level cache.
  static constexpr size_t side_by_side = 12, stretch_rows = 2048;
  /// How many bytes ahead to prefetch, in each of those columns and in a stream of rows.
  static constexpr std::ptrdiff_t column_distance = 1024, row_distance = 4096;

  GRAMFIT_INLINE const char* at(size_t row, size_t j) const {
    const FloatArray& x = job_.x;
    return advance(x.columns ? x.columns[j].data : advance(x.data, j, x.column_stride),
                   job_.first + row, x.row_stride);
  }

  /// For addresses that may lie outside the array.
  GRAMFIT_INLINE static const char* offset(const char* from, std::ptrdiff_t bytes) {
    return address(reinterpret_cast<std::uintptr_t>(from), 1, bytes);
  }

  /// Asks for so many bytes, at a distance from an address.
  template <size_t Bytes>
  GRAMFIT_INLINE static void prefetch(const char* from, std::ptrdiff_t distance) {
    GRAMFIT_UNROLL for (size_t i = 0; i < Bytes; i += line_bytes)
        __builtin_prefetch(offset(from, distance + static_cast<std::ptrdiff_t>(i)));
  }

  [[gnu::noinline, gnu::cold]] Vec mend(size_t i, Vec result, Vec size) {
    const Vec flags = cancels(result, size, model_.floor) ? splat(1.0) : Vec{};
    for (size_t l = 0; l < lanes && careful_left_ > 0; ++l) {
      if (flags[l] == 0) continue;
      Pair<double> total{model_.intercept, model_.intercept_low};
      for (size_t j = 0; j < model_.p; ++j) {
        const Pair<double> slope{model_.slopes[j], model_.low ? model_.low[j] : 0};
        total = madd(slope, widened<double>(load<T>(at(i + l, j))), total);
      }
      result[l] = Residual
                      ? (load<double>(advance(job_.y, i + l, sizeof(double))) - total.hi) - total.lo
                      : total.hi + total.lo;
      // What is not finite, or is lost even in double-double, is for the general path too.
      careful_left_ =
          magnitude(result[l]) > least_kept * size[l] || size[l] == 0 ? careful_left_ - 1 : 0;
    }
    return result;
  }

  /// For the vector of rows from i on, of which the first `seen` have been finished before.
  GRAMFIT_INLINE void finish(size_t i, Vec sum, Vec size, Vec& squares, size_t seen = 0) {
    Vec result = sum + model_.intercept;
    if (Residual && job_.far) prefetch<1>(advance(job_.y, i, sizeof(double)), column_distance);
    if constexpr (Residual) result = load(advance(job_.y, i, sizeof(double))) - result;
    size += magnitude(model_.intercept);
    if (__builtin_expect(any(cancels(result, size, model_.floor)), 0))
      result = mend(i, result, size);
    if (!Residual || job_.out) store(job_.out + i, result);
    if constexpr (!Residual) return;
    if (seen > 0) result -= keep_first(result, seen);
    squares = madd(result, result, squares);
  }

  /// Calls `take(i, seen, squares)` for each vector of rows from i on. The last may overlap.
  template <class Take>
  GRAMFIT_INLINE void each_vector(size_t i, Take take) {
    const size_t end = job_.rows;
    Vec squares{};
    for (; i + lanes <= end && careful_left_ > 0; i += lanes) take(i, 0, squares);
    if (i < end && careful_left_ > 0) take(end - lanes, i + lanes - end, squares);
    squares_ += squares;
  }

  /// Contiguous columns, in tiles of Runs vectors.
  template <size_t Runs>
  void along_columns() {
    const size_t p = model_.p, sets = (p + side_by_side - 1) / side_by_side;
    Vec sums[stretch_rows / lanes + 2 * Runs], sizes[stretch_rows / lanes + 2 * Runs];
    constexpr size_t tile = Runs * lanes;
    Vec squares{};
    for (size_t begin = 0, end = 0; begin < job_.rows && careful_left_ > 0; begin = end) {
      end = job_.rows - begin < stretch_rows + tile ? job_.rows : begin + stretch_rows;
      for (size_t set = 0, j = 0, count = 0; set < sets; ++set, j += count) {
        count = p / sets + (set < p % sets ? 1 : 0);
        const bool first = set == 0, last = set + 1 == sets, far = job_.far;
        // Near the end of the stretch, what comes next is the start of the next set's.
        const char *columns[side_by_side], *next[side_by_side];
        for (size_t c = 0; c < count; ++c) columns[c] = at(0, j + c);
        for (size_t c = 0; far && c < count; ++c) {
          next[c] = last ? at(0, c)
                         : offset(at(begin, lesser(j + count + c, p - 1)),
                                  -static_cast<std::ptrdiff_t>(end * sizeof(T)));
        }
        const double* slopes = model_.slopes + j;
        // The last tile may overlap the one before.
        for (size_t done = begin, slot = 0; done < end; done += tile, slot += Runs) {
          const size_t i = lesser(done, end - tile);
          const char* const* fetched = (end - i) * sizeof(T) > column_distance ? columns : next;
          Vec sum[Runs], size[Runs];
          GRAMFIT_UNROLL for (size_t r = 0; r < Runs; ++r) {
            sum[r] = first ? Vec{} : sums[slot + r];
            size[r] = first ? Vec{} : sizes[slot + r];
          }
          for (size_t c = 0; c < count; ++c) {
            if (far)
              prefetch<tile * sizeof(T)>(
                  fetched[c], static_cast<std::ptrdiff_t>(i * sizeof(T)) + column_distance);
            GRAMFIT_UNROLL for (size_t r = 0; r < Runs; ++r) {
              add_term(pinned(load_widened<T>(columns[c] + (i + r * lanes) * sizeof(T))),
                       splat(slopes[c]), sum[r], size[r]);
            }
          }
          GRAMFIT_UNROLL for (size_t r = 0, row = i; r < Runs; ++r, row += lanes) {
            if (last) {
              finish(row, sum[r], size[r], squares, done > row ? done - row : 0);
            } else {
              sums[slot + r] = sum[r];
              sizes[slot + r] = size[r];
            }
          }
        }
      }
    }
    squares_ += squares;
  }

  /// Short contiguous rows, with Rest columns after the last whole group.
  template <size_t Rest>
  void transposed() {
    const std::ptrdiff_t stride = job_.x.row_stride;
    constexpr std::ptrdiff_t longest = least_along_rows * sizeof(T);
    const size_t whole = model_.p - Rest;
    const char* first = at(0, 0);
    const double* slopes = model_.slopes;
    each_vector(0, [&](size_t i, size_t seen, Vec& squares) __attribute__((always_inline)) {
      const char* from = advance(first, i, stride);
      Vec sum{}, size{};
      for (std::ptrdiff_t b = 0; job_.far && b < lesser(stride, longest) * std::ptrdiff_t{lanes};
           b += line_bytes)
        prefetch<1>(from, row_distance + b);
      size_t j = 0;
      const auto add = [&](size_t c, Vec x) __attribute__((always_inline)) {
        add_term(x, splat(slopes[j + c]), sum, size);
      };
      for (; j < whole; j += group) transpose_group<T, group>(from + j * sizeof(T), stride, add);
      if constexpr (Rest > 0) transpose_group<T, Rest>(from + j * sizeof(T), stride, add);
      finish(i, sum, size, squares, seen);
    });
  }

  /// The sums of a vector of rows that lie `stride` apart.
  GRAMFIT_INLINE void sum_rows(const char* from, std::ptrdiff_t stride, Vec& sum, Vec& size) const {
    const size_t p = model_.p;
    const double* slopes = model_.slopes;
    Vec sums[lanes] = {}, sizes[lanes] = {};
    const auto add = [&](size_t j, size_t count) __attribute__((always_inline)) {
      const Vec slope = load_first(slopes + j, count);
      GRAMFIT_UNROLL for (size_t r = 0; r < lanes; ++r) {
        add_term(pinned(load_first<T>(advance(from, r, stride) + j * sizeof(T), count)), slope,
                 sums[r], sizes[r]);
      }
    };
    size_t j = 0;
    for (; j + lanes <= p; j += lanes) add(j, lanes);
    if (j < p) add(j, p - j);
    sum = sum_each<lanes>(sums);
    size = sum_each<lanes>(sizes);
  }

  /// Long contiguous rows. Each lane takes its own part of them, since a few long streams draw the
  /// most from memory.
  void along_rows() {
    const std::ptrdiff_t stride = job_.x.row_stride;
    const size_t part = job_.rows / (lanes * lanes) * lanes;
    for (size_t i = 0; i < part && careful_left_ > 0; i += lanes) {
      Vec sums[lanes], sizes[lanes];
      for (size_t r = 0; r < lanes; ++r)
        sum_rows(at(i + r, 0), stride * static_cast<std::ptrdiff_t>(part), sums[r], sizes[r]);
      transpose(sums);
      transpose(sizes);
      for (size_t l = 0; l < lanes; ++l) finish(l * part + i, sums[l], sizes[l], squares_);
    }
    each_vector(part * lanes,
                [&](size_t i, size_t seen, Vec& squares) __attribute__((always_inline)) {
                  Vec sum, size;
                  sum_rows(at(i, 0), stride, sum, size);
                  finish(i, sum, size, squares, seen);
                });
  }

  const QuickJob job_;
  const Linear model_;
  size_t careful_left_;
  Vec squares_{};
};

template <class T>
GRAMFIT_INLINE bool combine_floats(const QuickJob& job, double& squares) {
  return job.y ? QuickRows<T, true>(job).run(squares) : QuickRows<T, false>(job).run(squares);
}

bool combine_quickly(const QuickJob& job, double& squares) {
  if (job.rows < lanes) return false;
  return job.x.type == Type::f32 ? combine_floats<float>(job, squares)
                                 : combine_floats<double>(job, squares);
}

}  // namespace
}  // namespace gramfit::kernels
