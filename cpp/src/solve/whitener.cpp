#include "solve/whitener.hpp"

#include <algorithm>
#include <cmath>

namespace gramfit::detail {

Whitener::Whitener(const Solution& solution)
    : solution_(solution), matrix_(solution.p * solution.p), lengths_(solution.p) {
  for (size_t j = 0; j < solution.p; ++j) {
    lengths_[j] = j + 1;
    if (solution.aliased(j + solution.lead())) continue;
    std::ranges::copy(solution.factor().column(j), &matrix_[j * solution.p]);
  }
}

void Whitener::operator()(const RowBlock& block, double* out) const {
  centre(block);
  apply(nullptr, block.column(0), block.rows, out);
}

void Whitener::centre(const RowBlock& block) const {
  const size_t rows = round_up(block.rows, cpu().lanes);
  for (size_t j = 0; solution_.intercept && j < solution_.p; ++j) {
    double* x = block.column(j);
    const auto [mean, low] = solution_.mean(j);
    for (size_t i = 0; i < rows; ++i) x[i] = (x[i] - mean) - low;
    if (const double* part = block.remainders(j)) {
      for (size_t i = 0; i < rows; ++i) x[i] += part[i];
    }
  }
}

void Whitener::apply(const double* ones, const double* x, size_t rows, double* out) const {
  if (solution_.intercept) {
    const double unit = 1 / std::sqrt(solution_.weight());
    for (size_t i = 0, end = round_up(rows, cpu().lanes); i < end; ++i)
      out[i] = ones ? ones[i] * unit : unit;
    out += cpu().pitch;
  }
  cpu().transform(x, rows, {matrix_.data(), 1, solution_.p}, lengths_.data(), solution_.p, out);
}

void Whitener::squared_norms(const double* columns, size_t rows, double* out) const {
  std::fill_n(out, rows, 0.0);
  for (size_t j = 0; j < solution_.params(); ++j) {
    const double* column = columns + j * cpu().pitch;
    for (size_t i = 0; i < rows; ++i) out[i] += square(column[i]);
  }
}

}  // namespace gramfit::detail
