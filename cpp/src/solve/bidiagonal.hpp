#pragma once

#include <span>
#include <vector>

#include "support/numbers.hpp"
#include "support/workers.hpp"

namespace gramfit::detail {

/// An upper bidiagonal matrix B. The last element of `above` is 0.
struct Bidiagonal {
  std::vector<double> diagonal, above;

  size_t size() const { return diagonal.size(); }
  /// Largest first, each accurate relative to its own size.
  std::vector<double> singular_values(const Workers& workers) const;
};

/// Finds an orthogonal V and a B with V' A' A V = B' B, where A is the first `rows` rows of the
/// row-major `matrix`. Every row is multiplied by V in place, those after A included.
Bidiagonal bidiagonalise(std::span<double> matrix, size_t rows, size_t columns, Workers& workers);

}  // namespace gramfit::detail
