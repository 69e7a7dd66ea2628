// The plain products of a wide block, as outer products. A *panel* is a few neighbouring columns,
// transposed so that a row of them is a few vectors. It stays in the first-level cache while the
// earlier columns pass by, one value at a time.
//
// Where additions have units of their own, two rows in three are *paired*, after Winograd:
//
//   a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1.
//
// The last two terms belong to one column each, so they are summed once. Three rows then take two
// multiplications and two additions, which run side by side. The sums a + b would drown the smaller
// of two columns, so each block's columns are first scaled to like norms, by powers of two.
#pragma once

#include "kernels/multiply.hpp"
#include "kernels/trickle.hpp"

namespace gramfit::kernels {
namespace {

template <bool Paired>
struct PanelShape {
  static constexpr size_t runs = Paired || lanes == line ? 2 : 3;
  static constexpr size_t width = runs * lanes, tile_columns = registers / 4;
  /// A *step* takes three rows, a vector apart, so a lap has `lanes` steps.
  /// A *chain* of laps adds at most 32 products to each sum.
  static constexpr size_t chain = 32 / (Paired ? 2 : 3) / lanes;
};

/// A lap has this many *beats*, of some 100 instructions or more. Each prefetches a little.
constexpr size_t beats = lanes == line ? lanes : 1;

/// Adds sum * factor to a total. What this rounds away is kept to within the sum's own rounding.
GRAMFIT_INLINE void add_to_total(double* total, size_t low, Vec sum, Vec factor) {
  const Vec before = load(total), after = madd(sum, factor, before);
  store(total, after);
  store(total + low, load(total + low) + madd(sum, factor, before - after));
}

template <bool Paired>
class PanelProduct {
 public:
  using Shape = PanelShape<Paired>;
  static constexpr size_t runs = Shape::runs, width = Shape::width;

  GRAMFIT_INLINE PanelProduct(const Block& block, size_t variables, Ahead ahead, size_t tiles)
      : x_(block.values + pitch),
        laps_((block.rows + lap_rows - 1) / lap_rows),
        sums_(block, variables),
        later_(ahead, tiles * ((laps_ + Shape::chain - 1) / Shape::chain)) {}

  /// Takes the columns from `first` on as the panel. Those from `next` on, if it is not 0, are
  /// fetched during so many tiles.
  void take(size_t first, size_t next, size_t tiles) {
    first_ = first;
    const size_t stride = next ? width * pitch * sizeof(double) / (tiles * laps_ * beats) + 1 : 0;
    next_ = {reinterpret_cast<const char*>(x_ + next * pitch), lesser(stride, line_bytes)};
    for (size_t r = 0; r < runs; ++r) {
      const double* from = x_ + (first + r * lanes) * pitch;
      for (size_t i = 0; i < laps_ * lanes; i += lanes) {
        for (size_t t = 0; t < 3; ++t, from += lanes) {
          Vec v[lanes];
          GRAMFIT_UNROLL for (size_t l = 0; l < lanes; ++l) v[l] = pinned(load(from + l * pitch));
          transpose(v);
          GRAMFIT_UNROLL for (size_t l = 0; l < lanes; ++l) panel_[i + l][t][r] = v[l];
        }
      }
    }
  }

  GRAMFIT_INLINE void add_own_sums(double* totals) const {
    GRAMFIT_UNROLL for (size_t v = 0; v < width; v += lanes) {
      add_to_total(totals + v, width, load(sums_.plain + first_ + v), splat(1.0));
      add_to_total(totals + 2 * width + v, width, load(sums_.squares + first_ + v), splat(1.0));
    }
  }

#define GRAMFIT_EACH_PRODUCT                          \
  GRAMFIT_UNROLL for (size_t c = 0; c < Columns; ++c) \
      GRAMFIT_UNROLL for (size_t r = 0; r < runs; ++r)

  /// Adds the panel's products with Columns columns from j on.
  template <size_t Columns>
  [[gnu::noinline]] void tile(size_t j, double* totals) {
    Vec chains[Columns][runs];
    const double *across = sums_.pairs + j, *along = sums_.pairs + first_;
    asm("" : "+r"(across), "+r"(along));  // One register serves all the addresses from each.
    GRAMFIT_EACH_PRODUCT chains[c][r] = Paired ? load(along + r * lanes) + across[c] : Vec{};
    Trickle next = next_;
    constexpr size_t most_chains = (most_laps + Shape::chain - 1) / Shape::chain;
    constexpr size_t own_share = round_up(2 * width * Columns / most_chains);
    const double* own = totals;
    const double* b = x_ + j * pitch;
    const Vec(*rows)[3][runs] = panel_;
    for (size_t left = laps_; left > 0;) {
      GRAMFIT_UNROLL for (size_t i = 0; i < own_share; i += line) __builtin_prefetch(own + i, 1);
      own += own_share;
      Trickle later = later_.next(chains);
      asm volatile("" : : "r"(chains) : "memory");  // They wait in memory, and leave the registers.
      Vec sums[Columns][runs] = {};
      const size_t laps = lesser(Shape::chain, left);
      left -= laps;
      const auto* const end = rows + laps * lanes;
      do {
        GRAMFIT_UNROLL for (size_t i = 0; i < lanes / beats; ++i) step<Columns>(*rows++, b++, sums);
        // A lap ends where its first vector of rows does.
        b += reinterpret_cast<std::uintptr_t>(b) % sizeof(Vec) == 0 ? lap_rows - lanes : 0;
        later();
        next();
      } while (rows != end);
      GRAMFIT_EACH_PRODUCT chains[c][r] += sums[c][r];
    }
    next_ = next;
    across += sums_.unscale - sums_.pairs;
    along += sums_.unscale - sums_.pairs;
    GRAMFIT_EACH_PRODUCT {
      const Vec factor = Paired ? load(along + r * lanes) * across[c] : splat(1.0);
      add_to_total(totals + 2 * width * c + r * lanes, width, chains[c][r], factor);
    }
  }

