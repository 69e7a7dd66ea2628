#pragma once

#include <vector>

#include "passes/gram.hpp"

namespace gramfit::detail {

/// The cross products of scores, which may come in several lots.
///
/// Variances may differ so widely between directions that the products, rounded, would lose the
/// small ones. So they are summed in extended precision, and what is kept is their Cholesky factor.
class Meat {
 public:
  Meat(size_t params, Workers& workers);

  /// Adds the scores that a job packs from column 1 on.
  kernels::Tally add(const GramJob& job);
  /// Lower triangular and row-major, times `unit`.
  std::vector<double> factor(double unit) const;

 private:
  size_t n_;
  Workers& workers_;
  Gram gram_;
  Buffer total_, lot_;
};

}  // namespace gramfit::detail
