// Each restriction is a direction in the orthonormal basis and a distance by which the estimate
// misses it. Gram-Schmidt makes the directions independent, after which the squares just add.
// Forming R cov R' instead would square the conditioning.
#include "solve/wald.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "solve/basis.hpp"
#include "support/message.hpp"

namespace gramfit::detail {
namespace {

/// A restriction follows from the earlier ones if they leave less than this share of its length:
/// the rounding of the basis, or under a robust covariance that of the meat too.
constexpr double classical_tolerance = 1e-14, robust_tolerance = 1e-12;
/// It then contradicts them if it misses by more than this share of the terms that cancel.
constexpr double least_contradiction = 1e-6;

struct Restriction {
  std::vector<double> direction;
  double miss = 0;
};

/// Makes the restrictions orthonormal. Returns the relative misses of those that turned out to
/// depend on the earlier ones, and removes them. One depends on the others if they leave less than
/// `tolerance` of its length, or less than `least`.
std::vector<double> orthonormalise(std::vector<Restriction>& all, double tolerance, double least,
                                   const Workers& workers) {
  std::vector<Restriction> kept;
  std::vector<double> left_over;
  for (Restriction& next : all) {
    workers.poll();
    const double before = norm(next.direction);
    double size = std::abs(next.miss);
    for (int pass = 0; pass < 2; ++pass) {
      for (const Restriction& done : kept) {
        const double along =
            cpu().dot(done.direction.data(), next.direction.data(), done.direction.size());
        cpu().add_multiple(done.direction.data(), -along, done.direction.size(),
                           next.direction.data());
        next.miss -= along * done.miss;
        size += std::abs(along * done.miss);
      }
    }
    const double after = norm(next.direction);
    if (after > std::max(tolerance * before, least)) {
      for (double& value : next.direction) value /= after;
      next.miss /= after;
      kept.push_back(std::move(next));
    } else {
      left_over.push_back(std::abs(next.miss) / size);
    }
  }
  all = std::move(kept);
  return left_over;
}

/// The rows of R are rows of [1 X]. Large means cancel in them, so they are taken in double-double.
std::vector<Restriction> restrictions_of(const Solution& solution, size_t target,
                                         std::span<const double> R, std::span<const double> r,
                                         const Workers& workers) {
  const size_t n = solution.params(), lead = solution.lead();
  const Basis basis(solution);
  std::vector<Restriction> all(r.size());
  for (size_t row = 0; row < r.size(); ++row) {
    workers.poll();
    const std::span<const double> weights = R.subspan(row * n, n);
    std::vector<double>& direction = all[row].direction;
    direction.resize(n);
    if (lead != 0) direction[0] = weights[0] * basis(0, 0);
    DoubleDouble miss{r[row]};
    for (size_t i = 0; i < n; ++i) {
      if (!is_finite(weights[i] + r[row])) fail("restriction ", row, " has NaN or infinity");
      if (weights[i] != 0 && solution.aliased(i)) {
        fail("restriction ", row, " involves parameter ", i,
             ", which is aliased and cannot be tested");
      }
      miss = miss - solution.record().param(target, i).value() * weights[i];
      if (i < lead) continue;
      const DoubleDouble level = lead == 0 ? DoubleDouble{} : solution.mean(i - 1) * weights[0];
      const double centred = (DoubleDouble{weights[i]} - level).hi;
      for (size_t j = i; centred != 0 && j < n; ++j) direction[j] += centred * basis(i, j);
    }
    all[row].miss = miss.hi;
  }
  return all;
}

/// Whether the meat is so far from singular that no restriction can be in doubt.
bool is_clear(const Solution& solution, size_t target) {
  // Of the largest pivot: eight powers of ten above where a restriction is dropped.
  constexpr double clear_share = 1e-4;
  const size_t n = solution.params();
  const std::span meat = solution.meat_of(target);
  double least = infinity, most = least_error(solution, target);
  for (size_t j = 0; j < n; ++j) {
    if (solution.aliased(j)) continue;
    least = is_nan(solution.record().std_errors(target)[j]) ? 0 : std::min(least, meat[j * n + j]);
    most = std::max(most, meat[j * n + j]);
  }
  return solution.undefined.empty() && least > clear_share * most;
}

/// Takes the slopes among some parameters into the orthonormal basis.
void into_basis(const Solution& solution, std::vector<double>& v) {
  const size_t lead = solution.lead();
  for (size_t j = solution.p; j-- > 0;) {
    const std::span column = solution.factor().column(j);
    v[lead + j] = solution.factor().aliased(j) ? 0 : v[lead + j] / column[j];
    if (v[lead + j] != 0) cpu().add_multiple(column.data(), -v[lead + j], j, &v[lead]);
  }
}

/// Takes parameters there, and on into the basis in which their covariance is the identity. Both
/// steps are triangular.
std::vector<double> standardised(const Solution& solution, size_t target, std::vector<double> v) {
  const size_t n = v.size();
  into_basis(solution, v);
  const std::span meat = solution.meat_of(target);
  for (size_t i = 0; i < n; ++i)
    v[i] =
        solution.aliased(i) ? 0 : (v[i] - cpu().dot(&meat[i * n], v.data(), i)) / meat[i * n + i];
  return v;
}

/// The squared distance, in standard errors, from the estimate to the nearest multiple of `level`.
/// It is the sum that `wald_test` would find for all restrictions at once, in O(n^2).
double distance_from_line(const Solution& solution, size_t target, std::vector<double> level,
                          size_t anchor) {
  const std::span params = solution.record().params(target);
  std::vector<double> estimate(params.begin(), params.end());
  if (anchor < level.size()) {
    const double multiple = estimate[anchor] / level[anchor];
    cpu().add_multiple(level.data(), -multiple, level.size(), estimate.data());
  }
  estimate = standardised(solution, target, std::move(estimate));
  if (anchor < level.size()) {
    level = standardised(solution, target, std::move(level));
    const double length = norm(level);
    for (double& value : level) value /= length;
    cpu().add_multiple(level.data(), -dot(level, estimate), level.size(), estimate.data());
  }
  return dot(estimate, estimate);
}

/// Of orthonormal restrictions, but for the first `given`, which are taken to hold.
Wald wald_of(const Solution& solution, size_t target, std::vector<Restriction> all, size_t given,
             const Workers& workers) {
  const size_t count = all.size() - given;
  double variance = solution.variance(target), total = 0;
  if (!solution.meat.empty()) {
    variance = 1;
    for (Restriction& one : all) {
      workers.poll();
      if (is_nan(error_along(solution, target, one.direction))) variance = not_a_number;
      one.direction = times(solution.meat_of(target), one.direction);
    }
    // With fewer clusters than restrictions, the covariance cannot judge them all.
    if (!orthonormalise(all, robust_tolerance, least_error(solution, target), workers).empty())
      variance = not_a_number;
  }
  for (size_t i = given; i < all.size(); ++i) total += square(all[i].miss);
  return {total / variance / real(count), count};
}

/// Orthonormal restrictions that say that some columns add nothing. Their slopes are then 0, but
/// for what stands in for an aliased column that stays.
std::vector<Restriction> without_columns(const Solution& solution, size_t target,
                                         std::span<const size_t> columns, const Workers& workers) {
  const size_t lead = solution.lead();
  const Basis basis(solution);
  std::vector<Restriction> lost, all;
  for (const size_t j : columns) {
    if (!solution.aliased(lead + j))
      lost.push_back({basis.row(lead + j), -solution.record().slopes(target)[j]});
  }
  orthonormalise(lost, classical_tolerance, 0, workers);
  for (size_t j = 0; j < solution.p && !lost.empty(); ++j) {
    if (!solution.aliased(lead + j) || std::ranges::find(columns, j) != columns.end()) continue;
    std::vector<double> column(solution.params());
    std::ranges::copy(solution.factor().column(j).first(j), &column[lead]);
    into_basis(solution, column);
    Restriction part{std::vector<double>(column.size())};
    for (const Restriction& one : lost) {
      const double along = dot(one.direction, column);
      cpu().add_multiple(one.direction.data(), along, column.size(), part.direction.data());
      part.miss += along * one.miss;
    }
    if (norm(part.direction) >
        std::max(solution.factor().alias_bound(j), least_return * norm(column)))
      all.push_back(std::move(part));
  }
  if (all.empty()) return lost;
  orthonormalise(all, least_return, 0, workers);
  const auto returned = static_cast<std::ptrdiff_t>(all.size());
  all.insert(all.end(), lost.begin(), lost.end());
  orthonormalise(all, least_return, 0, workers);
  all.erase(all.begin(), all.begin() + returned);
  return all;
}

}  // namespace

Wald term_test(const Solution& solution, size_t target, std::span<const size_t> columns,
               std::span<const size_t> containing, const Workers& workers) {
  std::vector<Restriction> all = without_columns(solution, target, containing, workers);
  const size_t given = all.size();
  std::vector<size_t> both(containing.begin(), containing.end());
  both.insert(both.end(), columns.begin(), columns.end());
  std::ranges::move(without_columns(solution, target, both, workers), std::back_inserter(all));
  if (given > 0) orthonormalise(all, least_return, 0, workers);
  return wald_of(solution, target, std::move(all), given, workers);
}

Wald wald_test(const Solution& solution, size_t target, std::span<const double> R,
               std::span<const double> r, const Workers& workers) {
  std::vector<Restriction> all = restrictions_of(solution, target, R, r, workers);
  for (const double miss : orthonormalise(all, classical_tolerance, 0, workers)) {
    if (miss > least_contradiction) fail("the restrictions contradict each other");
  }
  if (all.empty()) fail("R restricts nothing: it has no row that is not zero");
  return wald_of(solution, target, std::move(all), 0, workers);
}

double overall_wald_statistic(const Solution& solution, size_t target, const Workers& workers) {
  const size_t n = solution.params();
  // The parameters that give a constant, if any do, are the multiples of `level`.
  std::vector<double> level(n), R;
  size_t anchor = n;
  if (const double place = solution.record().constant(); place >= 1 && place <= real(n)) {
    anchor = static_cast<size_t>(place) - 1;
    level[anchor] = 1;
  }
  if (anchor < n && solution.aliased(anchor)) {
    std::ranges::copy(solution.factor().column(anchor).first(anchor), level.begin());
    level[anchor] = 0;
    const auto share = [&](size_t j) { return std::abs(level[j] * solution.mean(j).hi); };
    for (size_t j = 0; j < n; ++j) anchor = share(j) > share(anchor) ? j : anchor;
  }
  const double count = solution.record().rank() - (anchor < n ? 1 : 0);
  if (count > 0 && is_clear(solution, target))
    return distance_from_line(solution, target, level, anchor) / count;
  for (size_t j = 0; j < n; ++j) {
    if (j == anchor || solution.aliased(j)) continue;
    R.resize(R.size() + n);
    R[R.size() - n + j] = 1;
    if (anchor < n) R[R.size() - n + anchor] = -level[j] / level[anchor];
  }
  if (R.empty()) return not_a_number;
  return wald_test(solution, target, R, std::vector<double>(R.size() / n), workers).statistic;
}

}  // namespace gramfit::detail
