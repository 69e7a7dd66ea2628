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
      if (job_.rows >= tile_runs * lanes) {
        along_columns<tile_runs>();
      } else {
        job_.rows >= 2 * lanes ? along_columns<2>() : along_columns<1>();
      }
    } else if (p % group == 0) {
      along_rows<0>();
    } else if (p % group == 1) {
      along_rows<1>();
    } else {
      p % group == 2 ? along_rows<2 % group>() : along_rows<3 % group>();
    }
    squares += sum(squares_);
    return careful_left_ > 0;
  }

 private:
  /// It gives up if more than one row in so many needs care: the general path is then quicker.
  static constexpr size_t rows_per_careful = 32;
  /// Double-double keeps no 4 digits of a result under this share of its terms.
  static constexpr double least_kept = 0x1p-90;
  /// Shorter rows are one stream, and the processor overlaps their sums by itself.
  static constexpr size_t long_row_columns = 32;
  /// Vectors of rows whose sums hide the latency of a multiply-add.
  static constexpr size_t tile_runs = 4;
  /// Columns to read side by side: as many as the processor prefetches well. Wider data is taken in
  /// such sets, for a stretch of rows whose sums stay in the first-level cache.
  static constexpr size_t side_by_side = 12, stretch_rows = 2048;
  /// How many bytes ahead to prefetch, in each of those columns and in a stream of rows.
  static constexpr std::ptrdiff_t column_distance = 1024, row_distance = 4096;

  GRAMFIT_INLINE bool goes_on() const { return careful_left_ > 0 || job_.to_the_end; }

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
    for (size_t l = 0; l < lanes; ++l) {
      if (flags[l] == 0) continue;
      if (careful_left_ == 0) {
        result[l] = not_a_number;
        continue;
      }
      Pair<double> total{model_.intercept, model_.intercept_low};
      for (size_t j = 0; j < model_.p; ++j) {
        const Pair<double> slope{model_.slopes[j], model_.low ? model_.low[j] : 0};
        total = madd(slope, widened<double>(load<T>(at(i + l, j))), total);
      }
      result[l] = Residual
                      ? (load<double>(advance(job_.y, i + l, sizeof(double))) - total.hi) - total.lo
                      : total.hi + total.lo;
      // What is not finite, or is lost even in double-double, is for the general path too.
      const bool kept = magnitude(result[l]) > least_kept * size[l] || size[l] == 0;
      careful_left_ = kept ? careful_left_ - 1 : 0;
      if (!kept) result[l] = not_a_number;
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
    for (; i + lanes <= end && goes_on(); i += lanes) take(i, 0, squares);
    if (i < end && goes_on()) take(end - lanes, i + lanes - end, squares);
    squares_ += squares;
  }

  /// Contiguous columns, in tiles of Runs vectors.
  template <size_t Runs>
  void along_columns() {
    const size_t p = model_.p, sets = (p + side_by_side - 1) / side_by_side;
    Vec sums[stretch_rows / lanes + 2 * Runs], sizes[stretch_rows / lanes + 2 * Runs];
    constexpr size_t tile = Runs * lanes;
    const size_t least_count = p / sets, longer_sets = p % sets;
    Vec squares{};
    for (size_t begin = 0, end = 0; begin < job_.rows && goes_on(); begin = end) {
      end = job_.rows - begin < stretch_rows + tile ? job_.rows : begin + stretch_rows;
      for (size_t set = 0, j = 0, count = 0; set < sets; ++set, j += count) {
        count = least_count + (set < longer_sets ? 1 : 0);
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

  /// Sums Runs vectors of rows, which start `apart` from each other. The rows of one lie `stride`
  /// apart, and have Rest columns after the last whole group.
  template <size_t Rest, size_t Runs>
  GRAMFIT_INLINE void sum_rows(const char* from, std::ptrdiff_t stride, std::ptrdiff_t apart,
                               Vec* sums, Vec* sizes) const {
    const size_t whole = model_.p - Rest;
    const double* slopes = model_.slopes;
    Vec sum[Runs] = {}, size[Runs] = {};
    const auto take = [&]<size_t Count>(size_t j) __attribute__((always_inline)) {
      GRAMFIT_UNROLL for (size_t r = 0; r < Runs; ++r) {
        transpose_group<T, Count>(advance(from, r, apart) + j * sizeof(T), stride,
                                  [&](size_t c, Vec x) __attribute__((always_inline)) {
                                    add_term(x, splat(slopes[j + c]), sum[r], size[r]);
                                  });
      }
    };
    for (size_t j = 0; j < whole; j += group) take.template operator()<group>(j);
    if constexpr (Rest > 0) take.template operator()<Rest>(whole);
    GRAMFIT_UNROLL for (size_t r = 0; r < Runs; ++r) {
      sums[r * lanes] = sum[r];
      sizes[r * lanes] = size[r];
    }
  }

  /// Contiguous rows. Their terms are summed in the same order as in any other layout.
  template <size_t Rest>
  void along_rows() {
    const std::ptrdiff_t stride = job_.x.row_stride;
    const char* first = at(0, 0);
    // If rows are long, each lane takes its own part of them, since a few long streams draw the
    // most from memory. Two vectors at once hide the latency of their sums.
    const bool long_rows = model_.p >= long_row_columns;
    const size_t part = long_rows ? job_.rows / (2 * lanes * lanes) * lanes : 0;
    const std::ptrdiff_t far = stride * static_cast<std::ptrdiff_t>(part);
    Vec sums[2 * lanes], sizes[2 * lanes];
    for (size_t i = 0; i < part && goes_on(); i += lanes) {
      for (size_t r = 0; r < lanes; ++r)
        sum_rows<Rest, 2>(advance(first, i + r, stride), far, far * std::ptrdiff_t{lanes}, sums + r,
                          sizes + r);
      for (size_t l = 0; l < 2 * lanes; l += lanes) {
        transpose(sums + l);
        transpose(sizes + l);
      }
      for (size_t l = 0; l < 2 * lanes; ++l) finish(l * part + i, sums[l], sizes[l], squares_);
    }
    size_t i = 2 * lanes * part;
    for (; long_rows && i + 2 * lanes <= job_.rows && goes_on(); i += 2 * lanes) {
      sum_rows<Rest, 2>(advance(first, i, stride), stride, stride * std::ptrdiff_t{lanes}, sums,
                        sizes);
      for (size_t l = 0; l < 2 * lanes; l += lanes) finish(i + l, sums[l], sizes[l], squares_);
    }
    const std::ptrdiff_t fetched =
        job_.far && !long_rows
            ? lesser<std::ptrdiff_t>(stride, long_row_columns * sizeof(T)) * std::ptrdiff_t{lanes}
            : 0;
    each_vector(i, [&](size_t row, size_t seen, Vec& squares) __attribute__((always_inline)) {
      const char* from = advance(first, row, stride);
      for (std::ptrdiff_t b = 0; b < fetched; b += line_bytes) prefetch<1>(from, row_distance + b);
      Vec sum, size;
      sum_rows<Rest, 1>(from, stride, 0, &sum, &size);
      finish(row, sum, size, squares, seen);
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
