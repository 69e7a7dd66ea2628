#pragma once

#include <cstdint>
#include <vector>

#include "effects/factors.hpp"

namespace gramfit::detail {

/// How the rows connect the levels of two factors. Each row is compared with the first row of its
/// level of the *main* factor, which joins their two levels of the *other*.
class Forest {
 public:
  /// Two rows of one level of the main factor.
  struct Edge {
    size_t row, first_row;
  };

  Forest(const Factors& factors, size_t main, size_t other, Workers& workers);

  /// How many parts there are that no row connects.
  size_t parts() const { return parts_; }
  /// Those that first joined two parts. They make a tree of each part.
  const std::vector<Edge>& edges() const { return edges_; }
  /// The least level of the other factor in the same part as this one.
  std::uint32_t root(std::uint32_t level);

  /// The first row that has been seen of this row's level of the main factor. All have been seen if
  /// there is more than one part.
  size_t first_row(size_t row) {
    size_t& first = first_rows_[main_codes_[row]];
    return first = first == no_row ? row : first;
  }
  /// `no_row` if none has been seen.
  size_t first_row_of_level(size_t level) const { return first_rows_[level]; }
  static constexpr size_t no_row = SIZE_MAX;

 private:
  const std::uint32_t* main_codes_;
  std::vector<size_t> first_rows_;
  std::vector<std::uint32_t> parents_;
  std::vector<Edge> edges_;
  size_t parts_;
};

}  // namespace gramfit::detail
