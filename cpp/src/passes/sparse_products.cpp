#include "passes/sparse_products.hpp"

#include <algorithm>

#include "passes/slices.hpp"
#include "support/memory.hpp"

namespace gramfit::detail {
namespace {

/// A slot is taken as dense if its squares about 0 are so many times those about its mean.
constexpr double most_offset = 16;
/// With fewer products than this, the dense pass is done before this one is set up.
constexpr double least_sparse_work = 2e5;

double work_per_row(double entries, size_t dense_width) {
  constexpr double pair = 4 * work::scalar_step;
  return entries * (pair * (entries + 1) + work::double_double_term * real(dense_width + line));
}

}  // namespace

bool SparseProducts::pay(const Rows& rows) {
  const Table& table = rows.table;
  if (!table.has_sparse() || rows.order) return false;
  const size_t slots = SparseRows::candidates(table).size();
  const double width = real(table.p() + table.k());
  const double dense = real(slots) * (work::extended_product * width / 2 + 2 * work::packing);
  return dense * real(rows.rows) > least_sparse_work &&
         work_per_row(SparseRows::entries_per_row(table), table.p() + table.k() - slots) < dense;
}

SparseProducts::SparseProducts(const Rows& rows, std::vector<size_t> columns, size_t disjoint,
                               DensePass dense_pass, Workers& workers) {
  for (size_t shared = columns.size() - disjoint;;) {
    split_ = std::make_unique<SparseRows>(rows.table, columns);
    const Table& table = split_->dense();
    const Rows dense_rows(table, rows.first, rows.rows, nullptr);
    check_width(table.p());
    dense_.reserve(MomentsView::size(table.p(), table.k()));
    if (!dense_pass(dense_rows, workers, {dense_.data(), table.p(), table.k()})) return;
    cells_at_ = {columns.size(), shared};
    width_ = split_->dense_variables().size();
    step_ = kernels::level_step(width_, cpu().lanes);
    sum(dense_rows, workers);

    const double weight = dense().weight().hi;
    size_t kept = 0;
    for (size_t slot = 0; slot < cells_at_.slots; ++slot) {
      const double squares = product(slot, slot).hi;
      if (squares != 0 && !squares_in_range(squares)) return;
      if (squares > most_offset * (squares - total(slot).hi / weight * total(slot).hi)) {
        shared -= slot < cells_at_.shared ? 1 : 0;
      } else {
        columns[kept++] = columns[slot];
      }
    }
    if (kept == columns.size()) break;
    columns.resize(kept);
  }
  usable_ = true;
}

void SparseProducts::sum(const Rows& rows, Workers& workers) {
  const size_t lines_size = 3 * cells_at_.slots * step_, cells_size = 3 * cells_at_.size();
  require_memory(real(lines_size + cells_size), "the products of the sparse columns",
                 "fit fewer columns or targets");
  std::vector<double> shifts(dense().means().begin(), dense().means().end());
  const double work = work_per_row(split_->entries_per_row(), width_);
  const size_t slices = count_slices(work * real(rows.rows), lines_size + cells_size);
  std::vector<Buffer> lines(slices), cells(slices);
  workers.run(slices, [&](size_t slice, size_t worker) {
    double *own_lines = lines[slice].reserve(lines_size), *own = cells[slice].reserve(cells_size);
    std::fill_n(own_lines, lines_size, 0.0);
    std::fill_n(own, cells_size, 0.0);
    Buffer memory;
    const auto visit = [&](const RowBlock& block, RowTotals&) {
      const kernels::Entries entries = split_->read(block.first, block.rows, block.roots(), memory);
      cpu().weighted_rows({block.column(0), block.remainders(0), width_, block.rows, block.roots(),
                           block.spare(0), shifts.data()},
                          Precision::extended);
      cpu().add_to_levels(entries, block.spare(0), step_, Precision::extended, own_lines);
      cpu().add_pairs(entries, cells_at_, reinterpret_cast<Triple<double>*>(own));
    };
    const size_t begin = rows.rows * slice / slices, end = rows.rows * (slice + 1) / slices;
    each_block_of_slice({rows.table, rows.first + begin, end - begin, nullptr}, workers, worker,
                        {2 * step_, work, visit});
  });
  constexpr size_t piece = 3 << 12;
  const auto add_up = [&](std::vector<Buffer>& tables, size_t size, size_t apart) {
    const size_t length = round_up(piece, 3 * apart);
    workers.run(divide_up(size, length), [&](size_t task, size_t) {
      for (size_t slice = 1; slice < slices; ++slice) {
        add_triples(tables[0].data(), tables[slice].data(), task * length,
                    std::min((task + 1) * length, size), apart);
      }
    });
    return std::move(tables[0]);
  };
  lines_ = add_up(lines, lines_size, step_);
  cells_ = add_up(cells, cells_size, 1);
}

DoubleDouble SparseProducts::across(size_t slot, size_t variable) const {
  return settled_triple(lines_.data() + 3 * slot * step_ + variable, step_);
}

DoubleDouble SparseProducts::product(size_t a, size_t b) const {
  const size_t cell = a == b ? kernels::PairCells::squares(a) : cells_at_.product(a, b);
  return settled_triple(cells_.data() + 3 * cell, 1);
}

DoubleDouble SparseProducts::gap(size_t variable) const {
  return exact_sum(dense().mean(variable).lo, dense().third_term(variable));
}

DoubleDouble SparseProducts::dense_total(size_t variable) const {
  return dense().weight().value() * gap(variable);
}

DoubleDouble SparseProducts::dense_product(size_t i, size_t j) const {
  return (i == j ? dense().squares(i) : dense().product(i, j)).value() + dense_total(i) * gap(j);
}

void SparseProducts::unpack(MomentsView out, double* shifts) const {
  const std::vector<size_t>&columns = split_->columns(), &variables = split_->dense_variables();
  out.clear();
  out.weight().set(dense().weight().value());
  for (size_t i = 0; i < width_; ++i) {
    shifts[variables[i]] = shift(i);
    out.set_gap(variables[i], dense_total(i));
    out.squares(variables[i]).set(dense_product(i, i));
    for (size_t j = 0; j < std::min(i, dense().p); ++j)
      out.product(variables[i], variables[j]).set(dense_product(i, j));
  }
  for (size_t a = 0; a < columns.size(); ++a) {
    shifts[columns[a]] = 0;
    out.set_gap(columns[a], total(a));
    out.squares(columns[a]).set(product(a, a));
    for (size_t i = 0; i < width_; ++i) out.product(columns[a], variables[i]).set(across(a, i));
    for (size_t b = 0; b < a; ++b) {
      if (const DoubleDouble sum = product(a, b); sum.hi != 0)
        out.product(columns[a], columns[b]).set(sum);
    }
  }
}

}  // namespace gramfit::detail
