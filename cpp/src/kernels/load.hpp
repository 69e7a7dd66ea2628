// Loads any layout and type into the columns of a block. Nothing after this knows either.
#pragma once

#include "kernels/simd.hpp"

namespace gramfit::kernels {
namespace {

GRAMFIT_INLINE const char* advance(const void* data, size_t rows, std::ptrdiff_t stride) {
  return static_cast<const char*>(data) + static_cast<std::ptrdiff_t>(rows) * stride;
}

GRAMFIT_INLINE std::ptrdiff_t value_size(Type type) {
  static constexpr std::ptrdiff_t sizes[] = {8, 4, 1, 2, 4, 8, 1, 2, 4, 8, 1};
  return sizes[static_cast<int>(type)];
}

GRAMFIT_INLINE const Chunk* find_chunk(const Column& column, size_t row) {
  const Chunk* chunk = column.chunks;
  for (size_t count = column.chunk_count; count > 1; count -= count / 2) {
    if (chunk[count / 2].begin <= row) chunk += count / 2;
  }
  return chunk;
}

/// (x * scale - shift) for one column, times the rows' roots if Weighted. Scales are powers of two.
template <bool Weighted>
struct Move {
  Vec scale, offset;
  const double* roots;

  GRAMFIT_INLINE static Move of(const ReadStep& step, size_t c, const ReadRange& range) {
    return {splat(step.origin.scale ? step.origin.scale[c] : 1), splat(-step.origin.shift[c]),
            range.roots};
  }
  GRAMFIT_INLINE Vec operator()(Vec x, size_t row) const {
    if constexpr (Weighted) return madd(x, scale, offset) * load(roots + row);
    return madd(x, scale, offset);
  }
};

template <class T>
GRAMFIT_INLINE double convert(const char* at) {
  if constexpr (std::is_same_v<T, bool>) {
    return *at != 0 ? 1 : 0;
  } else {
    return static_cast<double>(load<T>(at));
  }
}

GRAMFIT_INLINE bool is_long_integer(Type type) { return type == Type::i64 || type == Type::u64; }

/// A shift this large is whole. Beside a smaller one, a value that rounds is far from it.
constexpr double least_whole_shift = 0x1p52;

/// A 64-bit integer less a whole number. The difference is exact if a double can hold it.
template <class T>
GRAMFIT_INLINE double difference(const char* at, double origin) {
  const T value = load<T>(at);
  using Half = std::conditional_t<std::is_signed_v<T>, std::int32_t, std::uint32_t>;
  return (static_cast<Half>(value >> 32) * 0x1p32 - origin) + static_cast<std::uint32_t>(value);
}

template <class T, bool Subtract = false>
void gather_as(const Column& column, const char* base, const size_t* order, size_t rows,
               double* __restrict out) {
  const auto take = [&](size_t i, const char* at) __attribute__((always_inline)) {
    if constexpr (Subtract) {
      out[i] = difference<T>(at, out[i]);
    } else {
      out[i] = convert<T>(at);
    }
  };
  const std::ptrdiff_t stride = column.stride;
  if (column.swapped) {
    for (size_t i = 0; i < rows; ++i) {
      const char* at = advance(base, order ? order[i] : i, stride);
      char bytes[sizeof(T)];
      for (size_t b = 0; b < sizeof(T); ++b) bytes[b] = at[sizeof(T) - 1 - b];
      take(i, bytes);
    }
  } else if (order) {
    for (size_t i = 0; i < rows; ++i) take(i, advance(base, order[i], stride));
  } else if (stride == sizeof(T)) {
    for (size_t i = 0; i < rows; ++i) take(i, base + i * sizeof(T));
  } else {
    for (size_t i = 0; i < rows; ++i) take(i, advance(base, i, stride));
  }
}

/// Takes rows order[0..rows), or the first `rows`, counted from `base`.
using Gather = void (*)(const Column&, const char* base, const size_t* order, size_t rows, double*);

GRAMFIT_INLINE Gather widening(Type type) {
  static constexpr Gather by_type[] = {
      gather_as<double>,        gather_as<float>,         gather_as<std::int8_t>,
      gather_as<std::int16_t>,  gather_as<std::int32_t>,  gather_as<std::int64_t>,
      gather_as<std::uint8_t>,  gather_as<std::uint16_t>, gather_as<std::uint32_t>,
      gather_as<std::uint64_t>, gather_as<bool>};
  return by_type[static_cast<int>(type)];
}

/// For long integers: it replaces each origin in the output by the row's value less that origin.
GRAMFIT_INLINE Gather subtracting(Type type) {
  return type == Type::i64 ? gather_as<std::int64_t, true> : gather_as<std::uint64_t, true>;
}

void blank_nulls(const Chunk& chunk, size_t skipped, size_t rows, double* out) {
  const size_t first = chunk.valid_offset + skipped;
  for (size_t i = 0; i < rows;) {
    const size_t bit = first + i;
    const unsigned nulls = (chunk.valid[bit / 8] ^ 0xffU) >> (bit % 8);
    if (nulls & 1U) out[i] = not_a_number;
    i += nulls == 0 ? 8 - bit % 8 : 1;
  }
}

void gather_column(Gather gather, const Column& column, const size_t* order, size_t first,
                   size_t rows, double* out) {
  if (!column.chunks) {
    return gather(column, advance(column.data, order ? 0 : first, column.stride),
                  order ? order + first : nullptr, rows, out);
  }
  const Chunk* last = column.chunks + column.chunk_count - 1;
  for (size_t i = 0; i < rows;) {
    const size_t row = order ? order[first + i] : first + i;
    const Chunk* chunk = find_chunk(column, row);
    const size_t end = chunk == last ? column.size : chunk[1].begin;
    const size_t count = order ? 1 : lesser(rows - i, end - row);
    gather(column, advance(chunk->data, row - chunk->begin, column.stride), nullptr, count,
           out + i);
    if (chunk->valid) blank_nulls(*chunk, row - chunk->begin, count, out + i);
    i += count;
  }
}

template <class T, bool Weighted>
GRAMFIT_INLINE void copy_values(const void* from, size_t rows, Move<Weighted> move, double* out) {
  const char* bytes = static_cast<const char*>(from);
  const auto copy = [&](size_t i) __attribute__((always_inline)) {
    store(out + i, move(load_widened<T>(bytes + i * sizeof(T)), i));
  };
  size_t i = 0;
  for (; i + 8 * lanes <= rows; i += 8 * lanes) {
    GRAMFIT_UNROLL for (size_t v = 0; v < 8 * lanes; v += lanes) copy(i + v);
  }
  if (__builtin_expect(i == rows, 1)) return;
  for (; i + lanes <= rows; i += lanes) copy(i);
  if (i == rows) return;
  store(out + i, keep_first(move(load_first<T>(bytes + i * sizeof(T), rows - i), i), rows - i));
}

GRAMFIT_INLINE const char* address(std::uintptr_t base, size_t row, std::ptrdiff_t stride) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): row 0 of a later chunk lies in no object.
  return reinterpret_cast<const char*>(base + row * static_cast<std::uintptr_t>(stride));
}

