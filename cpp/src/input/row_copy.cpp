#include "input/row_copy.hpp"

#include "kernels/dispatch.hpp"

namespace gramfit::detail {

void RowCopy::Entries::add(size_t column, size_t row, double value) {
  columns.push_back(static_cast<std::int32_t>(column));
  rows.push_back(static_cast<std::int32_t>(row));
  values.push_back(value);
}

RowCopy::RowCopy(const Entries& entries, std::vector<double> roots, std::vector<double> levels)
    : rows_(roots.size()), p_(levels.size()), roots_(std::move(roots)), levels_(std::move(levels)) {
  const Column values(entries.values.data(), entries.values.size());
  const Sparse& sparse =
      sparse_.emplace(Sparse::triplets(p_, rows_, entries.columns, entries.rows, values));
  has_remainders = true;
  entries_ = sparse_of(sparse.columns().front());
  for (size_t i = 0; i < rows_; ++i) generated_.push_back(generated_column(*this, i, p_));
}

Matrix RowCopy::transposed() const {
  return entries_ ? Matrix(generated_, p_) : row_major(values_->data(), p_, rows_);
}

std::shared_ptr<const Buffer> RowCopy::values() const {
  if (!entries_) return values_;
  const auto values = std::make_shared<Buffer>(rows_ * p_);
  for (size_t j = 0; j < p_; ++j) {
    double* column = values->data() + j * rows_;
    for (size_t i = 0; i < rows_; ++i) column[i] = -roots_[i] * levels_[j];
    entries_->each_entry(j, [&](size_t i, double value) { column[i] += value; });
  }
  return values;
}

std::vector<double> RowCopy::times(std::span<const double> vector) const {
  std::vector<double> sums(rows_);
  if (entries_) {
    cpu().add_multiple(roots_.data(), -cpu().dot(levels_.data(), vector.data(), p_), rows_,
                       sums.data());
  }
  for (size_t j = 0; j < p_; ++j) {
    if (entries_) {
      entries_->each_entry(j, [&](size_t i, double value) { sums[i] += value * vector[j]; });
    } else {
      cpu().add_multiple(values_->data() + j * rows_, vector[j], rows_, sums.data());
    }
  }
  return sums;
}

std::vector<double> RowCopy::transposed_times(std::span<const DoubleDouble> vector) const {
  DoubleDouble along;
  for (size_t i = 0; i < rows_; ++i) along = along + vector[i] * roots_[i];
  std::vector<double> sums(p_);
  for (size_t j = 0; j < p_; ++j) {
    DoubleDouble sum = along * -levels_[j];
    entries_->each_entry(j, [&](size_t i, double value) { sum = sum + vector[i] * value; });
    sums[j] = sum.hi;
  }
  return sums;
}

template <class Finish>
void RowCopy::write_each(const Request& request, Finish finish) const {
  entries_->write(request);
  std::vector<double> levels(request.rows);
  for (size_t i = 0; i < request.rows; ++i)
    levels[i] = levels_[request.order ? request.order[request.first + i] : request.first + i];
  for (size_t c = 0; c < request.count; ++c) {
    double* out = request.out + c * cpu().pitch;
    const double root = roots_[request.column + c];
    for (size_t i = 0; i < request.rows; ++i) out[i] = finish(out[i], root, levels[i]);
  }
}

void RowCopy::write(const Request& request) const {
  write_each(request, [](double entry, double root, double level) { return entry - root * level; });
}

void RowCopy::write_remainders(const Request& request) const {
  write_each(request, [](double entry, double root, double level) {
    const DoubleDouble taken = exact_product(root, level);
    return exact_sum(entry, -taken.hi).lo - taken.lo;
  });
}

}  // namespace gramfit::detail
