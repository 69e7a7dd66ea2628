#pragma once

#include <vector>

#include "passes/gram.hpp"
#include "values/solution.hpp"

namespace gramfit::detail {

/// The cross products of scores, which may come in several lots. What is kept is their Cholesky
/// factor, in a fit's orthonormal basis.
///
/// Variances may differ so widely between directions that the products, rounded, would lose the
/// small ones. The extended meat holds any: its scores are taken into the basis row by row. The
/// plain one takes the scores of the centred columns as they are, and changes basis once.
class Meat {
 public:
  Meat(size_t params, Precision precision, Workers& workers);

  /// Adds the scores that a job packs from column 1 on.
  kernels::Tally add(GramJob job);
  /// Lower triangular and row-major, times `unit`. Empty if plain products are too coarse.
  std::vector<double> factor(const Solution& solution, double unit);

 private:
  size_t n_;
  Precision precision_;
  Workers& workers_;
  Gram gram_;
  Buffer total_, lot_;
};

}  // namespace gramfit::detail
