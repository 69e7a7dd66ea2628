// Preconditioned conjugate gradients, for all variables side by side.
//
// With r the residual and M the preconditioner, the squared error of the fitted values is
// r' inverse(S) r. That is at most r' inverse(M) r over the least eigenvalue of inverse(M) S, and
// the steps themselves measure that eigenvalue: they make a tridiagonal matrix with the same ends
// of its spectrum, and the trace of its inverse is the sum of alpha psi, where psi = 1 + beta psi.
// The iteration goes on until r is no more than the rounding of the sums, so that the spectrum is
// seen as far as the data reach into it.
#include "effects/gradients.hpp"

#include <algorithm>
#include <cmath>

#include "support/message.hpp"

namespace gramfit::detail {
namespace {

/// If so many steps do not divide r' inverse(M) r by so much, a better M is worth its making.
constexpr size_t judged_steps = 3;
constexpr double least_progress = 50;
constexpr size_t most_steps = 25000;

class Gradients {
 public:
  Gradients(ReducedSystem& system, double* lines, std::span<const double> sizes,
            SumRounding rounding)
      : system_(system),
        step_(system.step()),
        size_(system.levels() * step_),
        width_(sizes.size()),
        rounding_(rounding),
        solution_(lines),
        residual_(lines, lines + size_),
        direction_(size_),
        product_(size_),
        variables_(width_) {
    // In units of each variable's size, no square leaves the range of float64.
    std::vector<double> units(step_);
    for (size_t j = 0; j < width_; ++j) units[j] = sizes[j] > 0 ? 1 / sizes[j] : 0;
    each_value([&](size_t at, size_t j) { residual_[at] *= units[j]; });
    std::fill_n(solution_, size_, 0.0);
  }

  /// Returns each variable's error, as a share of its size.
  std::vector<double> run() {
    restart();
    if (system_.is_direct()) std::ranges::copy(direction_, solution_);
    for (size_t steps = 1; measure() && !system_.is_direct(); ++steps) {
      if (steps > most_steps) {
        throw ConvergenceError(message("the absorbed effects were not found in ", most_steps,
                                       " steps; their factors are too weakly linked"));
      }
      advance();
      if (steps % judged_steps == 0 && is_slow() && system_.improve(steps)) restart();
    }
    std::vector<double> errors;
    errors.reserve(width_);
    for (const Variable& one : variables_)
      errors.push_back(std::sqrt((one.rho + one.floor) * std::max(one.trace, 1.0)));
    return errors;
  }

 private:
  struct Variable {
    double rho = 0, earlier_rho = 0;  ///< r' inverse(M) r, now and when progress was last judged.
    double floor = 0;                 ///< What rounding alone would make of it.
    double psi = 1, trace = 0;
    bool active = true;
  };

  template <class Visit>
  void each_value(const Visit& visit) const {
    for (size_t at = 0; at < size_; at += step_) {
      for (size_t j = 0; j < step_; ++j) visit(at + j, j);
    }
  }

  std::vector<double> dots(const std::vector<double>& a, const std::vector<double>& b) const {
    std::vector<double> sums(step_);
    each_value([&](size_t at, size_t j) { sums[j] += a[at] * b[at]; });
    return sums;
  }

  /// The square that rounding would leave of a variable of size 1, in each level a like share of
  /// its weight. Random signs stand for its direction.
  double rounding_squares() {
    double total = 0;
    for (size_t i = 0; i < system_.levels(); ++i) total += system_.weight(i);
    Random random;
    each_value([&](size_t at, size_t) {
      const double weight = system_.weight(at / step_);
      direction_[at] =
          std::copysign(rounding_.of(weight) * weight / std::sqrt(total), random.uniform());
    });
    product_ = direction_;
    system_.precondition(product_.data());
    const std::vector<double> squares = dots(direction_, product_);
    return std::max(std::ranges::max(squares), square(rounding_.most()));
  }

  void restart() {
    noise_ = rounding_squares();
    direction_ = residual_;
    system_.precondition(direction_.data());
    const std::vector<double> rhos = dots(residual_, direction_);
    for (size_t j = 0; j < width_; ++j) {
      const double rho = system_.is_direct() ? 0 : rhos[j];
      variables_[j] = {.rho = rho, .earlier_rho = rho};
    }
  }

  /// Returns whether any variable is still above its floor, which grows with its effects.
  bool measure() {
    std::vector<double> squares(step_);
    for (size_t i = 0; i < system_.levels(); ++i) {
      const double weight = system_.weight(i);
      for (size_t j = 0; j < step_; ++j) squares[j] += weight * square(solution_[i * step_ + j]);
    }
    for (size_t j = 0; j < width_; ++j) {
      Variable& one = variables_[j];
      one.floor = noise_ * (1 + squares[j]);
      one.active = one.active && one.rho > one.floor;
    }
    return std::ranges::any_of(variables_, &Variable::active);
  }

  void advance() {
    system_.multiply(direction_.data(), product_.data());
    std::vector<double> alphas = dots(direction_, product_), betas(step_);
    for (size_t j = 0; j < step_; ++j) {
      if (j < width_) variables_[j].active &= alphas[j] > 0;
      alphas[j] = j < width_ && variables_[j].active ? variables_[j].rho / alphas[j] : 0;
    }
    each_value([&](size_t at, size_t j) {
      solution_[at] += alphas[j] * direction_[at];
      product_[at] = residual_[at] -= alphas[j] * product_[at];
    });
    system_.precondition(product_.data());
    const std::vector<double> rhos = dots(residual_, product_);
    for (size_t j = 0; j < width_; ++j) {
      Variable& one = variables_[j];
      if (!one.active) continue;
      betas[j] = rhos[j] / one.rho;
      one.trace += alphas[j] * one.psi;
      one.psi = 1 + betas[j] * one.psi;
      one.rho = rhos[j];
    }
    each_value(
        [&](size_t at, size_t j) { direction_[at] = product_[at] + betas[j] * direction_[at]; });
  }

  bool is_slow() {
    bool slow = false;
    for (Variable& one : variables_) {
      // One that is nearly done will be so sooner than a new M is made.
      slow |= one.active && one.rho > std::max(one.earlier_rho / least_progress,
                                               one.floor * square(least_progress));
      one.earlier_rho = one.rho;
    }
    return slow;
  }

  ReducedSystem& system_;
  size_t step_, size_, width_;
  SumRounding rounding_;
  double noise_ = 0;
  double* solution_;
  std::vector<double> residual_, direction_, product_;
  std::vector<Variable> variables_;
};

}  // namespace

std::vector<double> solve_levels(ReducedSystem& system, double* lines,
                                 std::span<const double> sizes, SumRounding rounding) {
  std::vector<double> errors = Gradients(system, lines, sizes, rounding).run();
  for (size_t j = 0; j < sizes.size(); ++j) {
    errors[j] *= sizes[j];
    for (size_t i = 0; i < system.levels(); ++i) lines[i * system.step() + j] *= sizes[j];
  }
  return errors;
}

}  // namespace gramfit::detail
