// Chooses how to load any layout and type into a block. Nothing after this knows either.
#pragma once

#include "kernels/transpose.hpp"

namespace gramfit::kernels {
namespace {

/// Takes `read_converted` for the step, if enough of the columns suit it.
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

constexpr double no_shift[most_converted] = {};

/// How many of these columns follow each other in the first one's generator.
GRAMFIT_INLINE size_t generated_run(const Column* columns, size_t available) {
  size_t count = 1;
  while (count < available && generator_of(columns[count]) == columns->data &&
         number_in_generator(columns[count]) == number_in_generator(*columns) + count)
    ++count;
  return count;
}

template <bool Weighted>
void read_generated(const ReadStep& step, const ReadRange& range, double* out) {
  const Generator& generator = *generator_of(*step.column);
  const Generator::Request request{
      number_in_generator(*step.column), step.count, range.order, range.first, range.rows, out};
  generator.write(request);
  const double *shifts = step.origin.shift, *scales = step.origin.scale;
  for (size_t c = 0; c < step.count; ++c, out += pitch) {
    const double shift = shifts == no_shift ? 0 : shifts[c];
    // Beside a shift this large, a remainder may be much of what is left.
    const bool exact = generator.has_remainders && magnitude(shift) >= least_whole_shift && !scales;
    if (!Weighted && !scales && shift == 0) continue;
    Move<Weighted> move{splat(scales ? scales[c] : 1), splat(-shift), range.roots};
    if (exact) {
      alignas(line_bytes) double low[pitch];
      generator.write_remainders(
          {request.column + c, 1, range.order, range.first, range.rows, low});
      for (size_t i = 0; i < range.rows; i += lanes)
        store(out + i, (load(out + i) - shift) + load(low + i));
      move.offset = Vec{};
    }
    copy_values<double>(out, range.rows, move, out);
  }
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
  step.origin = {origin.shift ? origin.shift + j : no_shift,
                 origin.scale ? origin.scale + j : nullptr};
  if (column.type == Type::generated) {
    step.read = read_generated<Weighted>;
    step.stride = 0;
    step.count = generated_run(&column, count - j);
    return;
  }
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

bool load_remainders(const Source& source, size_t first, size_t rows, const double* scale,
                     const double* values, double* out) {
  bool found = false;
  const auto clear_once = [&] {
    for (size_t c = 0; !found && c < source.width; ++c) {
      for (size_t i = 0; i < rows; i += lanes) store(out + c * pitch + i, Vec{});
    }
    found = true;
  };
  // The value of a row that takes no part may have been cleared.
  const auto finish = [&](size_t j) {
    double* low = out + j * pitch;
    for (size_t i = 0; i < rows; i += lanes) {
      store(low + i,
            load(values + j * pitch + i) != 0.0 ? load(low + i) * (scale ? scale[j] : 1) : Vec{});
    }
  };
  for (size_t j = 0; source.long_integers && j < source.width; ++j) {
    const Column& column = source.columns[j];
    if (const Generator* generator = generator_of(column); generator && generator->has_remainders) {
      const size_t end = j + generated_run(&column, source.width - j);
      clear_once();
      generator->write_remainders(
          {number_in_generator(column), end - j, source.order, first, rows, out + j * pitch});
      for (finish(j); j + 1 < end;) finish(++j);
    }
    if (!is_long_integer(column.type)) continue;
    const double *x = values + j * pitch, inverse = scale ? 1 / scale[j] : 1;
    Vec peak{};
    for (size_t i = 0; i < rows; i += lanes) peak = greater(magnitude(load(x + i)), peak);
    if (!any(peak * inverse >= 0x1p53)) continue;
    clear_once();
    double* low = out + j * pitch;
    for (size_t i = 0; i < rows; i += lanes) store(low + i, load(x + i) * inverse);
    gather_column(subtracting(column.type), column, source.order, first, rows, low);
    finish(j);
  }
  return found;
}

}  // namespace
}  // namespace gramfit::kernels
