#include "choice/candidate.hpp"

#include <algorithm>
#include <cmath>

#include "solve/statistics.hpp"

namespace gramfit::detail {

double Choices::penalty() const {
  return by == Criterion::cv ? 0 : real(shape.k) * (by == Criterion::aic ? 2 : std::log(nobs));
}

bool Candidate::Score::beats(const Score& other) const {
  constexpr double rounding = 1e-12;
  if (allowed != other.allowed) return allowed;
  const bool tied = std::abs(value - other.value) <= rounding * std::abs(misfit);
  return tied ? columns < other.columns : value < other.value;
}

Candidate::Candidate(const Choices& choices, std::vector<Subspace> fits)
    : choices_(&choices),
      fits_(std::move(fits)),
      has_(choices.terms.size()),
      squares_(choices.shape.k) {}

size_t Candidate::least_rank(size_t term) const {
  return static_cast<size_t>(std::ranges::count_if(
      choices_->terms[term].columns, [&](size_t j) { return fits_.front().is_kept(j); }));
}

Subspace::Columns Candidate::columns_of(Terms terms) const {
  if (terms.size() == 1) return choices_->terms[terms[0]].columns;
  listed_.clear();
  for (const size_t term : terms) {
    const std::vector<size_t>& columns = choices_->terms[term].columns;
    listed_.insert(listed_.end(), columns.begin(), columns.end());
  }
  return listed_;
}

void Candidate::add(size_t term) {
  for (Subspace& fit : fits_) fit.add(choices_->terms[term].columns);
  has_[term] = true;
  columns_ += choices_->terms[term].columns.size();
}

void Candidate::drop(Terms terms, bool for_good) {
  const Subspace::Columns columns = columns_of(terms);
  for (Subspace& fit : fits_) fit.drop(columns, for_good);
  for (const size_t term : terms) has_[term] = false;
  columns_ -= columns.size();
}

Candidate::Score Candidate::after(Terms terms, bool adding) const {
  const Choices& c = *choices_;
  const Subspace::Columns columns = columns_of(terms);
  double misfit = c.penalty() * real(c.shape.lead() + 1);
  size_t rank = 0;
  for (const Subspace& fit : fits_) {
    rank = adding ? fit.try_adding(columns, squares_.data(), space_)
                  : fit.try_dropping(columns, squares_.data(), space_);
    for (const double rss : squares_) {
      misfit += c.by == Criterion::cv ? rss / c.weight
                                      : -2 * greatest_log_likelihood(c.nobs, c.log_weight, rss);
    }
  }
  const size_t count = adding ? columns_ + columns.size() : columns_ - columns.size();
  const bool spare = c.by == Criterion::cv || real(rank + c.shape.lead()) < c.nobs;
  return {misfit + c.penalty() * real(rank), misfit, count, spare && count + c.shape.lead() > 0};
}

}  // namespace gramfit::detail
