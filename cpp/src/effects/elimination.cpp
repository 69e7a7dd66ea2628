// Eliminating a node joins each two of its neighbours, by the product of their edges' weights over
// the sum of all. Where that would fill the graph in, a random tree stands for those edges: it has
// the same weights on average, and still connects the neighbours (Kyng and Sachdeva).
#include "effects/elimination.hpp"

#include <algorithm>
#include <queue>

#include "kernels/dispatch.hpp"

namespace gramfit::detail {
namespace {

constexpr std::uint32_t gone = UINT32_MAX;
/// A node with more neighbours is never eliminated exactly.
constexpr size_t most_exact_degree = 64;
/// Nor is any, while the graph has so many times its first edges.
constexpr size_t most_growth = 2;
/// A list this short is tidied at each change, so that its size is the node's degree.
constexpr size_t short_list = 3 * most_exact_degree;
constexpr size_t polled_nodes = 1 << 10;

}  // namespace

void Elimination::tidy(std::uint32_t node) {
  std::vector<Edge>& list = neighbours_[node];
  std::uint32_t kept = 0;
  for (const Edge edge : list) {
    if (std::uint32_t& place = places_[edge.to]; place == 0) {
      list[kept] = edge;
      place = ++kept;
    } else if (place != gone) {
      list[place - 1].weight += edge.weight;
    }
  }
  listed_ -= list.size() - kept;
  list.resize(tidy_sizes_[node] = kept);
  for (const Edge edge : list) places_[edge.to] = 0;
}

void Elimination::connect(std::uint32_t a, std::uint32_t b, double weight) {
  for (const auto& [from, to] : {std::pair{a, b}, std::pair{b, a}}) {
    neighbours_[from].push_back({to, weight});
    ++listed_;
    if (neighbours_[from].size() > 2 * tidy_sizes_[from] + short_list) tidy(from);
  }
}

void Elimination::join(std::span<Edge> edges, bool exact) {
  if (edges.size() < 2) return;
  if (!exact) {
    std::ranges::sort(edges, {}, [](Edge edge) { return std::pair{edge.weight, edge.to}; });
  }
  // The weight of the edges from each one on.
  tails_.assign(edges.size() + 1, 0);
  for (size_t i = edges.size(); i-- > 0;) tails_[i] = tails_[i + 1] + edges[i].weight;
  for (size_t i = 0; i + 1 < edges.size(); ++i) {
    const double share = edges[i].weight / tails_[0];
    for (size_t j = i + 1; exact && j < edges.size(); ++j)
      connect(edges[i].to, edges[j].to, share * edges[j].weight);
    if (exact) continue;
    const double drawn = std::abs(random_.uniform()) * tails_[i + 1];
    const auto after =
        std::partition_point(tails_.begin() + static_cast<std::ptrdiff_t>(i) + 2, tails_.end(),
                             [&](double tail) { return tail > drawn; });
    connect(edges[i].to, edges[static_cast<size_t>(after - tails_.begin()) - 1].to,
            share * tails_[i + 1]);
  }
}

double Elimination::add_pivot(std::uint32_t node, std::span<const Edge> edges) {
  double total = 0;
  for (const Edge edge : edges) total += edge.weight;
  pivots_.push_back({node, total > 0 ? 1 / total : 0});
  starts_.push_back(shares_.size());
  return pivots_.back().inverse;
}

bool Elimination::factorise(bool whole, Workers& workers) {
  using Degree = std::pair<size_t, std::uint32_t>;
  std::priority_queue<Degree, std::vector<Degree>, std::greater<>> waiting;
  for (std::uint32_t node = 0; node < neighbours_.size(); ++node) {
    tidy(node);
    waiting.emplace(neighbours_[node].size(), node);
  }
  const size_t first_listed = listed_ + neighbours_.size(),
               most_listed = most_growth * first_listed;
  while (!waiting.empty() && (whole || listed_ <= first_listed)) {
    const auto [degree, node] = waiting.top();
    waiting.pop();
    if (places_[node] == gone || degree != neighbours_[node].size()) continue;
    if (pivots_.size() % polled_nodes == 0) workers.poll();
    tidy(node);
    std::vector<Edge> edges = std::move(neighbours_[node]);
    listed_ -= edges.size();
    places_[node] = gone;
    const double inverse = add_pivot(node, edges);
    for (const Edge edge : edges) {
      later_.push_back(edge.to);
      shares_.push_back(edge.weight * inverse);
    }
    starts_.back() = shares_.size();
    if (inverse > 0) join(edges, edges.size() <= (listed_ < most_listed ? most_exact_degree : 3));
    for (const Edge edge : edges) {
      if (neighbours_[edge.to].size() <= short_list) tidy(edge.to);
      waiting.emplace(neighbours_[edge.to].size(), edge.to);
    }
  }
  for (std::uint32_t node = 0; node < neighbours_.size(); ++node) {
    if (places_[node] == gone) continue;
    tidy(node);
    add_pivot(node, neighbours_[node]);
  }
  neighbours_ = {};
  return waiting.empty();
}

void Elimination::solve(double* lines, size_t step) const {
  const auto shares_of = [&](size_t pivot) {
    return kernels::Entries{&starts_[pivot], later_.data(), shares_.data(), 1};
  };
  for (size_t i = 0; i < pivots_.size(); ++i)
    cpu().add_to_levels(shares_of(i), lines + pivots_[i].node * step, step, Precision::plain,
                        lines);
  std::vector<double> sum(step);
  for (size_t i = pivots_.size(); i-- > 0;) {
    cpu().gather_levels(shares_of(i), lines, step, sum.data());
    const auto [node, inverse] = pivots_[i];
    for (size_t j = 0; j < step; ++j)
      lines[node * step + j] = lines[node * step + j] * inverse + sum[j];
  }
}

}  // namespace gramfit::detail
