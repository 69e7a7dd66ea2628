#pragma once

#include <optional>
#include <vector>

#include "effects/elimination.hpp"
#include "effects/links.hpp"

namespace gramfit::detail {

/// The normal equations of the dummies, once the first factor is eliminated. Its block is diagonal,
/// so that leaves S = B - C' inverse(W) C for the *later* levels, with C the first factor's links.
/// S is singular. Vectors are lines of `step` doubles, one for each level.
class ReducedSystem {
 public:
  /// `rank` is that of S, if it is known.
  ReducedSystem(const Factors& factors, size_t step, std::optional<size_t> rank, Workers& workers);

  size_t levels() const { return levels_; }
  size_t step() const { return step_; }
  /// Of a later level.
  double weight(size_t level) const { return factors_.level_weights[factors_.offset(1) + level]; }

  /// Takes the sums of the first factor's levels to their means, and those from the later sums.
  void eliminate(double* first, double* later) const;
  /// Takes the later effects from those means, which leaves the first factor's effects.
  void substitute(double* first, const double* later) const;
  /// out = S in.
  void multiply(const double* in, double* out) const;

  /// Multiplies by an estimate of the inverse of S.
  void precondition(double* lines) const;
  /// Whether that is exact but for rounding.
  bool is_direct() const { return inverse_.data() != nullptr; }
  /// Makes a better estimate, if there is one that is worth its cost after so many steps.
  bool improve(size_t steps);

 private:
  template <class Visit>
  void add_by_pieces(double* out, const Visit& visit) const;
  template <class Visit>
  void each_star(const Visit& visit) const;
  void divide_by_weights(size_t level, size_t count, double factor, double* lines) const;
  void invert(size_t rank);

  const Factors& factors_;
  size_t levels_, step_;
  Workers& workers_;
  std::vector<Links> links_;  ///< Of each factor but the last.
  mutable Buffer spare_;
  Buffer inverse_;  ///< A factor of S.
  std::vector<double> inverse_diagonal_;
  std::optional<Elimination> elimination_;
  bool final_ = false;     ///< No better elimination is to be had.
  size_t eliminated_ = 0;  ///< The levels that it covers: those of the large factors.
};

}  // namespace gramfit::detail