  GRAMFIT_INLINE double weight() const { return *sums_.weight; }

 private:
  /// With registers for all three rows, the plain one's products go between the paired ones', which
  /// keeps both kinds of unit busy.
  template <size_t Columns>
  GRAMFIT_INLINE static void step(const Vec (*rows)[runs], const double* b, Vec (*sums)[runs]) {
    constexpr bool mixed = Paired && registers == 32;
    Vec a[3][runs];
    const auto take_row = [&](size_t t) __attribute__((always_inline)) {
      GRAMFIT_UNROLL for (size_t r = 0; r < runs; ++r) a[t][r] = pinned(rows[t][r]);
    };
    const auto add_row = [&](size_t t, size_t c) __attribute__((always_inline)) {
      const Vec value = pinned(splat(b[c * pitch + t * lanes]));
      GRAMFIT_UNROLL for (size_t r = 0; r < runs; ++r) add_product(sums[c][r], a[t][r], value);
    };
    GRAMFIT_UNROLL for (size_t t = 0; t < (mixed ? 3 : Paired ? 2 : 0); ++t) take_row(t);
    GRAMFIT_UNROLL for (size_t c = 0; c < (Paired ? Columns : 0); ++c) {
      const Vec b0 = pinned(splat(b[c * pitch])), b1 = pinned(splat(b[c * pitch + lanes]));
      GRAMFIT_UNROLL for (size_t r = 0; r < runs; ++r)
          add_product(sums[c][r], a[0][r] + b1, a[1][r] + b0);
      if constexpr (mixed) add_row(2, (c + Columns / 2) % Columns);
    }
    GRAMFIT_UNROLL for (size_t t = mixed ? 3 : Paired ? 2 : 0; t < 3; ++t) {
      take_row(t);
      GRAMFIT_UNROLL for (size_t c = 0; c < Columns; ++c) add_row(t, c);
    }
  }
#undef GRAMFIT_EACH_PRODUCT

  Vec panel_[panel_rows / 3][3][runs];
  const double* x_;
  size_t laps_, first_ = 0;
  ColumnSums sums_;
  Trickle next_{};
  Pieces<Shape::chain * beats> later_;
};

template <bool Paired>
void multiply_panels(const Block& block, size_t variables, const PanelPatch& patch, double* totals,
                     Ahead ahead) {
  using Shape = PanelShape<Paired>;
  constexpr size_t width = Shape::width, columns = Shape::tile_columns;
  const auto tiles_of = [&](const Panel& panel) {
    return (lesser(panel.columns, patch.right) - patch.left + columns - 1) / columns;
  };
  size_t tiles = 0;
  for (const Panel* panel = patch.begin; panel != patch.end; ++panel) tiles += tiles_of(*panel);
  PanelProduct<Paired> product(block, variables, ahead, tiles);
  for (const Panel* panel = patch.begin; panel != patch.end; ++panel) {
    product.take(panel->first, patch.far && panel + 1 != patch.end ? panel[1].first : 0,
                 tiles_of(*panel));
    double* own = totals + panel->offset;
    if (patch.left == 0) product.add_own_sums(own);
    if (patch.left == 0 && panel->first == 0)
      add_to_total(totals, width, splat(product.weight()), splat(1.0));
    size_t j = patch.left;
    const size_t end = lesser(panel->columns, patch.right);
    for (; j + columns <= end; j += columns)
      product.template tile<columns>(j, own + 2 * width * (2 + j));
    if constexpr (columns > panel_step) {
      if (j < end) product.template tile<panel_step>(j, own + 2 * width * (2 + j));
    }
  }
}

/// As `unpack`, for columns [left, right) of the moments. Column p has the targets' squares and
/// stands also for what comes before the products.
template <bool Paired>
void unpack_panels(const PanelPatch& patch, const double* totals, State<double> out) {
  constexpr size_t width = PanelShape<Paired>::width;
  static_assert(width + panel_step <= State<double>::headroom);
  const Array<double> x = elements(out);
  const auto copy = [&](const Panel& panel, size_t from, size_t to) {
    const Array<const double> sums{totals + panel.offset + 2 * width * from, width};
    GRAMFIT_UNROLL for (size_t v = 0; v < width; v += lanes)
        x.set_run(to + panel.first + v, sums.run(v));
  };
  clear_edges(out, patch.left, patch.right);
  for (const Panel* panel = patch.begin; panel != patch.end; ++panel) {
    for (size_t j = patch.left; j < lesser(lesser(panel->columns, patch.right), out.p); ++j)
      copy(*panel, 2 + j, out.cross(j));
    if (patch.right <= out.p) continue;
    copy(*panel, 0, out.gap());
    if (panel->first + width > out.p) copy(*panel, 1, out.cross(out.p));
  }
  if (patch.right > out.p) x.set(out.weight, exact_sum(totals[0], totals[width]));
}

template <bool Paired>
constexpr PanelKernels panel_kernels{
    PanelShape<Paired>::width, panel_rows,           Paired, balance<Paired>,
    multiply_panels<Paired>,   unpack_panels<Paired>};

}  // namespace
}  // namespace gramfit::kernels
