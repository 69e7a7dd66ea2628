// Reads any layout and type into the columns of a block. Nothing after this knows either.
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

/// x * scale - shift for one column. Scales are powers of two.
struct Move {
  Vec scale, offset;

  GRAMFIT_INLINE static Move of(Origin origin, size_t j) {
    return {splat(origin.scale ? origin.scale[j] : 1), splat(origin.shift ? -origin.shift[j] : 0)};
  }
  GRAMFIT_INLINE Vec operator()(Vec x) const { return madd(x, scale, offset); }
};

template <class T>
GRAMFIT_INLINE double convert(const char* at) {
  if constexpr (std::is_same_v<T, bool>) {
    return *at != 0 ? 1 : 0;
  } else {
    return static_cast<double>(load<T>(at));
  }
}

template <class T>
void gather_as(const Column& column, const char* base, const size_t* order, size_t rows,
               double* __restrict out) {
  const std::ptrdiff_t stride = column.stride;
  if (column.swapped) {
    for (size_t i = 0; i < rows; ++i) {
      const char* at = advance(base, order ? order[i] : i, stride);
      char bytes[sizeof(T)];
      for (size_t b = 0; b < sizeof(T); ++b) bytes[b] = at[sizeof(T) - 1 - b];
      out[i] = convert<T>(bytes);
    }
  } else if (order) {
    for (size_t i = 0; i < rows; ++i) out[i] = convert<T>(advance(base, order[i], stride));
  } else if (stride == sizeof(T)) {
    for (size_t i = 0; i < rows; ++i) out[i] = convert<T>(base + i * sizeof(T));
  } else {
    for (size_t i = 0; i < rows; ++i) out[i] = convert<T>(advance(base, i, stride));
  }
}

