// Reads one column of any type into a column of a block.
#pragma once

#include "kernels/simd.hpp"

namespace gramfit::kernels {
namespace {

/// Rows that a copying loop takes at once. A block has a whole number of them.
constexpr size_t unrolled = 8 * lanes;

GRAMFIT_INLINE const char* advance(const void* data, size_t rows, std::ptrdiff_t stride) {
  return static_cast<const char*>(data) + static_cast<std::ptrdiff_t>(rows) * stride;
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

bool widen(const Column& column, const void* from, size_t count, double* out) {
  const Type type = column.type;
  if (!is_long_integer(type) || column.stride != sizeof(double)) {
    widening(type)(column, static_cast<const char*>(from), nullptr, count, out);
    bool exact = true;
    for (size_t i = 0; is_long_integer(type) && i < count; ++i) exact &= magnitude(out[i]) < 0x1p51;
    return exact;
  }
  // Beside 1.5 * 2^52, an integer under 2^51 is the low bits of a double. AVX2 has no other way.
  constexpr std::uint64_t half = std::uint64_t{1} << 51U, carrier = 0x4338000000000000;
  const std::uint64_t bias = type == Type::i64 ? half : 0;
  std::uint64_t seen = 0;
  for (size_t i = 0; i < count; ++i) {
    const auto value = load<std::uint64_t>(advance(from, i, sizeof(double))) + bias;
    const std::uint64_t carried = value + (carrier - half);
    seen |= value;
    out[i] = load<double>(&carried) - (type == Type::i64 ? 0x1.8p52 : 0x1p52);
  }
  return seen < 2 * half;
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
  for (; i + unrolled <= rows; i += unrolled) {
    GRAMFIT_UNROLL for (size_t v = 0; v < unrolled; v += lanes) copy(i + v);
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

}  // namespace
}  // namespace gramfit::kernels