/// Any columns at all, a value at a time.
template <bool Weighted>
void read_gathered(const ReadStep& step, const ReadRange& range, double* out) {
  const auto [order, first, rows, roots, prefetched] = range;
  for (size_t c = 0; c < step.count; ++c, out += pitch) {
    const Column& column = step.column[c];
    Move<Weighted> move = Move<Weighted>::of(step, c, range);
    Gather gather = widening(column.type);
    if (is_long_integer(column.type) && magnitude(step.origin.shift[c]) >= least_whole_shift) {
      for (size_t i = 0; i < rows; i += lanes) store(out + i, -move.offset);
      move.offset = Vec{};
      gather = subtracting(column.type);
    }
    gather_column(gather, column, order, first, rows, out);
    copy_values<double>(out, rows, move, out);
  }
}

/// One contiguous column.
template <class T, bool Weighted>
GRAMFIT_INLINE void read_contiguous(const ReadStep& step, const ReadRange& range, double* out) {
  copy_values<T>(address(step.base, range.first, sizeof(T)), range.rows,
                 Move<Weighted>::of(step, 0, range), out);
}

/// Transposes a vector of rows of Count adjacent columns, and gives `write(c, column)` each.
template <class T, size_t Count, class Write>
GRAMFIT_INLINE void transpose_group(const char* from, std::ptrdiff_t stride, Write write) {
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
          GRAMFIT_UNROLL for (size_t j = 0; j < stretch_columns;
                              j += line * sizeof(double) / sizeof(T))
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
    alignas(64) double rows[lanes][most_converted];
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

/// Takes the step for those, if enough of the columns are such.
template <bool Weighted>
[[gnu::noinline]] void choose_converted_read(ReadStep& step, size_t available) {
  const Column* columns = step.column;
  const auto distance = [&](size_t c) {
    return reinterpret_cast<std::uintptr_t>(columns[c].data) - step.base;
  };
  size_t count = 0;
  for (; count < lesser(most_converted, available); ++count) {
    const Column& next = columns[count];
    const bool shifted_exactly =
        is_long_integer(next.type) && magnitude(step.origin.shift[count]) >= least_whole_shift;
    if (distance(count) != count * distance(1) || next.stride != step.stride ||
        next.type != columns->type || next.swapped != columns->swapped || next.chunks ||
        shifted_exactly) {
      break;
    }
  }
  if (count < least_converted || distance(count - 1) >= static_cast<size_t>(step.stride)) return;
  step.count = count / lanes * lanes;
  step.read = read_converted<Weighted>;
}

template <class T, bool Weighted>
GRAMFIT_INLINE void choose_vector_read(ReadStep& step, size_t available) {
  const Column& column = *step.column;
  if (column.stride == sizeof(T)) {
    step.read = read_contiguous<T, Weighted>;
    return;
  }
  const bool long_rows =
      column.stride >= least_long_row && available >= stretch_columns && !step.origin.scale;
  for (; !column.chunks && step.count < lesser(long_rows ? stretch_columns : group, available);
       ++step.count) {
    const Column& next = step.column[step.count];
    if (next.data != advance(column.data, step.count, sizeof(T)) || next.stride != column.stride ||
        next.type != column.type || next.swapped || next.chunks) {
      break;
    }
  }
  if (step.count == stretch_columns) {
    step.read = read_stretch<T, Weighted>;
    return;
  }
  step.count = lesser(step.count, group);
  static constexpr decltype(ReadStep::read) by_count[] = {
      read_transposed<T, 1, Weighted>, read_transposed<T, 2, Weighted>,
      read_transposed<T, (group < 3 ? group : 3), Weighted>, read_transposed<T, group, Weighted>};
  step.read = by_count[step.count - 1];
}

/// Points a step at the chunk that holds a row.
GRAMFIT_INLINE const Chunk& enter_chunk(ReadStep& step, size_t row) {
  const Column& column = *step.column;
  const Chunk* chunk = find_chunk(column, row);
  step.base = reinterpret_cast<std::uintptr_t>(chunk->data) -
              chunk->begin * static_cast<size_t>(column.stride);
  step.end = chunk + 1 == column.chunks + column.chunk_count ? SIZE_MAX : chunk[1].begin;
  return *chunk;
}

/// The way to read `rows` rows of column j, and of as many of the next as go with it.
template <bool Weighted>
GRAMFIT_INLINE void plan_step(ReadStep& step, const Column* columns, size_t j, size_t count,
                              bool ordered, size_t first, size_t rows, Origin origin) {
  const Column& column = columns[j];
  step.read = read_gathered<Weighted>;
  step.column = &column;
  step.base = reinterpret_cast<std::uintptr_t>(column.data);
  step.stride = column.stride;
  step.count = 1;
  step.place = j;
  step.end = SIZE_MAX;
  static constexpr double no_shift[most_converted] = {};
  step.origin = {origin.shift ? origin.shift + j : no_shift,
                 origin.scale ? origin.scale + j : nullptr};
  if (ordered) return;
  if (column.chunks) {
    if (enter_chunk(step, first).valid || step.end < first + rows) return;
  }
  if (!column.swapped && column.type == Type::f64)
    choose_vector_read<double, Weighted>(step, count - j);
  if (!column.swapped && column.type == Type::f32)
    choose_vector_read<float, Weighted>(step, count - j);
  if (step.count == 1 && count - j >= least_converted && !origin.scale &&
      column.stride >= std::ptrdiff_t{least_converted})
    choose_converted_read<Weighted>(step, count - j);
}

void load_columns(const Column* columns, size_t count, const size_t* order, size_t first,
                  size_t rows, Origin origin, double* out) {
  ReadStep step;
  for (size_t j = 0; j < count; j += step.count) {
    plan_step<false>(step, columns, j, count, order != nullptr, first, rows, origin);
    step.read(step, {order, first, rows, nullptr}, out + j * pitch);
  }
}

/// Given the source's columns as they were loaded, scaled but not shifted, writes what rounding
/// took from them. Returns false, and writes nothing, if no value is large enough to have rounded.
bool load_remainders(const Source& source, size_t first, size_t rows, const double* scale,
                     const double* values, double* out) {
  bool found = false;
  for (size_t j = 0; source.long_integers && j < source.width; ++j) {
    const Column& column = source.columns[j];
    if (!is_long_integer(column.type)) continue;
    const double *x = values + j * pitch, factor = scale ? scale[j] : 1, inverse = 1 / factor;
    Vec peak{};
    for (size_t i = 0; i < rows; i += lanes) peak = greater(magnitude(load(x + i)), peak);
    if (!any(peak * inverse >= 0x1p53)) continue;
    for (size_t c = 0; !found && c < source.width; ++c) {
      for (size_t i = 0; i < rows; i += lanes) store(out + c * pitch + i, Vec{});
    }
    found = true;
    double* low = out + j * pitch;
    for (size_t i = 0; i < rows; i += lanes) store(low + i, load(x + i) * inverse);
    gather_column(subtracting(column.type), column, source.order, first, rows, low);
    // The value of a row that takes no part may have been cleared.
    for (size_t i = 0; i < rows; i += lanes)
      store(low + i, load(x + i) != 0.0 ? load(low + i) * factor : Vec{});
  }
  return found;
}

}  // namespace
}  // namespace gramfit::kernels