/// Widens rows order[0..rows), or the first `rows`, counted from `base`.
GRAMFIT_INLINE void gather(const Column& column, const char* base, const size_t* order, size_t rows,
                           double* out) {
  using Gather = void (*)(const Column&, const char*, const size_t*, size_t, double*);
  static constexpr Gather by_type[] = {
      gather_as<double>,        gather_as<float>,         gather_as<std::int8_t>,
      gather_as<std::int16_t>,  gather_as<std::int32_t>,  gather_as<std::int64_t>,
      gather_as<std::uint8_t>,  gather_as<std::uint16_t>, gather_as<std::uint32_t>,
      gather_as<std::uint64_t>, gather_as<bool>};
  by_type[static_cast<int>(column.type)](column, base, order, rows, out);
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

void gather_chunks(const Column& column, const size_t* order, size_t first, size_t rows,
                   double* out) {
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

/// Where `rows` rows start, if they lie in one piece that needs no mending; otherwise null.
GRAMFIT_INLINE const char* locate(const Column& column, size_t first, size_t rows) {
  if (column.swapped) return nullptr;
  if (!column.chunks) return advance(column.data, first, column.stride);
  const Chunk* chunk = find_chunk(column, first);
  const bool last = chunk + 1 == column.chunks + column.chunk_count;
  if (chunk->valid || (!last && chunk[1].begin < first + rows)) return nullptr;
  return advance(chunk->data, first - chunk->begin, column.stride);
}

template <class T>
GRAMFIT_INLINE void copy_column(const void* from, size_t rows, Move move, double* out) {
  const char* bytes = static_cast<const char*>(from);
  size_t i = 0;
  _Pragma("GCC unroll 4") for (; i + lanes <= rows; i += lanes) {
    store(out + i, move(load_widened<T>(bytes + i * sizeof(T))));
  }
  if (i == rows) return;
  Vec rest{};
  GRAMFIT_UNROLL for (size_t l = 0; l + 1 < lanes; ++l) {
    if (i + l < rows) rest[l] = load<T>(bytes + (i + l) * sizeof(T));
  }
  store(out + i, keep_first(move(rest), rows - i));
}

/// Count adjacent columns of a row-major array. Needs at least `lanes` rows.
template <class T, size_t Count>
void transpose_columns(const char* from, std::ptrdiff_t stride, size_t rows, Origin origin,
                       size_t j, double* out) {
  Move moves[Count];
  GRAMFIT_UNROLL for (size_t c = 0; c < Count; ++c) moves[c] = Move::of(origin, j + c);
  const auto transpose = [&](size_t i) __attribute__((always_inline)) {
    Vec v[4] = {};
    GRAMFIT_UNROLL for (size_t r = 0; r < group; ++r) {
      v[r] = load_group<T, Count>(advance(from, i + r, stride), stride);
    }
    Vec t[4] = {interleave<1, false>(v[0], v[1]), interleave<1, true>(v[0], v[1]),
                interleave<1, false>(v[2], v[3]), interleave<1, true>(v[2], v[3])};
    GRAMFIT_UNROLL for (size_t c = 0; c < Count; ++c) {
      Vec column = t[c];
      if constexpr (group == 4) {
        column = c < 2 ? interleave<2, false>(t[c % 2], t[c % 2 + 2])
                       : interleave<2, true>(t[c % 2], t[c % 2 + 2]);
      }
      store(out + c * pitch + i, moves[c](column));
    }
  };
  size_t i = 0;
  for (; i + lanes <= rows; i += lanes) transpose(i);
  if (i == rows) return;
  GRAMFIT_UNROLL for (size_t c = 0; c < Count; ++c) store(out + c * pitch + i, Vec{});
  transpose(rows - lanes);
}

/// Loads column j and as many of the next as go with it. Returns how many, or 0 if it cannot.
template <class T>
GRAMFIT_INLINE size_t load_floating(const Column* columns, size_t j, size_t count, size_t first,
                                    size_t rows, Origin origin, double* out) {
  const Column& column = columns[j];
  const char* from = locate(column, first, rows);
  if (!from) return 0;
  if (column.stride == sizeof(T)) {
    copy_column<T>(from, rows, Move::of(origin, j), out);
    return 1;
  }
  if (rows < lanes || column.chunks) return 0;
  size_t adjacent = 1;
  for (; adjacent < group && j + adjacent < count; ++adjacent) {
    const Column& next = columns[j + adjacent];
    if (next.data != advance(column.data, adjacent, sizeof(T)) || next.stride != column.stride ||
        next.type != column.type || next.swapped) {
      break;
    }
  }
  using Transpose = void (*)(const char*, std::ptrdiff_t, size_t, Origin, size_t, double*);
  static constexpr Transpose by_count[] = {transpose_columns<T, 1>, transpose_columns<T, 2>,
                                           transpose_columns<T, (group < 3 ? group : 3)>,
                                           transpose_columns<T, group>};
  by_count[adjacent - 1](from, column.stride, rows, origin, j, out);
  return adjacent;
}

void load_columns(const Column* columns, size_t count, const size_t* order, size_t first,
                  size_t rows, Origin origin, double* out) {
  for (size_t j = 0; j < count;) {
    const Column& column = columns[j];
    double* to = out + j * pitch;
    size_t done = 0;
    if (!order && column.type == Type::f64) {
      done = load_floating<double>(columns, j, count, first, rows, origin, to);
    } else if (!order && column.type == Type::f32) {
      done = load_floating<float>(columns, j, count, first, rows, origin, to);
    }
    if (done == 0) {
      if (column.chunks) {
        gather_chunks(column, order, first, rows, to);
      } else {
        gather(column, advance(column.data, order ? 0 : first, column.stride),
               order ? order + first : nullptr, rows, to);
      }
      copy_column<double>(to, rows, Move::of(origin, j), to);
      done = 1;
    }
    j += done;
  }
}

size_t look_ahead(const Source& source, size_t first, const char** runs) {
  if (source.order) return 0;
  const size_t capacity = ahead_capacity(source.width);
  size_t count = 0;
  const char* covered = nullptr;  // The last row-major row that was listed.
  const auto list = [&](const Column& column) __attribute__((always_inline)) {
    const char* at = locate(column, first, 1);
    // Rows far apart share their cache lines with nothing that is needed.
    if (!at || column.stride <= 0 || static_cast<size_t>(column.stride) > 8 * capacity) return;
    if (column.stride > value_size(column.type)) {
      const auto distance =
          reinterpret_cast<std::uintptr_t>(at) - reinterpret_cast<std::uintptr_t>(covered);
      if (distance < static_cast<size_t>(column.stride)) return;
      covered = at;
    }
    for (std::ptrdiff_t bytes = 0; bytes < column.stride && count < capacity; bytes += 8) {
      runs[count++] = advance(at, block_rows, bytes);
    }
  };
  for (size_t j = 0; j < source.width; ++j) list(source.columns[j]);
  if (source.weights) list(*source.weights);
  if (source.counts) list(*source.counts);
  return count;
}

}  // namespace
}  // namespace gramfit::kernels
