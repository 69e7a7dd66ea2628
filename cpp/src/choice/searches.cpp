// The best subset is found by branch and bound. A node is a model whose terms are *fixed* or
// *free*, and stands for every way to drop free ones. With those sorted by what dropping each would
// cost, child i fixes the terms before i and drops term i. None of its subsets has less misfit than
// it does, nor less rank than its fixed terms, which bounds their scores.
#include "choice/searches.hpp"

#include <algorithm>
#include <deque>
#include <functional>
#include <set>

#include "support/message.hpp"

namespace gramfit::detail {
namespace {

class BranchAndBound {
 public:
  BranchAndBound(const Choices& choices, const Candidate& first, Workers& workers)
      : choices_(choices), workers_(workers), best_(first.score()), chosen_(choices.terms.size()) {
    note(first);
    Node& root = nodes_.emplace_back(first, choices.kept);
    for (size_t term = 0; term < chosen_.size(); ++term) {
      if (!first.has(term)) root.model.add(term);
    }
  }

  std::vector<bool> run() {
    const Candidate::Score whole = nodes_.front().model.score();
    const auto free = static_cast<size_t>(std::ranges::count(choices_.kept, false));
    if (!whole.allowed && free > max_enumerated_terms) {
      fail("the best subset of ", free,
           " terms cannot be found from so few rows, since all together ",
           "fit them exactly; use stepwise selection, or at most ", max_enumerated_terms, " terms");
    }
    if (whole.beats(best_)) take(nodes_.front().model, whole);
    branch(0);
    return chosen_;
  }

 private:
  struct Child {
    size_t term;
    Candidate::Score score;
  };
  struct Node {
    Node(Candidate own, std::vector<bool> held) : model(std::move(own)), fixed(std::move(held)) {}

    Candidate model;
    std::vector<bool> fixed;
    std::vector<Child> children;
  };

  void note(const Candidate& model) {
    for (size_t term = 0; term < chosen_.size(); ++term) chosen_[term] = model.has(term);
  }
  void take(const Candidate& model, const Candidate::Score& score) {
    best_ = score;
    note(model);
  }

  /// A term, and those in the model that need it. Empty if one of them is fixed.
  Candidate::Terms with_dependents(const Node& node, size_t term) {
    dropped_.assign(1, term);
    for (const size_t other : choices_.dependents[term]) {
      if (node.fixed[other]) return {};
      if (node.model.has(other)) dropped_.push_back(other);
    }
    return dropped_;
  }

  // NOLINTNEXTLINE(misc-no-recursion): each level drops a term.
  void branch(size_t depth) {
    if (++visited_ % polled_branches == 0) workers_.poll();
    Node& node = nodes_[depth];
    node.children.clear();
    size_t rank = 0;
    for (size_t term = 0; term < chosen_.size(); ++term) {
      if (!node.model.has(term)) continue;
      const Candidate::Terms terms =
          node.fixed[term] ? Candidate::Terms() : with_dependents(node, term);
      if (!terms.empty()) node.children.push_back({term, node.model.after(terms, false)});
      rank += node.model.least_rank(term);
    }
    std::ranges::sort(node.children, {},
                      [](const Child& c) { return std::pair{c.score.misfit, c.term}; });
    for (const Child& child : node.children) node.fixed[child.term] = true;
    // The cheapest first, since those lead to the best models soonest.
    for (const Child& child : node.children) {
      node.fixed[child.term] = false;
      rank -= node.model.least_rank(child.term);
      const double bound = child.score.misfit + choices_.penalty() * real(rank);
      if (choices_.by != Criterion::cv && best_.beats({bound, child.score.misfit, 0, true}))
        continue;
      const Candidate::Terms terms = with_dependents(node, child.term);
      if (terms.empty()) continue;
      if (nodes_.size() == depth + 1) nodes_.emplace_back(node.model, node.fixed);
      Node& next = nodes_[depth + 1];
      next.model = node.model;
      next.fixed = node.fixed;
      next.model.drop(terms, true);
      if (const Candidate::Score score = next.model.score(); score.beats(best_))
        take(next.model, score);
      branch(depth + 1);
    }
  }

  static constexpr size_t polled_branches = 64;

  const Choices& choices_;
  Workers& workers_;
  Candidate::Score best_;
  std::vector<bool> chosen_;
  std::deque<Node> nodes_;  ///< One for each depth.
  std::vector<size_t> dropped_;
  size_t visited_ = 0;
};

bool may_step(const Choices& choices, const Candidate& model, size_t term) {
  const auto has = [&](size_t other) { return model.has(other); };
  if (!model.has(term)) return std::ranges::all_of(choices.terms[term].needs, has);
  return !choices.kept[term] && std::ranges::none_of(choices.dependents[term], has);
}

/// A term after all that it needs and the model lacks, each of those after its own needs.
std::vector<size_t> with_lacking(const Choices& choices, const Candidate& model, size_t term) {
  std::vector<size_t> found{term};
  for (size_t other = 0; other < choices.terms.size(); ++other) {
    if (!model.has(other) && std::ranges::binary_search(choices.dependents[other], term))
      found.push_back(other);
  }
  std::ranges::stable_sort(found, std::ranges::greater(),
                           [&](size_t one) { return choices.dependents[one].size(); });
  return found;
}

/// An interaction may help greatly where its main effects alone do not. Empty if none does.
std::vector<size_t> best_leap(const Choices& choices, const Candidate& model,
                              const Workers& workers) {
  std::vector<size_t> chosen;
  Candidate::Score best = model.score();
  for (size_t term = 0; term < choices.terms.size(); ++term) {
    if (model.has(term) || may_step(choices, model, term)) continue;
    workers.poll();
    std::vector<size_t> terms = with_lacking(choices, model, term);
    if (const Candidate::Score score = model.after(terms, true); score.beats(best)) {
      best = score;
      chosen = std::move(terms);
    }
  }
  return chosen;
}

}  // namespace

std::vector<Selection::Step> step_through(const Choices& choices, Candidate& model,
                                          const std::vector<bool>* only, const Workers& workers) {
  std::vector<Selection::Step> path;
  std::vector<bool> terms(choices.terms.size());
  // Rounding could otherwise lead round in a circle.
  for (std::set<std::vector<bool>> seen; seen.insert(terms).second;) {
    Candidate::Score best = model.score();
    std::vector<size_t> chosen;
    for (size_t term = 0; term < terms.size(); ++term) {
      if (!may_step(choices, model, term) || (only && (model.has(term) || !(*only)[term])))
        continue;
      workers.poll();
      const Candidate::Score score = model.after({&term, 1}, !model.has(term));
      if (!score.beats(best) && (!chosen.empty() || !only)) continue;
      best = score;
      chosen.assign(1, term);
    }
    if (chosen.empty() && !only) chosen = best_leap(choices, model, workers);
    for (const size_t term : chosen) {
      const bool adding = !model.has(term);
      adding ? model.add(term) : model.drop({&term, 1});
      terms[term] = adding;
      path.push_back({term, adding, model.score().value});
    }
  }
  return path;
}

std::vector<bool> best_subset(const Choices& choices, const Candidate& first, Workers& workers) {
  return BranchAndBound(choices, first, workers).run();
}

}  // namespace gramfit::detail
