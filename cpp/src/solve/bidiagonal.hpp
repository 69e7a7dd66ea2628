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
  /// B'B + alpha is U' D U for a unit upper bidiagonal U. Calls `visit(i, carried)` for each pivot,
  /// which is `diagonal[i]^2 + carried + alpha`, a sum of positive terms.
  template <class Visit>
  void each_pivot(double alpha, Visit visit) const {
    double carried = 0;
    for (size_t i = 0; i < size(); ++i) {
      visit(i, carried);
      carried = square(above[i]) * ((alpha + carried) / (square(diagonal[i]) + carried + alpha));
    }
  }
  /// Largest first, each accurate relative to its own size.
  std::vector<double> singular_values(const Workers& workers) const;
};

/// Finds an orthogonal V and a B with V' A' A V = B' B, where A is the first `rows` rows of the
/// row-major `matrix`. Every row is multiplied by V in place, those after A included.
Bidiagonal bidiagonalise(std::span<double> matrix, size_t rows, size_t columns, Workers& workers);

}  // namespace gramfit::detail
