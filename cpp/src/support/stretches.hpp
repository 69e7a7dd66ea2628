// Loops over arrays that hold a value for each row. They are cut into stretches by their length
// alone, so they can be cancelled, share threads, and give the same bits on any number of them.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "support/buffer.hpp"
#include "support/numbers.hpp"
#include "support/system.hpp"
#include "support/workers.hpp"

namespace gramfit::detail {

/// Long enough to be worth handing to a thread, and done in well under a millisecond.
inline constexpr size_t stretch_rows = 4096;

/// Fresh memory for this many takes about as long.
inline constexpr size_t grown_rows = 1 << 16;

/// Calls `visit(begin, end)` for each stretch of the rows.
template <class Visit>
void each_stretch(Workers& workers, size_t rows, const Visit& visit) {
  workers.poll();
  workers.run(divide_up(rows, stretch_rows), [&](size_t task, size_t) {
    visit(task * stretch_rows, std::min(rows, (task + 1) * stretch_rows));
  });
}

/// Calls `visit(row)` for each row.
template <class Visit>
void each_row(Workers& workers, size_t rows, const Visit& visit) {
  each_stretch(workers, rows, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) visit(i);
  });
}

/// What `visit(begin, end)` returns for each stretch, in order.
template <class Visit>
auto map_stretches(Workers& workers, size_t rows, const Visit& visit) {
  std::vector<decltype(visit(rows, rows))> parts(divide_up(rows, stretch_rows));
  each_stretch(workers, rows,
               [&](size_t begin, size_t end) { parts[begin / stretch_rows] = visit(begin, end); });
  return parts;
}

template <size_t Size>
void add(std::array<double, Size>& total, const std::array<double, Size>& part) {
  for (size_t j = 0; j < Size; ++j) total[j] += part[j];
}

/// The sum of the arrays that `visit(begin, end)` returns.
template <class Visit>
auto sum_stretches(Workers& workers, size_t rows, const Visit& visit) {
  decltype(visit(rows, rows)) total{};
  for (const auto& part : map_stretches(workers, rows, visit)) add(total, part);
  return total;
}

/// The sum of the arrays that `term(row)` returns.
template <class Term>
auto sum_rows(Workers& workers, size_t rows, const Term& term) {
  return sum_stretches(workers, rows, [&](size_t begin, size_t end) {
    decltype(term(rows)) part{};
    for (size_t i = begin; i < end; ++i) add(part, term(i));
    return part;
  });
}

/// Appends zeros to each vector, up to `size`. Fresh memory is slow to touch, so this too shares
/// threads and can be cancelled.
inline void grow(Workers& workers, std::initializer_list<std::vector<double>*> vectors,
                 size_t size) {
  Workers alone = workers.alone();
  Workers& used = size < grown_rows ? alone : workers;
  used.run(vectors.size(), [&](size_t index, size_t worker) {
    std::vector<double>& values = *vectors.begin()[index];
    values.reserve(size);
    prefer_huge_pages(values.data(), size * sizeof(double));
    while (values.size() < size) {
      used.checkpoint(worker);
      values.resize(std::min(size, values.size() + grown_rows));
    }
  });
}

}  // namespace gramfit::detail
