// Products with sparse columns. Those with a dummy are sums by level, so a block is turned into
// rows, and each row is added to a line of a table as a few vectors.
//
// A long sum of equal terms rounds the same way at each step, which in double-double would hide an
// aliased column. So the extended sums have a third term.
#pragma once

#include "kernels/residuals.hpp"

namespace gramfit::kernels {
namespace {

template <class V>
GRAMFIT_INLINE Triple<V> add_unsettled(Triple<V> sum, Pair<V> term) {
  const Pair<V> top = exact_sum(sum.pair.hi, term.hi), carried = exact_sum(sum.pair.lo, top.lo),
                low = exact_sum(carried.hi, term.lo);
  return {{top.hi, low.hi}, sum.third + (carried.lo + low.lo)};
}

GRAMFIT_INLINE void store_transposed(Vec* v, double* out, size_t step) {
  transpose(v);
  GRAMFIT_UNROLL for (size_t r = 0; r < lanes; ++r) store(out + r * step, v[r]);
}

template <bool Extended>
void write_weighted_rows(const WeightedRows& job) {
  const size_t count = job.count, step = level_step(count, lanes),
               apart = (Extended ? 2 : 1) * step;
  for (size_t i = 0; i < job.rows; i += lanes) {
    const Vec root = load(job.roots + i);
    const Pair<Vec> weight = Extended      ? exact_product(root, root)
                             : job.factors ? widened(root != 0.0 ? load(job.factors + i) : Vec{})
                                           : widened(root * root);
    for (size_t j = 0; j < step; j += lanes) {
      Vec highs[lanes], lows[lanes];
      GRAMFIT_UNROLL for (size_t c = 0; c < lanes; ++c) {
        Pair<Vec> value = j + c == count ? weight : Pair<Vec>{};
        if (j + c < count && Extended) {
          value = load_terms(job.x, job.low, (j + c) * pitch + i);
          if (job.shifts)
            value = exact_sum(value.hi, splat(-job.shifts[j + c])) + widened(value.lo);
          value = select(root != 0.0, value * weight, Pair<Vec>{});
        } else if (j + c < count) {
          value.hi = root != 0.0 ? load(job.x + (j + c) * pitch + i) * weight.hi : Vec{};
        }
        highs[c] = value.hi;
        lows[c] = value.lo;
      }
      store_transposed(highs, job.out + i * apart + j, apart);
      if constexpr (Extended) store_transposed(lows, job.out + i * apart + step + j, apart);
    }
  }
}

void weighted_rows(const WeightedRows& job, Precision precision) {
  precision == Precision::plain ? write_weighted_rows<false>(job) : write_weighted_rows<true>(job);
}

/// Calls `body(step)`, with a constant if the step is a usual one.
template <class Body>
GRAMFIT_INLINE void with_step(size_t step, Body body) {
  if (step == line) return body(line);
  step == lanes ? body(lanes) : body(step);
}

template <class Visit>
GRAMFIT_INLINE void each_entry(const Entries& entries, Visit visit) {
  const auto [starts, slots, values, rows, roots] = entries;
  for (size_t i = 0; !starts && i < rows; ++i) visit(i, slots[i], 1.0);
  for (size_t i = 0; starts && i < rows; ++i) {
    if (roots && roots[i] == 0) continue;
    for (size_t e = starts[i], end = starts[i + 1]; e < end; ++e) visit(i, slots[e], values[e]);
  }
}

void add_to_levels(const Entries& entries, const double* rows, size_t any_step, Precision precision,
                   double* table) {
  with_step(any_step, [&](size_t step) __attribute__((always_inline)) {
    const auto add_plain = [&](size_t i, size_t slot, double value) __attribute__((always_inline)) {
      double* sums = table + slot * step;
      for (size_t j = 0; j < step; j += lanes)
        store(sums + j, madd(load(rows + i * step + j), splat(value), load(sums + j)));
    };
    const auto add_exact = [&](size_t i, size_t slot, double value) __attribute__((always_inline)) {
      const Array<const double> row{rows + 2 * i * step, step};
      const Array<double> sums{table + 3 * slot * step, step};
      for (size_t j = 0; j < step; j += lanes) {
        double* third = sums.data + 2 * step + j;
        const Triple<Vec> sum =
            add_unsettled({sums.run(j), load(third)}, row.run(j) * splat(value));
        sums.set_run(j, sum.pair);
        store(third, sum.third);
      }
    };
    precision == Precision::plain ? each_entry(entries, add_plain) : each_entry(entries, add_exact);
  });
}

void gather_levels(const Entries& entries, const double* table, size_t any_step, double* rows) {
  const size_t* starts = entries.starts;
  with_step(any_step, [&](size_t step) __attribute__((always_inline)) {
    for (size_t i = 0; i < entries.rows; ++i) {
      for (size_t j = 0; j < step; j += lanes) {
        Vec sum{};
        for (size_t e = starts[i], end = starts[i + 1]; e < end; ++e)
          sum = madd(load(table + entries.slots[e] * step + j), splat(entries.values[e]), sum);
        store(rows + i * step + j, sum);
      }
    }
  });
}

GRAMFIT_INLINE void add_to_cell(Triple<double>& cell, Pair<double> term) {
  // Counts and small whole numbers add exactly.
  const Pair<double> top = exact_sum(cell.pair.hi, term.hi);
  if (top.lo == 0 && term.lo == 0) {
    cell.pair.hi = top.hi;
  } else {
    cell = add_unsettled(cell, term);
  }
}

void add_pairs(const Entries& entries, PairCells at, Triple<double>* cells) {
  const auto [starts, slots, values, rows, roots] = entries;
  for (size_t i = 0; i < rows; ++i) {
    if (roots[i] == 0) continue;
    const Pair<double> weight = exact_product(roots[i], roots[i]);
    for (size_t a = starts[i], end = starts[i + 1]; a < end; ++a) {
      const Pair<double> weighted = weight * values[a];
      add_to_cell(cells[PairCells::squares(slots[a])], weighted * values[a]);
      for (size_t b = starts[i]; b < a; ++b) {
        const size_t high = greater(slots[a], slots[b]), low = lesser(slots[a], slots[b]);
        if (high == low) {
          add_to_cell(cells[PairCells::squares(low)], weighted * (2 * values[b]));
        } else {
          add_to_cell(cells[at.product(high, low)], weighted * values[b]);
        }
      }
    }
  }
}

void subtract_entries(const Entries& entries, const DoubleDouble* slopes, double* left) {
  const Array<double> out{left, pitch};
  for (size_t i = 0; i < entries.rows; ++i) {
    Pair<double> rest = out[i];
    for (size_t e = entries.starts[i], end = entries.starts[i + 1]; e < end; ++e) {
      const Pair<double> term = slopes[entries.slots[e]] * entries.values[e];
      const Pair<double> top = exact_sum(rest.hi, -term.hi);
      rest = {top.hi, rest.lo + (top.lo - term.lo)};
    }
    out.set(i, rest);
  }
}

template <bool Extended>
void subtract_lines(const LevelLines& job) {
  for (size_t i = 0; i < job.rows; i += lanes) {
    const size_t left = job.rows - i;
    size_t places[lanes];
    GRAMFIT_UNROLL for (size_t r = 0; r < lanes; ++r) places[r] =
        job.codes[i + lesser(r, left - 1)] * job.step;
    for (size_t j = 0; j < job.count; j += lanes) {
      Vec highs[lanes], lows[lanes];
      GRAMFIT_UNROLL for (size_t r = 0; r < lanes; ++r) {
        highs[r] = load(job.table + places[r] + j);
        if constexpr (Extended) lows[r] = load(job.table_low + places[r] + j);
      }
      transpose(highs);
      if constexpr (Extended) transpose(lows);
      GRAMFIT_UNROLL for (size_t c = 0; c < lanes; ++c) {
        if (j + c >= job.count) break;
        const size_t at = (j + c) * pitch + i;
        Pair<Vec> rest{load(job.x + at) - highs[c]};
        if constexpr (Extended) {
          // The high parts may cancel, so that the low ones are all that is left.
          rest = difference(Triple<Vec>{load_terms(job.x, job.low, at)}, {{highs[c], lows[c]}});
          store(job.low + at, left < lanes ? keep_first(rest.lo, left) : rest.lo);
        }
        store(job.x + at, left < lanes ? keep_first(rest.hi, left) : rest.hi);
      }
    }
  }
}

void subtract_levels(const LevelLines& job) {
  job.low ? subtract_lines<true>(job) : subtract_lines<false>(job);
}

}  // namespace
}  // namespace gramfit::kernels
