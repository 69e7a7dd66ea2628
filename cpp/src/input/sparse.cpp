// Checks sparse input, and brings each form of it to compressed rows.
#include "gramfit/sparse.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "input/sparse_data.hpp"
#include "kernels/dispatch.hpp"
#include "support/buffer.hpp"
#include "support/memory.hpp"
#include "support/message.hpp"

namespace gramfit {

using namespace detail;

namespace {

using Indices = std::span<const std::int32_t>;

/// Calls `visit(first, values)` with the first `count` values, a lot at a time.
template <class Visit>
void each_lot(const Column& column, const size_t* order, size_t count, Visit visit) {
  if (count > 0 && !column.data && !column.chunks) fail("a sparse matrix points to no memory");
  const Buffer lot(cpu().pitch);
  for (size_t first = 0; first < count; first += cpu().block_rows) {
    const size_t size = std::min(cpu().block_rows, count - first);
    cpu().load(&column, 1, order, first, size, {}, lot.data());
    visit(first, std::span<const double>(lot.data(), size));
  }
}

std::vector<size_t> checked_starts(const Column& starts, size_t entries) {
  if (starts.size == 0) fail("a sparse matrix needs one more start than it has rows or columns");
  std::vector<size_t> result(starts.size);
  double before = 0;
  each_lot(starts, nullptr, starts.size, [&](size_t i, std::span<const double> values) {
    for (const double start : values) {
      if (!(start >= before && start <= real(entries))) {
        fail("a sparse matrix has the start ", start, " at place ", i,
             "; starts must not fall, nor pass its ", entries, " entries");
      }
      result[i++] = static_cast<size_t>(static_cast<std::int64_t>(start));
      before = start;
    }
  });
  return result;
}

void check_indices(Indices indices, size_t limit, std::string_view what) {
  std::uint32_t largest = 0;
  for (const std::int32_t index : indices)
    largest = std::max(largest, static_cast<std::uint32_t>(index));
  if (!indices.empty() && largest >= std::min(limit, size_t{1} << 31U)) {
    fail("a sparse matrix has an entry in ", what, " ", static_cast<std::int32_t>(largest),
         ", but only ", limit, " ", what, "s");
  }
}

/// Reads the values where they lie if it can. `order` may say where each is.
void take_values(SparseTable& table, const Column& values, const size_t* order) {
  const size_t count = table.starts.back();
  table.values = static_cast<const double*>(values.data);
  if (!order && values.type == Type::f64 && values.stride == sizeof(double) && !values.swapped &&
      values.data && reinterpret_cast<std::uintptr_t>(values.data) % alignof(double) == 0)
    return;
  table.own_values.reserve(count);
  each_lot(values, order, count, [&](size_t, std::span<const double> lot) {
    table.own_values.insert(table.own_values.end(), lot.begin(), lot.end());
  });
  table.values = table.own_values.data();
  const Buffer rest(cpu().pitch);
  for (size_t e = 0; kernels::is_long_integer(values.type) && e < count; ++e) {
    if (std::abs(table.values[e]) < 0x1p53) continue;
    cpu().load(&values, 1, order, e, 1, {&table.values[e]}, rest.data());
    table.remainders.resize(count);
    table.remainders[e] = rest.data()[0];
  }
}

std::shared_ptr<SparseData> data_of(std::shared_ptr<SparseTable> table, Type type) {
  for (size_t i = 0; i < table->rows(); ++i) {
    const size_t begin = table->starts[i], end = table->starts[i + 1];
    table->longest_row = std::max(table->longest_row, end - begin);
    for (size_t e = begin + 1; e < end; ++e)
      table->ascending &= table->indices[e - 1] < table->indices[e];
  }
  auto data = std::make_shared<SparseData>();
  data->rows = table->rows();
  data->stored = type;
  data->range.take({table->values + table->starts.front(), table->values + table->starts.back()});
  data->table = std::move(table);
  return data;
}

/// A counting sort. `each(visit)` calls `visit(entry, column)` for every entry.
template <class Each>
std::shared_ptr<SparseData> sorted_by_row(size_t rows, size_t cols, Indices row_of,
                                          const Column& values, Each each) {
  require_size("values", values.size, row_of.size());
  require_memory(real(rows), "the sparse matrix", "check its shape");
  check_indices(row_of, rows, "row");
  auto table = std::make_shared<SparseTable>();
  table->cols = cols;
  std::vector<size_t>& starts = table->starts;
  starts.resize(rows + 2);
  each([&](size_t e, size_t) { ++starts[static_cast<size_t>(row_of[e]) + 2]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<size_t> order(starts.back());
  table->own_indices.resize(order.size());
  each([&](size_t e, size_t column) {
    const size_t place = starts[static_cast<size_t>(row_of[e]) + 1]++;
    order[place] = e;
    table->own_indices[place] = static_cast<std::uint32_t>(column);
  });
  starts.pop_back();
  table->indices = table->own_indices.data();
  take_values(*table, values, order.data());
  return data_of(std::move(table), values.type);
}

}  // namespace

Sparse::Sparse(std::shared_ptr<SparseData> data) {
  const SparseTable& table = *data->table;
  require_memory(real(table.cols) * real(line), "the sparse matrix's columns", "check its shape");
  data->is_sparse = true;
  data->has_remainders = !table.remainders.empty() || !table.ascending;
  for (size_t j = 0; j < table.cols; ++j)
    data->columns.push_back(generated_column(*data, j, data->rows));
  data_ = std::move(data);
}

size_t Sparse::rows() const { return data_->rows; }
std::span<const Column> Sparse::columns() const { return data_->columns; }

Sparse Sparse::by_rows(size_t cols, const Column& starts, Indices indices, const Column& values) {
  require_size("values", values.size, indices.size());
  auto table = std::make_shared<SparseTable>();
  table->cols = cols;
  table->starts = checked_starts(starts, indices.size());
  check_indices(indices.first(table->starts.back()), cols, "column");
  table->indices = reinterpret_cast<const std::uint32_t*>(indices.data());
  take_values(*table, values, nullptr);
  return Sparse(data_of(std::move(table), values.type));
}

Sparse Sparse::by_columns(size_t rows, const Column& starts, Indices indices,
                          const Column& values) {
  const std::vector<size_t> bounds = checked_starts(starts, indices.size());
  return Sparse(sorted_by_row(rows, bounds.size() - 1, indices, values, [&](auto visit) {
    for (size_t j = 0; j + 1 < bounds.size(); ++j) {
      for (size_t e = bounds[j]; e < bounds[j + 1]; ++e) visit(e, j);
    }
  }));
}

Sparse Sparse::triplets(size_t rows, size_t cols, Indices row_of, Indices col_of,
                        const Column& values) {
  require_size("col_of", col_of.size(), row_of.size());
  check_indices(col_of, cols, "column");
  return Sparse(sorted_by_row(rows, cols, row_of, values, [&](auto visit) {
    for (size_t e = 0; e < col_of.size(); ++e) visit(e, static_cast<size_t>(col_of[e]));
  }));
}

Sparse Sparse::coded(Indices codes, const Sparse& levels, std::span<const double> factors) {
  const SparseData& table = *levels.data_;
  if (table.codes) fail("the levels of a category cannot be coded themselves");
  if (!factors.empty()) require_size("factors", factors.size(), codes.size());
  std::int32_t largest = -1;
  for (const std::int32_t code : codes) largest = std::max(largest, code);
  if (largest >= 0 && static_cast<size_t>(largest) >= table.rows)
    fail("a category has the code ", largest, ", but only ", table.rows, " levels");
  auto data = std::make_shared<SparseData>();
  data->rows = codes.size();
  data->table = table.table;
  data->codes = codes.data();
  data->factors = factors.empty() ? nullptr : factors.data();
  data->stored = factors.empty() || table.stored == Type::f32 ? table.stored : Type::f64;
  data->range = table.range;
  data->range.take(factors);
  return Sparse(std::move(data));
}

Sparse Sparse::dummies(Indices codes, size_t levels, size_t first,
                       std::span<const double> factors) {
  if (first > levels) fail("the first dummy is ", first, ", past the ", levels, " levels");
  require_memory(real(levels) * real(line), "the dummies", "check the number of levels");
  std::vector<std::int32_t> rows(levels - first), columns(rows.size());
  std::iota(rows.begin(), rows.end(), static_cast<std::int32_t>(first));
  std::iota(columns.begin(), columns.end(), 0);
  const bool one = true;
  return coded(codes, triplets(levels, rows.size(), rows, columns, Column(&one, rows.size(), 0)),
               factors);
}

}  // namespace gramfit
