#pragma once

#include <vector>

#include "choice/candidate.hpp"

namespace gramfit::detail {

/// Adds or drops the term that helps most, until none does, even together with what it needs. If
/// `only` is given, it instead adds all of those terms, the most helpful first.
std::vector<Selection::Step> step_through(const Choices& choices, Candidate& model,
                                          const std::vector<bool>* only, const Workers& workers);

/// The terms of the best model of all. `first` is a good one to start from.
std::vector<bool> best_subset(const Choices& choices, const Candidate& first, Workers& workers);

}  // namespace gramfit::detail
