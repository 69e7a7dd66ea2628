// The products of a block's columns, a register tile at a time, with vectors along the rows.
#pragma once

#include "kernels/double_double.hpp"

namespace gramfit::kernels {
namespace {

// A tile keeps `width` vectors and its accumulators in registers: one accumulator for each
// product in the plain pass, two in the extended one.
constexpr TileLimits plain_tile = registers == 32 ? TileLimits{6, 4} : TileLimits{4, 3};
constexpr TileLimits extended_tile = registers == 32 ? TileLimits{4, 3} : TileLimits{3, 2};

/// Asks for a row of each strip, once per cache line. The first few strips cost no loop.
class Prefetcher {
 public:
  GRAMFIT_INLINE explicit Prefetcher(Ahead ahead) : ahead_(ahead) {
    GRAMFIT_UNROLL for (size_t i = 0; i < held; ++i) strips_[i] =
        i < ahead.count ? ahead.strips[i] : nullptr;
  }

  GRAMFIT_INLINE void operator()(size_t row) const {
    if (lanes < line && row % line != 0) return;
    GRAMFIT_UNROLL for (size_t i = 0; i < held; ++i) {
      if (i >= ahead_.count) return;
      __builtin_prefetch(strips_[i] + row * sizeof(double));
    }
    _Pragma("GCC unroll 1") for (size_t i = held; i < ahead_.count; ++i) {
      __builtin_prefetch(ahead_.strips[i] + row * sizeof(double));
    }
  }

