// Predictions in plain float64, straight from an array of floats. Each row's terms are summed with
// their magnitudes, which bound its rounding. The few rows whose terms cancel too far are summed
// again in double-double.
#pragma once

#include "kernels/double_double.hpp"
#include "kernels/load.hpp"
#include "kernels/strands.hpp"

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
      if (job_.rows <= short_rows && p >= long_row_columns) {
        job_.rows >= 2 * lanes ? along_short_columns<2>() : along_short_columns<1>();
      } else if (job_.rows >= tile_runs * lanes) {
        along_columns<tile_runs>();
      } else {
        job_.rows >= 2 * lanes ? along_columns<2>() : along_columns<1>();
      }
    } else if (p >= long_row_columns) {
      along_long_rows();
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
  /// Long rows are read in so many streams, which draw more from memory than fewer or more do.
  static constexpr size_t streams = 4;
  /// Vectors of rows whose sums hide the latency of a multiply-add.
  static constexpr size_t tile_runs = 4;
  /// Columns to read side by side: as many as the processor prefetches well. Wider data is taken in
  /// such sets, for a stretch of rows whose sums stay in the first-level cache.
  static constexpr size_t side_by_side = 12, stretch_rows = 2048;
  /// Columns of so few rows lie close together. So many of them are read in their own order.
  static constexpr size_t short_rows = 128, short_set = 64;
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
    constexpr size_t tile = Runs * lanes, slots = stretch_rows / lanes + 2 * Runs;
    Vec sums[slots], sizes[slots], totals[slots], squares{};
    const bool far = job_.far;
    const ColumnSets sets(model_.p, side_by_side);
    const size_t step = sets.step();
    for (size_t begin = 0, end = 0; begin < job_.rows && goes_on(); begin = end) {
      end = job_.rows - begin < stretch_rows + tile ? job_.rows : begin + stretch_rows;
      ColumnSet set = sets.at(0, 0);
      for (bool last = false; !last;) {
        const ColumnSet coming = sets.after(set);
        const bool closes = sets.closes(set);
        last = coming.first == 0;
        // Near the end of the stretch, what comes next is the start of the next set's.
        const char *columns[side_by_side + 1], *next[side_by_side + 1];
        for (size_t c = 0; c < set.count; ++c) columns[c] = at(0, set.first + c * step);
        for (size_t c = 0; far && c < set.count; ++c) {
          next[c] = offset(at(0, coming.first + lesser(c, coming.count - 1) * step),
                           last ? 0 : -static_cast<std::ptrdiff_t>((end - begin) * sizeof(T)));
        }
        const double* slopes = model_.slopes + set.first;
        // The last tile may overlap the one before.
        for (size_t done = begin, slot = 0; done < end; done += tile, slot += Runs) {
          const size_t i = lesser(done, end - tile);
          const char* const* fetched = (end - i) * sizeof(T) > column_distance ? columns : next;
          Vec sum[Runs], size[Runs];
          GRAMFIT_UNROLL for (size_t r = 0; r < Runs; ++r) {
            sum[r] = set.part == 0 ? Vec{} : sums[slot + r];
            size[r] = set.first == 0 ? Vec{} : sizes[slot + r];
          }
          // With an instruction of its own, each column is a stream that the processor foresees.
          GRAMFIT_UNROLL for (size_t c = 0; c <= side_by_side; ++c) {
            if (c == set.count) break;
            if (far)
              prefetch<tile * sizeof(T)>(
                  fetched[c], static_cast<std::ptrdiff_t>(i * sizeof(T)) + column_distance);
            GRAMFIT_UNROLL for (size_t r = 0; r < Runs; ++r) {
              add_term(pinned(load_widened<T>(columns[c] + (i + r * lanes) * sizeof(T))),
                       splat(slopes[c * step]), sum[r], size[r]);
            }
          }
          GRAMFIT_UNROLL for (size_t r = 0, row = i; r < Runs; ++r, row += lanes) {
            if (closes && set.strand > 0) sum[r] += totals[slot + r];
            if (last) {
              finish(row, sum[r], size[r], squares, done > row ? done - row : 0);
            } else {
              (closes ? totals : sums)[slot + r] = sum[r];
              sizes[slot + r] = size[r];
            }
          }
        }
        set = coming;
      }
    }
    squares_ += squares;
  }

  /// Short contiguous columns of long rows. A tile has the sums of all strands in registers.
  template <size_t Runs>
  void along_short_columns() {
    constexpr size_t tile = Runs * lanes;
    struct Sums {
      Vec strands[lanes][Runs], sizes[2][Runs];
    } kept[short_rows / tile];
    const size_t p = model_.p, rows = job_.rows;
    for (size_t first = 0; first < p; first += short_set) {
      const size_t count = lesser(short_set, p - first);
      const char* columns[short_set];
      for (size_t c = 0; c < count; ++c) columns[c] = at(0, first + c);
      const double* slopes = model_.slopes + first;
      for (size_t done = 0; done < rows; done += tile) {
        const size_t i = lesser(done, rows - tile);
        Sums own = first == 0 ? Sums{} : kept[done / tile];
        const auto take = [&](size_t c, size_t l) __attribute__((always_inline)) {
          GRAMFIT_UNROLL for (size_t r = 0; r < Runs; ++r) {
            add_term(pinned(load_widened<T>(columns[c] + (i + r * lanes) * sizeof(T))),
                     splat(slopes[c]), own.strands[l][r], own.sizes[l % 2][r]);
          }
        };
        size_t c = 0;
        for (; c + lanes <= count; c += lanes) {
          GRAMFIT_UNROLL for (size_t l = 0; l < lanes; ++l) take(c + l, l);
        }
        GRAMFIT_UNROLL for (size_t l = 0; l < lanes; ++l) {
          if (c + l < count) take(c + l, l);
        }
        kept[done / tile] = own;
      }
    }
    for (size_t done = 0; done < rows; done += tile) {
      const Sums& own = kept[done / tile];
      for (size_t r = 0, row = lesser(done, rows - tile); r < Runs; ++r, row += lanes) {
        Vec sum = own.strands[0][r];
        for (size_t l = 1; l < lanes; ++l) sum += own.strands[l][r];
        finish(row, sum, own.sizes[0][r] + own.sizes[1][r], squares_, done > row ? done - row : 0);
      }
    }
  }

  /// Contiguous short rows, which have Rest columns after the last whole group.
  template <size_t Rest>
  void along_rows() {
    const std::ptrdiff_t stride = job_.x.row_stride;
    const std::ptrdiff_t fetched =
        job_.far
            ? lesser<std::ptrdiff_t>(stride, long_row_columns * sizeof(T)) * std::ptrdiff_t{lanes}
            : 0;
    const size_t whole = model_.p - Rest;
    const double* slopes = model_.slopes;
    const char* first = at(0, 0);
    each_vector(0, [&](size_t row, size_t seen, Vec& squares) __attribute__((always_inline)) {
      const char* from = advance(first, row, stride);
      for (std::ptrdiff_t b = 0; b < fetched; b += line_bytes) prefetch<1>(from, row_distance + b);
      Vec sum{}, size{};
      const auto take = [&]<size_t Count>(size_t j) __attribute__((always_inline)) {
        transpose_group<T, Count>(from + j * sizeof(T), stride,
                                  [&](size_t c, Vec x) __attribute__((always_inline)) {
                                    add_term(x, splat(slopes[j + c]), sum, size);
                                  });
      };
      for (size_t j = 0; j < whole; j += group) take.template operator()<group>(j);
      if constexpr (Rest > 0) take.template operator()<Rest>(whole);
      finish(row, sum, size, squares, seen);
    });
  }

  /// Sums the strands of Count rows that lie `apart`, into places that lie `step` apart.
  template <size_t Count>
  GRAMFIT_INLINE void sum_strands(const char* from, std::ptrdiff_t apart, size_t step, Vec* sums,
                                  Vec* sizes) const {
    const size_t p = model_.p;
    Vec sum[Count] = {}, size[Count] = {};
    const auto take = [&](size_t j, size_t count) __attribute__((always_inline)) {
      const Vec slopes = load_first(model_.slopes + j, count);
      GRAMFIT_UNROLL for (size_t r = 0; r < Count; ++r) {
        const char* values = advance(from, r, apart) + j * sizeof(T);
        add_term(pinned(load_first<T>(values, count)), slopes, sum[r], size[r]);
      }
    };
    size_t j = 0;
    for (; j + lanes <= p; j += lanes) take(j, lanes);
    if (j < p) take(j, p - j);
    GRAMFIT_UNROLL for (size_t r = 0; r < Count; ++r) {
      sums[r * step] = sum[r];
      sizes[r * step] = size[r];
    }
  }

  /// As `finish`, given the strands of each row.
  GRAMFIT_INLINE void finish_strands(size_t i, Vec* sums, const Vec* sizes, Vec& squares,
                                     size_t seen = 0) {
    finish(i, add_strands(sums), sum_each<lanes>(sizes), squares, seen);
  }

  /// Contiguous long rows. Each stream takes its own part of them.
  void along_long_rows() {
    const std::ptrdiff_t stride = job_.x.row_stride;
    const size_t part = job_.rows / (streams * lanes) * lanes;
    const char* first = at(0, 0);
    Vec sums[streams * lanes], sizes[streams * lanes];
    for (size_t i = 0; i < part && goes_on(); i += lanes) {
      for (size_t r = 0; r < lanes; ++r) {
        sum_strands<streams>(advance(first, i + r, stride),
                             stride * static_cast<std::ptrdiff_t>(part), lanes, sums + r,
                             sizes + r);
      }
      for (size_t s = 0; s < streams; ++s)
        finish_strands(s * part + i, sums + s * lanes, sizes + s * lanes, squares_);
    }
    each_vector(streams * part, [&](size_t row, size_t seen, Vec& squares) {
      for (size_t r = 0; r < lanes; r += group)
        sum_strands<group>(advance(first, row + r, stride), stride, 1, sums + r, sizes + r);
      finish_strands(row, sums, sizes, squares, seen);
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
