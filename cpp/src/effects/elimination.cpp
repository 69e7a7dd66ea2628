// Eliminating a node joins each two of its neighbours, by the product of their edges' weights over
// the sum of all. Where that would fill the graph in, a random tree stands for those edges: it has
// the same weights on average, and still connects the neighbours (Kyng and Sachdeva).
#include "effects/elimination.hpp"

#include <algorithm>
#include <queue>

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

void Elimination::factorise(Workers& workers) {
  using Degree = std::pair<size_t, std::uint32_t>;
  std::priority_queue<Degree, std::vector<Degree>, std::greater<>> waiting;
  for (std::uint32_t node = 0; node < neighbours_.size(); ++node) {
    tidy(node);
    waiting.emplace(neighbours_[node].size(), node);
  }
  const size_t most_listed = most_growth * (listed_ + neighbours_.size());
  while (!waiting.empty()) {
    const auto [degree, node] = waiting.top();
    waiting.pop();
    if (places_[node] == gone || degree != neighbours_[node].size()) continue;
    if (pivots_.size() % polled_nodes == 0) workers.poll();
    tidy(node);
    std::vector<Edge> edges = std::move(neighbours_[node]);
    listed_ -= edges.size();
    places_[node] = gone;
    double total = 0;
    for (const Edge edge : edges) total += edge.weight;
    for (const Edge edge : edges) shares_.push_back({edge.to, total > 0 ? edge.weight / total : 0});
    pivots_.push_back({node, total > 0 ? 1 / total : 0, shares_.size()});
    if (total > 0) join(edges, edges.size() <= (listed_ < most_listed ? most_exact_degree : 3));
    for (const Edge edge : edges) {
      if (neighbours_[edge.to].size() <= short_list) tidy(edge.to);
      waiting.emplace(neighbours_[edge.to].size(), edge.to);
    }
  }
  neighbours_ = {};
}

void Elimination::solve(double* lines, size_t step) const {
  const auto add = [&](size_t from, double share, size_t to) {
    for (size_t j = 0; j < step; ++j) lines[to * step + j] += share * lines[from * step + j];
  };
  size_t at = 0;
  for (const auto [node, inverse, end] : pivots_) {
    for (; at < end; ++at) add(node, shares_[at].weight, shares_[at].to);
    for (size_t j = 0; j < step; ++j) lines[node * step + j] *= inverse;
  }
  for (size_t i = pivots_.size(); i-- > 0;) {
    for (const size_t begin = i > 0 ? pivots_[i - 1].end : 0; at > begin; --at)
      add(shares_[at - 1].to, shares_[at - 1].weight, pivots_[i].node);
  }
}

}  // namespace gramfit::detail
