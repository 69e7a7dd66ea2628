// Reads several columns of a row-major array into the columns of a block.
#pragma once

#include "kernels/gather.hpp"

namespace gramfit::kernels {
namespace {

/// Transposes a vector of rows of Count adjacent columns, and gives `write(c, column)` each.
template <class T, size_t Count, class Write>
GRAMFIT_INLINE void transpose_group(const char* from, std::ptrdiff_t stride, Write write) {
#if defined(GRAMFIT_ISA_avx2)
  if constexpr (sizeof(T) == 8 && Count == 4) {
    // Loading by halves spares the shuffles that cross a vector's middle, which are the slow ones.
    GRAMFIT_UNROLL for (size_t c = 0; c < Count; c += 2) {
      const auto halves = [&](size_t r) __attribute__((always_inline)) {
        const char* at = advance(from, r, stride) + c * sizeof(T);
        return Vec(_mm256_set_m128d(load<__m128d>(advance(at, 2, stride)), load<__m128d>(at)));
      };
      const Vec even = halves(0), odd = halves(1);
      write(c, interleave<1, false>(even, odd));
      write(c + 1, interleave<1, true>(even, odd));
    }
    return;
  }
#endif
  Vec v[4] = {};
  GRAMFIT_UNROLL for (size_t r = 0; r < group; ++r) {
    v[r] = load_group<T, Count>(advance(from, r, stride), stride);
  }
  const Vec t[4] = {interleave<1, false>(v[0], v[1]), interleave<1, true>(v[0], v[1]),
                    interleave<1, false>(v[2], v[3]), interleave<1, true>(v[2], v[3])};
  GRAMFIT_UNROLL for (size_t c = 0; c < Count; ++c) {
    if constexpr (group == 4) {
      write(c, c < 2 ? interleave<2, false>(t[c % 2], t[c % 2 + 2])
                     : interleave<2, true>(t[c % 2], t[c % 2 + 2]));
    } else {
      write(c, t[c]);
    }
  }
}

/// Calls `take(i)` for each vector of rows. The last may overlap the one before, and the rest of
/// its `count` columns is then zeros.
template <class Take>
GRAMFIT_INLINE void each_vector_of_rows(size_t rows, size_t count, double* out, Take take) {
  size_t i = 0;
  for (; i + lanes <= rows; i += lanes) take(i);
  if (i == rows) return;
  for (size_t c = 0; c < count; ++c) store(out + c * pitch + i, Vec{});
  take(rows - lanes);
}

/// Count adjacent columns of a row-major array.
template <class T, size_t Count, bool Weighted>
void read_transposed(const ReadStep& step, const ReadRange& range, double* out) {
  if (range.rows < lanes) return read_gathered<Weighted>(step, range, out);
  const std::ptrdiff_t stride = step.stride;
  const char* from = address(step.base, range.first, stride);
  Move<Weighted> moves[Count];
  GRAMFIT_UNROLL for (size_t c = 0; c < Count; ++c) moves[c] = Move<Weighted>::of(step, c, range);
  each_vector_of_rows(range.rows, Count, out, [&](size_t i) __attribute__((always_inline)) {
    transpose_group<T, Count>(advance(from, i, stride), stride,
                              [&](size_t c, Vec column) __attribute__((always_inline)) {
                                store(out + c * pitch + i, moves[c](column, i));
                              });
  });
}

/// Long rows may share a few cache sets, and the processor does not foresee their next lines. So a
/// *stretch* of this many columns is read at once, and the next one prefetched.
constexpr size_t stretch_columns = 16;
constexpr std::ptrdiff_t least_long_row = 256;

template <class T, bool Weighted>
void read_stretch(const ReadStep& step, const ReadRange& range, double* out) {
  if (range.rows < lanes) return read_gathered<Weighted>(step, range, out);
  const std::ptrdiff_t stride = step.stride;
  const char* from = address(step.base, range.first, stride);
  const double *shift = step.origin.shift, *roots = range.roots;
  const size_t fetched = range.prefetched ? 0 : lanes;
  each_vector_of_rows(
      range.rows, stretch_columns, out, [&](size_t i) __attribute__((always_inline)) {
        const char* row = advance(from, i, stride);
        for (size_t r = 0; r < fetched; ++r) {
          GRAMFIT_UNROLL for (size_t j = 0; j < stretch_columns; j += line_bytes / sizeof(T))
              __builtin_prefetch(address(reinterpret_cast<std::uintptr_t>(row) +
                                             (2 * stretch_columns + j - 1) * sizeof(T),
                                         r, stride),
                                 0, 2);
        }
        const Vec factor = Weighted ? load(roots + i) : Vec{};
        GRAMFIT_UNROLL for (size_t j = 0; j < stretch_columns; j += group) {
          transpose_group<T, group>(row + j * sizeof(T), stride,
                                    [&](size_t c, Vec column) __attribute__((always_inline)) {
                                      column -= shift[j + c];
                                      store(out + (j + c) * pitch + i,
                                            Weighted ? column * factor : column);
                                    });
        }
      });
}

/// Rows of any other kind are converted along their length, which reads memory in order and in
/// vectors, and then transposed. It pays from the first of these widths.
constexpr size_t least_converted = 16, most_converted = 64;

template <bool Weighted>
void read_converted(const ReadStep& step, const ReadRange& range, double* out) {
  if (range.rows < lanes) return read_gathered<Weighted>(step, range, out);
  Column row = *step.column;
  row.stride = static_cast<const char*>(step.column[1].data) - static_cast<const char*>(row.data);
  const Gather gather = widening(row.type);
  each_vector_of_rows(range.rows, step.count, out, [&](size_t i) {
    alignas(line_bytes) double rows[lanes][most_converted];
    for (size_t r = 0; r < lanes; ++r)
      gather(row, address(step.base, range.first + i + r, step.stride), nullptr, step.count,
             rows[r]);
    const Vec factor = Weighted ? load(range.roots + i) : Vec{};
    for (size_t j = 0; j < step.count; j += lanes) {
      Vec v[lanes];
      GRAMFIT_UNROLL for (size_t r = 0; r < lanes; ++r) v[r] =
          load(&rows[r][j]) - load(step.origin.shift + j);
      transpose(v);
      GRAMFIT_UNROLL for (size_t c = 0; c < lanes; ++c)
          store(out + (j + c) * pitch + i, Weighted ? v[c] * factor : v[c]);
    }
  });
}

}  // namespace
}  // namespace gramfit::kernels
