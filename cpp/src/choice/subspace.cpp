#include "choice/subspace.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "support/vectors.hpp"

namespace gramfit::detail {
namespace {

/// The rounding of the updates, as a share of a variable's norm.
constexpr double update_rounding = 1e-13;
/// A residual of more than so many slacks is not aliased, whatever its combination.
constexpr double clear_slacks = 1e6;
/// Dropping a column whose dual is longer would cost the others too many digits.
constexpr double longest_dual = 1e4;
/// Trying that leaves 7 digits of a residual that is this share of the dual times its target.
constexpr double least_tried_residual = 1e-9;

}  // namespace

Subspace::Subspace(ConstMomentsView sums, const double* rounding, bool intercept,
                   const SquareRoot& fitted, const SquareRoot* held)
    : states_(sums.p, State::outside) {
  const size_t used = fitted.size() + (held ? held->size() : 0);
  auto given = std::make_shared<Given>();
  given->p = sums.p;
  given->k = sums.k;
  given->fitted = fitted.size();
  given->size = round_up(used + 1);
  given->holds_out = held != nullptr;
  given->vectors.resize(sums.width() * given->size);
  for (size_t j = 0; j < sums.width(); ++j) {
    const double size = std::sqrt(std::max(sums.squared_norm(j, intercept), 0.0));
    const double raw = std::sqrt(sums.squared_norm(j, false));
    const double scale = j >= sums.p ? 1 : size > 0 ? 1 / size : 0;
    double* out = &given->vectors[j * given->size];
    cpu().add_multiple(fitted.variable(j).data(), scale, fitted.size(), out);
    if (held)
      cpu().add_multiple(held->variable(j).data(), scale, held->size(), out + fitted.size());
    if (j < sums.p) {
      given->slacks.push_back(std::max(rounding[j] * raw * scale, update_rounding));
      given->most_slack = std::max(given->most_slack, given->slacks.back());
    } else {
      given->unexplained.push_back((held ? *held : fitted).solution().record().rss(j - sums.p));
      given->least_squares.push_back(
          std::max(square(update_rounding * size + 0x1p-52 * raw), least_result));
    }
  }
  vectors_ = given->vectors;
  given_ = std::move(given);
}

bool Subspace::is_aliased(size_t column, double squares) const {
  if (squares > square(clear_slacks * given_->most_slack)) return false;
  double bound = given_->slacks[column];
  for (size_t j = 0; j < given_->p && squares > square(bound); ++j) {
    if (is_kept(j)) bound += std::abs(product(vector(j), original(column))) * given_->slacks[j];
  }
  return squares <= square(bound);
}

void Subspace::add_one(size_t column) {
  double* residual = vector(column);
  const double squares = product(residual, residual);
  if (rank_ == given_->fitted || is_aliased(column, squares)) {
    states_[column] = State::aliased;
    ++aliased_;
    return;
  }
  for (size_t j = 0; j < given_->p + given_->k; ++j) {
    if (j == column) continue;
    const bool dual = j < given_->p && is_kept(j);
    add_multiple(residual, -product(vector(j), dual ? original(column) : residual) / squares,
                 vector(j));
  }
  for (size_t i = 0; i < given_->size; ++i) residual[i] /= squares;
  states_[column] = State::kept;
  ++rank_;
}

void Subspace::add(Columns columns) {
  for (const size_t column : columns) add_one(column);
}

void Subspace::drop(Columns columns, bool for_good) {
  bool anew = false;
  for (const size_t column : columns) {
    const State state = std::exchange(states_[column], State::outside);
    if (state != State::kept) continue;
    double* dual = vector(column);
    const double squares = product(dual, dual);
    anew |= squares > square(longest_dual);
    for (size_t j = 0; !anew && j < given_->p + given_->k; ++j) {
      if (j == column || (for_good && j < given_->p && states_[j] == State::outside)) continue;
      const bool is_dual = j < given_->p && is_kept(j);
      add_multiple(dual,
                   (is_dual ? -product(dual, vector(j)) : product(dual, original(j))) / squares,
                   vector(j));
    }
    for (size_t i = 0; i < given_->size; ++i) dual[i] /= squares;
    --rank_;
  }
  if (!anew && aliased_ == 0) return;
  // Aliased columns may no longer be so.
  std::vector<size_t> again;
  for (size_t j = 0; j < given_->p; ++j) {
    if (states_[j] == State::aliased || (anew && is_kept(j))) again.push_back(j);
  }
  for (const size_t j : again) states_[j] = State::outside;
  if (anew) vectors_ = given_->vectors;
  rank_ = anew ? 0 : rank_;
  aliased_ = 0;
  add(again);
}

size_t Subspace::fit_residuals(Columns columns, size_t room, double* vectors,
                               double* squares) const {
  const size_t size = given_->size, count = columns.size() + given_->k;
  size_t kept = 0;
  for (size_t c = 0; c < columns.size(); ++c) {
    const double *residual = vectors + c * size, own = product(residual, residual);
    if (kept == room || is_aliased(columns[c], own)) continue;
    ++kept;
    for (double* later = vectors + (c + 1) * size; later < vectors + count * size; later += size)
      add_multiple(residual, -product(residual, later) / own, later);
  }
  const size_t begin = given_->holds_out ? given_->fitted : 0;
  for (size_t t = 0; t < given_->k; ++t) {
    const double* residual = vectors + (columns.size() + t) * size + begin;
    squares[t] = std::max(given_->unexplained[t] + cpu().dot(residual, residual, size - begin),
                          given_->least_squares[t]);
  }
  return kept;
}

size_t Subspace::try_adding(Columns columns, double* squares, std::vector<double>& space) const {
  const size_t size = given_->size;
  space.clear();
  for (const size_t j : columns) space.insert(space.end(), vector(j), vector(j) + size);
  space.insert(space.end(), vector(given_->p), vector(given_->p) + given_->k * size);
  return rank_ + fit_residuals(columns, given_->fitted - rank_, space.data(), squares);
}

size_t Subspace::try_dropping(Columns columns, double* squares, std::vector<double>& space) const {
  const size_t size = given_->size, p = given_->p;
  // The duals span what is lost. Columns that were aliased may bring some of it back.
  std::vector<size_t> returning;
  for (size_t j = 0; aliased_ > 0 && j < p; ++j) {
    if (states_[j] == State::aliased && std::ranges::find(columns, j) == columns.end())
      returning.push_back(j);
  }
  space.clear();
  for (const size_t j : columns) {
    if (is_kept(j)) space.insert(space.end(), vector(j), vector(j) + size);
  }
  const size_t lost = space.size() / size;
  for (const size_t j : returning) space.insert(space.end(), vector(j), vector(j) + size);
  space.insert(space.end(), vector(p), vector(p) + given_->k * size);
  double longest = 0;
  for (size_t c = 0; c < lost; ++c)
    longest = std::max(longest, product(&space[c * size], &space[c * size]));
  for (size_t c = 0; c < lost; ++c) {
    const double *dual = &space[c * size], own = product(dual, dual);
    for (size_t i = c + 1; i < space.size() / size; ++i) {
      const size_t r = i - lost;
      const double along =
          i < lost ? -product(dual, &space[i * size])
                   : product(dual, original(r < returning.size() ? returning[r]
                                                                 : p + r - returning.size()));
      add_multiple(dual, along / own, &space[i * size]);
    }
  }
  const size_t rank = rank_ - lost + fit_residuals(returning, lost, &space[lost * size], squares);
  for (size_t t = 0; longest > square(longest_dual) && t < given_->k; ++t) {
    const double* target = original(p + t);
    if (squares[t] >= square(least_tried_residual) * longest * product(target, target)) continue;
    Subspace smaller = *this;
    smaller.drop(columns, true);
    return smaller.try_adding({}, squares, space);
  }
  return rank;
}

}  // namespace gramfit::detail
