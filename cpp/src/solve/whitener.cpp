#include "solve/whitener.hpp"

#include <algorithm>
#include <cmath>

namespace gramfit::detail {

Whitener::Whitener(const Solution& solution)
    : solution_(solution.with_factor()), lengths_(solution.p) {
  for (size_t j = 0; j < solution.p; ++j) lengths_[j] = j + 1;
  for (size_t j = 0; solution.intercept && j < solution.p; ++j) means_.push_back(solution.mean(j));
}

const double* Whitener::matrix() const {
  std::call_once(made_, [&, p = solution_.p] {
    matrix_.resize(p * p);
    for (size_t j = 0; j < p; ++j) {
      if (!solution_.factor().aliased(j))
        std::ranges::copy(solution_.factor().column(j), &matrix_[j * p]);
    }
  });
  return matrix_.data();
}

void Whitener::operator()(const RowBlock& block, double* out) const {
  centre(block, nullptr, block.column(0));
  apply(nullptr, block.column(0), block.rows, out);
}

void Whitener::centre(const RowBlock& block, const double* factors, double* out) const {
  cpu().centre_rows(block.column(0), block.remainders(0), solution_.p, block.rows,
                    means_.empty() ? nullptr : means_.data(), factors, out);
}

void Whitener::apply(const double* ones, const double* x, size_t rows, double* out) const {
  if (solution_.intercept) {
    const double unit = 1 / std::sqrt(solution_.weight());
    for (size_t i = 0, end = round_up(rows, cpu().lanes); i < end; ++i)
      out[i] = ones ? ones[i] * unit : unit;
    out += cpu().pitch;
  }
  cpu().transform(x, rows, {matrix(), 1, solution_.p}, lengths_.data(), solution_.p, out);
}

void Whitener::squared_norms(const double* columns, size_t rows, double* out) const {
  cpu().row_squares(columns, solution_.params(), rows, out);
}

}  // namespace gramfit::detail
