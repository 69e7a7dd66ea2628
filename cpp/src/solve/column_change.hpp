#pragma once

#include <map>
#include <span>
#include <vector>

#include "values/double_double.hpp"
#include "values/factor_view.hpp"

namespace gramfit::detail {

/// A change of basis T, from the columns X to X T. A few columns are replaced, each by a
/// *combination* of itself, with weight 1, and the earlier ones. So T is upper triangular.
class ColumnChange {
 public:
  /// By column. The combination of column j has j + 1 weights.
  std::map<size_t, std::vector<double>> combinations;

  /// Takes weights on the first few new columns to weights on the old ones: v = T v.
  void to_old(std::span<double> v) const;
  void to_old(std::span<DoubleDouble> v) const;
  /// Takes products with the old columns to products with the new ones: v = T' v.
  void to_new(std::span<DoubleDouble> v) const;
};

}  // namespace gramfit::detail
