// Reads a source block by block, and lists what to prefetch while each block is worked on.
#pragma once

#include "kernels/load.hpp"

namespace gramfit::kernels {
namespace {

/// While the block at position i is worked on, prefetch from `base + i * stride`.
struct Prefetch {
  std::uintptr_t base;
  std::ptrdiff_t stride;
};

GRAMFIT_INLINE ReadStep* steps_of(const Reader& reader) {
  return static_cast<ReadStep*>(reader.memory);
}
GRAMFIT_INLINE Prefetch* prefetches_of(const Reader& reader) {
  ReadStep* rest = steps_of(reader);
  carve(rest, reader.source.width + 2);
  return reinterpret_cast<Prefetch*>(rest);
}
GRAMFIT_INLINE const char** strips_of(const Reader& reader) {
  Prefetch* rest = prefetches_of(reader);
  carve(rest, ahead_capacity(reader.source.width));
  return reinterpret_cast<const char**>(rest);
}

void plan_prefetches(Reader& reader, size_t first, size_t rows) {
  const size_t capacity = ahead_capacity(reader.source.width);
  std::uintptr_t covered = 0;  // The last row-major row that was listed.
  reader.strips = 0;
  for (size_t s = 0; s < reader.steps; ++s) {
    ReadStep step = steps_of(reader)[s];
    if (step.column->chunks) {  // What is to be prefetched may lie in a later chunk.
      enter_chunk(step, first + reader.distance);
      reader.planned_end = lesser(reader.planned_end, step.end - reader.distance + rows - 1);
    }
    const auto stride = static_cast<size_t>(step.stride);
    // Rows far apart share their cache lines with nothing that is needed.
    if (step.stride <= 0 || stride > sizeof(double) * capacity) continue;
    if (step.stride > value_size(step.column->type)) {
      if (step.base - covered < stride) continue;
      covered = step.base;
    }
    if (reader.source.order) {  // A line of each row at a time, and its last value.
      const size_t size = step.stride > value_size(step.column->type) ? stride : 0;
      for (size_t bytes = 0; !step.column->chunks && bytes < size + line_bytes - sizeof(double) &&
                             reader.strips < capacity;
           bytes += line_bytes) {
        prefetches_of(reader)[reader.strips++] = {step.base + lesser(bytes, size - 1), step.stride};
      }
      continue;
    }
    for (size_t bytes = 0; bytes < stride && reader.strips < capacity; bytes += sizeof(double)) {
      prefetches_of(reader)[reader.strips++] = {
          step.base + reader.distance * stride + bytes * reader.block_rows, step.stride};
    }
  }
}

template <bool Weighted>
void plan_columns(Reader& reader, const Column* columns, size_t count, Origin origin, size_t place,
                  size_t first, size_t rows) {
  for (size_t j = 0; j < count;) {
    ReadStep& step = steps_of(reader)[reader.steps++];
    plan_step<Weighted>(step, columns, j, count, reader.source.order != nullptr, first, rows,
                        origin);
    step.place += place;
    reader.planned_end = lesser(reader.planned_end, step.end);
    j += step.count;
  }
}

/// The steps for the weights and the counts come first.
template <bool Weighted>
[[gnu::noinline]] void plan_reads(Reader& reader, size_t first, size_t rows) {
  const Source& source = reader.source;
  allow(reader.memory, reader_size(source.width) * sizeof(double));  // Another may have had it.
  reader.steps = 0;
  reader.planned_end = SIZE_MAX;
  if (source.weights)
    plan_columns<false>(reader, source.weights, 1, {}, source.width + 1, first, rows);
  if (source.counts)
    plan_columns<false>(reader, source.counts, 1, {}, source.width + 2, first, rows);
  reader.factor_steps = reader.steps;
  plan_columns<Weighted>(reader, source.columns, source.width, reader.origin, 1, first, rows);
  if (reader.distance > 0) plan_prefetches(reader, first, rows);
}

template <bool Weighted>
GRAMFIT_INLINE void run_step(const ReadStep& step, const ReadRange& range, double* values) {
  double* out = values + step.place * pitch;
  if (__builtin_expect(step.read == read_contiguous<double, Weighted>, 1)) {
    read_contiguous<double, Weighted>(step, range, out);
  } else {
    step.read(step, range, out);
  }
}

/// Rows that come in any order are asked for one by one, at once. Others are only listed.
GRAMFIT_INLINE Ahead look_ahead(const Reader& reader, size_t first, size_t rows) {
  const Prefetch* prefetches = prefetches_of(reader);
  const size_t next = first + reader.distance, count = next < reader.end ? reader.strips : 0;
  if (const size_t* order = reader.source.order) {
    for (size_t i = next; count > 0 && i < lesser(next + rows, reader.end); ++i) {
      for (size_t r = 0; r < count; ++r)
        __builtin_prefetch(address(prefetches[r].base, order[i], prefetches[r].stride));
    }
    return {};
  }
  const char** strips = strips_of(reader);
  for (size_t r = 0; r < count; ++r)
    strips[r] = address(prefetches[r].base, first, prefetches[r].stride);
  return {strips, count};
}

/// sqrt(weight * count), whether or not the row turns out to be present.
GRAMFIT_INLINE void write_roots(const Source& source, const Block& block) {
  const size_t rows = block.rows;
  double* roots = block.values;
  const double *weights = block.scratch, *counts = block.scratch + pitch;
  if (source.weights && source.counts) {
    for (size_t i = 0; i < rows; i += lanes)
      store(roots + i, root(load(weights + i)) * root(load(counts + i)));
  } else if (source.weights || source.counts) {
    const double* only = source.weights ? weights : counts;
    for (size_t i = 0; i < rows; i += lanes) store(roots + i, root(load(only + i)));
  } else {
    for (size_t i = 0; i < rows; i += unrolled) {
      GRAMFIT_UNROLL for (size_t v = 0; v < unrolled; v += lanes) store(roots + i + v, splat(1.0));
    }
    if (const size_t rest = rows % lanes) store(roots + rows - rest, keep_first(splat(1.0), rest));
  }
}

/// Fills every column of the block. If Weighted, each row is multiplied by its root on the way.
template <bool Weighted>
GRAMFIT_INLINE void read_values(Reader& reader, size_t first, const Block& block) {
  if (first + block.rows > reader.planned_end) plan_reads<Weighted>(reader, first, block.rows);
  const ReadRange range{reader.source.order, first, block.rows, block.values, reader.distance > 0};
  const ReadStep *step = steps_of(reader), *middle = step + reader.factor_steps,
                 *end = step + reader.steps;
  double* values = block.values;
  for (; step != middle; ++step) run_step<false>(*step, range, values);
  write_roots(reader.source, block);
  for (; step != end; ++step) run_step<Weighted>(*step, range, values);
  reader.ahead = look_ahead(reader, first, range.rows);
}

}  // namespace
}  // namespace gramfit::kernels
