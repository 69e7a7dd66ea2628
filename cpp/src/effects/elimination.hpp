#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "support/random.hpp"
#include "support/workers.hpp"

namespace gramfit::detail {

/// A sparse Cholesky factor of the Laplacian of a graph: exact while that keeps it sparse, and then
/// an estimate. Nothing is subtracted, so weights may differ by any factor.
class Elimination {
 public:
  struct Edge {
    std::uint32_t to;
    double weight;
  };

  explicit Elimination(size_t nodes) : neighbours_(nodes), tidy_sizes_(nodes), places_(nodes) {}

  /// Adds what is left of a node with these edges once it is eliminated. It may reorder them.
  void add_star(std::span<Edge> edges) { join(edges, edges.size() <= most_exact_star); }
  /// Eliminates the nodes with the fewest neighbours first. Unless `whole`, it stops once the graph
  /// has grown, and the diagonal stands for the rest. Returns whether none were left.
  bool factorise(bool whole, Workers& workers);
  /// Solves in place, for lines of `step` doubles. One node of each part is held at 0.
  void solve(double* lines, size_t step) const;

 private:
  /// A star of more edges is estimated, if it is added or once the graph has grown.
  static constexpr size_t most_exact_star = 4;

  struct Pivot {
    std::uint32_t node;
    double inverse;  ///< Of its weight, or 0 if it is the last of its part.
  };

  /// With no shares yet. Returns its inverse.
  double add_pivot(std::uint32_t node, std::span<const Edge> edges);
  void join(std::span<Edge> edges, bool exact);
  void connect(std::uint32_t a, std::uint32_t b, double weight);
  void tidy(std::uint32_t node);

  /// A list may repeat a neighbour, or name one that is gone, until it is tidied.
  std::vector<std::vector<Edge>> neighbours_;
  std::vector<size_t> tidy_sizes_;
  std::vector<std::uint32_t> places_;  ///< Zeros between uses; `gone` for an eliminated node.
  size_t listed_ = 0;                  ///< The sizes of all lists.
  std::vector<double> tails_;
  std::vector<Pivot> pivots_;
  /// For each pivot: its neighbours when it was eliminated, and their shares of its weight.
  std::vector<size_t> starts_{0};
  std::vector<std::uint32_t> later_;
  std::vector<double> shares_;
  Random random_;
};

}  // namespace gramfit::detail