 private:
  static constexpr size_t held = 4;
  Ahead ahead_;
  const char* strips_[held];
};

/// How many terms a product has to take in, and how carefully.
enum class Terms : std::uint8_t { plain, one, two };

/// Sums the lanes of Count accumulators and adds the sums to the totals. In the extended pass
/// all lanes share an anchor, so their sums are multiples of one unit and add exactly.
template <size_t Count, bool Extended>
GRAMFIT_INLINE void fold(const Vec* sums, const Vec* errors, double* totals) {
  constexpr size_t now = Count < lanes ? Count : lanes;
  const Array<double> total{totals, lanes};
  if constexpr (Extended) {
    total.set_run(0, total.run(0) + Pair<Vec>{sum_each<now>(sums), sum_each<now>(errors)});
  } else {
    const Pair<Vec> next = exact_sum(load(totals), sum_each<now>(sums));
    total.set_run(0, {next.hi, load(totals + lanes) + next.lo});
  }
  if constexpr (Count > lanes) {
    fold<Count - lanes, Extended>(sums + lanes, errors + lanes, totals + 2 * lanes);
  }
}

/// Width 0 stands for the triangle on the diagonal.
template <Terms terms, size_t Height, size_t Width>
void multiply_tile(const Block& block, const Tile& tile, double* totals, Ahead ahead) {
  constexpr bool diagonal = Width == 0, extended = terms != Terms::plain;
  constexpr size_t width = diagonal ? Height : Width;
  constexpr size_t count = diagonal ? Height * (Height + 1) / 2 : Height * Width;
  const auto slot = [](size_t r, size_t c) {
    return diagonal ? r * (r + 1) / 2 + c : r * width + c;
  };
  const auto anchor = [&](size_t r, size_t c) __attribute__((always_inline)) {
    return splat(block.norms[tile.row + r]) * splat(block.norms[tile.column + c]);
  };
#define GRAMFIT_EACH_PRODUCT                         \
  GRAMFIT_UNROLL for (size_t r = 0; r < Height; ++r) \
      GRAMFIT_UNROLL for (size_t c = 0; c < (diagonal ? r + 1 : width); ++c)

  Vec sums[count] = {}, errors[count] = {};
  if constexpr (extended) {
    GRAMFIT_EACH_PRODUCT sums[slot(r, c)] = anchor(r, c);
  }
  const double *a = block.values + tile.row * pitch, *b = block.values + tile.column * pitch;
  const std::ptrdiff_t low = terms == Terms::two ? block.low - block.values : 0;
  const size_t rows = block.rows;
  GRAMFIT_UNROLL for (size_t s = 0; s < 2 * count; s += line)
      __builtin_prefetch(totals + tile.offset + s, 1);
  const Prefetcher prefetch(ahead);
  size_t i = 0;
  do {
    prefetch(i);
    Vec right[width], left{};
    GRAMFIT_UNROLL for (size_t c = 0; c < width; ++c) right[c] = pinned(load(b + c * pitch));
    GRAMFIT_EACH_PRODUCT {
      if (c == 0) left = diagonal ? right[r % width] : pinned(load(a + r * pitch));
      Vec &sum = sums[slot(r, c)], &error = errors[slot(r, c)];
      if constexpr (extended) {
        add_anchored(sum, error, left, right[c]);
      } else {
        sum = madd(left, right[c], sum);
      }
      if constexpr (terms == Terms::two) {
        error = madd(left, load(b + low + c * pitch), error);
        error = madd(right[c], load(a + low + r * pitch), error);
      }
    }
    a += lanes;
    b += lanes;
    i += lanes;
  } while (i < rows);
  if constexpr (extended) {
    asm volatile("" ::: "memory");  // Form the anchors again, rather than hold them in the loop.
    GRAMFIT_EACH_PRODUCT sums[slot(r, c)] -= anchor(r, c);
  }
  fold<count, extended>(sums, errors, totals + tile.offset);
#undef GRAMFIT_EACH_PRODUCT
}

template <Terms terms, size_t... I>
GRAMFIT_INLINE void multiply_any(const Block& block, const Tile& tile, double* totals, Ahead ahead,
                                 std::index_sequence<I...> /*shapes*/) {
  constexpr size_t widths = (terms == Terms::plain ? plain_tile : extended_tile).width + 1;
  using Multiply = void (*)(const Block&, const Tile&, double*, Ahead);
  static constexpr Multiply by_shape[] = {multiply_tile<terms, I / widths + 1, I % widths>...};
  const size_t width = tile.row == tile.column ? 0 : tile.width;
  by_shape[(tile.height - size_t{1}) * widths + width](block, tile, totals, ahead);
}

void multiply(const Block& block, Precision precision, const Tile* begin, const Tile* end,
              double* totals, Ahead ahead) {
  constexpr std::make_index_sequence<plain_tile.height*(plain_tile.width + 1)> plain;
  constexpr std::make_index_sequence<extended_tile.height*(extended_tile.width + 1)> extended;
  // Each tile prefetches its share of the next block, so that memory stays busy throughout.
  const size_t rate = (static_cast<std::uint32_t>(ahead.count) << 16U) /
                          static_cast<std::uint32_t>(end->offset - begin->offset) +
                      1;
  size_t fetched = 0;
  for (const Tile* tile = begin; tile != end; ++tile) {
    const size_t due = lesser(((tile[1].offset - begin->offset) * rate) >> 16U, ahead.count);
    const Ahead share{ahead.strips + fetched, due - fetched};
    fetched = due;
    if (precision == Precision::plain) {
      multiply_any<Terms::plain>(block, *tile, totals, share, plain);
    } else if (block.inexact[tile->row + tile->height] == block.inexact[tile->row] &&
               block.inexact[tile->column + tile->width] == block.inexact[tile->column]) {
      multiply_any<Terms::one>(block, *tile, totals, share, extended);
    } else {
      multiply_any<Terms::two>(block, *tile, totals, share, extended);
    }
  }
}

void add_totals(double* totals, const double* more, size_t size, size_t together) {
  const Array<double> total{totals, together};
  const Array<const double> part{more, together};
  for (size_t start = 0; start < size; start += 2 * together) {
    for (size_t i = start; i < start + together; i += lanes)
      total.set_run(i, total.run(i) + part.run(i));
  }
}

/// Whole vectors of moments are read, so what lies above the diagonal and past the end must be
/// numbers. This clears it in columns [left, right), and with column p all that comes before them.
GRAMFIT_INLINE void clear_edges(State<double> out, size_t left, size_t right) {
  const auto clear = [&](size_t i) { elements(out).set_run(i, {}); };
  for (size_t i = 0; right > out.p && i < out.cross(0); i += lanes) clear(i);
  for (size_t j = left; j < lesser(right, out.p + 1); ++j) {
    for (size_t i = 0; i < line; i += lanes) {
      // With no target, none is at p.
      if (j < out.width()) clear(out.cross(j) + j / line * line + i);
      clear(out.cross(j) + out.pitch() - line + i);
    }
  }
}

/// Where a block column's product with block column 0 would lie. Column c goes to column c - 1 of
/// the state. The gap is column -1, for the sums s, and the weight lands just before it.
GRAMFIT_INLINE size_t place_of(State<double> out, size_t c) {
  return (c == 0 ? out.gap() : out.cross(c - 1)) - 1;
}

/// A tile off the diagonal. With a constant size, every slot is known beforehand.
GRAMFIT_INLINE void unpack_tile(const Tile& tile, size_t height, size_t width, const double* sums,
                                State<double> out) {
  for (size_t c = 0; c < width; ++c) {
    const Array<double> column = elements(out) + (place_of(out, tile.column + c) + tile.row);
    for (size_t r = 0; r < height; ++r) {
      const size_t slot = r * width + c, at = slot + slot / lanes * lanes;
      column.set(r, {sums[at], sums[at + lanes]});
    }
  }
}

/// The weight and the sums of the columns, which are the products with block column 0, go to the
/// weight and the gap. They are 0 if no tile has them.
void unpack(const Tile* begin, const Tile* end, const double* totals, State<double> out) {
  const Array<double> x = elements(out);
  const size_t p = out.p;
  clear_edges(out, 0, p + 1);
  for (const Tile* tile = begin; tile != end; ++tile) {
    const double* sums = totals + tile->offset;
    if (tile->row != tile->column) {
      constexpr size_t height = plain_tile.height, width = plain_tile.width;
      if (tile->width == width && tile->height == height) {
        unpack_tile(*tile, height, width, sums, out);
      } else if (tile->width == width && tile->height == height - 1) {
        unpack_tile(*tile, height - 1, width, sums, out);
      } else {
        unpack_tile(*tile, tile->height, tile->width, sums, out);
      }
      continue;
    }
    for (size_t r = tile->row, slot = 0; r < tile->row + tile->height; ++r) {
      // Of the products of two targets, a row's own square is the last to be written.
      for (size_t c = tile->column; c <= r; ++c, ++slot) {
        const double* total = sums + slot + slot / lanes * lanes;
        x.set(place_of(out, lesser(c, p + 1)) + r, {total[0], total[lanes]});
      }
    }
  }
  x.set(out.weight, settled(x[place_of(out, 0)]));
  x.set(place_of(out, 0), {});
}

}  // namespace
}  // namespace gramfit::kernels
