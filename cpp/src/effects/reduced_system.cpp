#include "effects/reduced_system.hpp"

#include <algorithm>
#include <cmath>

#include "passes/gram.hpp"
#include "passes/slices.hpp"
#include "solve/solver.hpp"

namespace gramfit::detail {
namespace {

/// The work of an entry in a product with S, and the products that a usual iteration takes.
constexpr double entry_work = 4 * work::scalar_step, usual_steps = 20;
/// A level is dropped from the direct solution if the others leave it under this share of its norm.
constexpr double least_level_share = 3e-7;
/// Conjugate gradients need few steps for a factor with no more levels, however they are linked.
constexpr size_t most_diagonal_levels = 100;
/// Eliminating a graph that fills in costs about as much as so many steps.
constexpr size_t steps_before_whole = 150;
/// With several factors in the graph it is a last resort, since the links between them are not.
constexpr size_t steps_before_several = 3000;

}  // namespace

/// Calls `visit(begin, end)` for the entries that each level of the first factor has in each other.
template <class Visit>
void ReducedSystem::each_star(const Visit& visit) const {
  for (const Links::Piece& piece : links_.front().pieces()) {
    workers_.poll();
    const kernels::Entries& entries = piece.entries;
    for (size_t level = 0; level < piece.levels; ++level) {
      size_t at = entries.starts[level];
      for (size_t f = 1; f < factors_.size(); ++f) {
        const size_t begin = at, limit = factors_.offset(f + 1) - factors_.offset(1);
        while (at < entries.starts[level + 1] && entries.slots[at] < limit) ++at;
        if (at > begin + 1) visit(entries.slots + begin, entries.values + begin, at - begin);
      }
    }
  }
}

ReducedSystem::ReducedSystem(const Factors& factors, size_t step, std::optional<size_t> rank,
                             Workers& workers)
    : factors_(factors),
      levels_(factors.offset(factors.size()) - factors.offset(1)),
      step_(step),
      workers_(workers) {
  const size_t pieces = count_slices(entry_work * real(factors.rows()) / 4, levels_ * step);
  for (size_t f = 0; f + 1 < factors.size(); ++f) links_.emplace_back(factors, f, pieces, workers);
  if (levels_ == 0) return;
  double entries = 0;
  for (const Links& links : links_) entries += real(links.entries());
  const double dense_work = square(real(levels_)) * (real(factors[0].size()) / 2 + real(levels_));
  if (rank && dense_work <= usual_steps * entry_work * entries + least_shared_work) invert(*rank);
  if (is_direct()) return;

  // Summed like this, it is exactly 0 for a level that the first factor explains.
  inverse_diagonal_.resize(levels_);
  each_star([&](const std::uint32_t* slots, const double* weights, size_t count) {
    double total = 0, before = 0, after = 0;
    for (size_t i = 0; i < count; ++i) total += weights[i];
    for (size_t i = 0, back = count - 1; i < count;
         before += weights[i++], after += weights[back--]) {
      inverse_diagonal_[slots[i]] += before / total * weights[i];
      inverse_diagonal_[slots[back]] += after / total * weights[back];
    }
  });
  for (double& value : inverse_diagonal_) value = value > 0 ? 1 / value : 0;
}

/// Forms S and factors it. The factor is kept only if it has the right rank.
void ReducedSystem::invert(size_t rank) {
  const size_t m = levels_, pitch = cpu().pitch;
  const std::vector<Links::Piece>& pieces = links_.front().pieces();
  const auto pack = [&](const PackRequest& request) {
    double* columns = request.block.values + pitch;
    const size_t rows = request.block.rows;
    for (size_t j = 0; j < m; ++j)
      std::fill_n(columns + j * pitch, round_up(rows, cpu().lanes), 0.0);
    const Links::Piece* piece = pieces.data();
    for (size_t i = 0, level = request.first; i < rows; ++i, ++level) {
      while (level >= piece->first + piece->levels) ++piece;
      const size_t* bounds = piece->entries.starts + (level - piece->first);
      const double scale = 1 / std::sqrt(factors_.level_weights[level]);
      for (size_t e = bounds[0]; e < bounds[1]; ++e)
        columns[piece->entries.slots[e] * pitch + i] = piece->entries.values[e] * scale;
    }
  };
  const Buffer memory(MomentsView::size(m, 0));
  const MomentsView sums(memory.data(), m, 0);
  Gram gram(m, 0, false);
  gram.run({factors_[0].size(), Precision::plain, pack}, workers_, sums);
  std::vector<double> slack(m), no_rounding(m);
  for (size_t j = 0; j < m; ++j) {
    for (size_t i = j; i < m; ++i) sums.product(i, j).set(-sums.product(i, j).value());
    sums.squares(j).set(sums.squares(j).value() + DoubleDouble{weight(j)});
    slack[j] = least_level_share * std::sqrt(weight(j));
  }
  for (size_t f = 1; f < links_.size(); ++f) {
    for (const Links::Piece& piece : links_[f].pieces()) {
      const auto [starts, slots, values, count, roots] = piece.entries;
      for (size_t i = 0, level = factors_.offset(f) - factors_.offset(1) + piece.first; i < count;
           ++i) {
        for (size_t e = starts[i]; e < starts[i + 1]; ++e) {
          const Stored<double> product = sums.product(level + i, slots[e]);
          product.set(product.value() + DoubleDouble{values[e]});
        }
      }
    }
  }
  const OwnedRecord record({m, 0, false});
  Buffer factor(FactorView::size(m));
  solve(sums, {.intercept = false, .rounding = no_rounding.data(), .least_slack = slack.data()},
        Precision::plain, workers_, gram.spare_memory(), record, {factor.data(), m});
  if (record.rank() == real(rank)) inverse_ = std::move(factor);
}

bool ReducedSystem::improve(size_t steps) {
  const bool second = elimination_.has_value();
  const size_t due = eliminated_ > factors_[1].size() ? steps_before_several : steps_before_whole;
  if (second && (final_ || steps < due)) return false;
  eliminated_ = 0;
  for (size_t f = 1; f < factors_.size() && factors_[f].size() > most_diagonal_levels; ++f)
    eliminated_ += factors_[f].size();
  if (eliminated_ == 0) return false;
  elimination_.emplace(eliminated_);
  std::vector<Elimination::Edge> edges;
  each_star([&](const std::uint32_t* slots, const double* weights, size_t count) {
    if (slots[0] >= eliminated_) return;
    edges.resize(count);
    for (size_t i = 0; i < count; ++i) edges[i] = {slots[i], weights[i]};
    elimination_->add_star(edges);
  });
  final_ = elimination_->factorise(second, workers_);
  return true;
}

void ReducedSystem::precondition(double* lines) const {
  if (is_direct()) {
    std::vector<double> in(levels_), out(levels_);
    for (size_t j = 0; j < step_; ++j) {
      for (size_t i = 0; i < levels_; ++i) in[i] = lines[i * step_ + j];
      times_inverse({inverse_.data(), levels_}, in.data(), out.data());
      for (size_t i = 0; i < levels_; ++i) lines[i * step_ + j] = out[i];
    }
    return;
  }
  if (elimination_) elimination_->solve(lines, step_);
  for (size_t i = eliminated_; i < levels_; ++i) {
    for (size_t j = 0; j < step_; ++j) lines[i * step_ + j] *= inverse_diagonal_[i];
  }
}

void ReducedSystem::divide_by_weights(size_t level, size_t count, double factor,
                                      double* lines) const {
  for (size_t i = 0; i < count; ++i, lines += step_) {
    const double weight = factors_.level_weights[level + i],
                 scale = weight > 0 ? factor / weight : 0;
    for (size_t j = 0; j < step_; ++j) lines[j] *= scale;
  }
}

/// Calls `visit(piece, sums, run)` for each piece, and adds all the sums to `out`. `run` has room
/// for the lines of a run.
template <class Visit>
void ReducedSystem::add_by_pieces(double* out, const Visit& visit) const {
  const size_t pieces = links_.front().pieces().size(), size = levels_ * step_,
               own = size + Links::run_levels * step_;
  double* memory = spare_.reserve(pieces * own);
  workers_.poll();
  workers_.run(pieces, [&](size_t piece, size_t) {
    std::fill_n(memory + piece * own, size, 0.0);
    visit(piece, memory + piece * own, memory + piece * own + size);
  });
  for (size_t piece = 0; piece < pieces; ++piece)
    cpu().add_multiple(memory + piece * own, 1, size, out);
}

void ReducedSystem::eliminate(double* first, double* later) const {
  add_by_pieces(later, [&](size_t piece, double* sums, double* run) {
    Links::each_run(links_.front().pieces()[piece], [&](size_t level, kernels::Entries entries) {
      double* lines = first + level * step_;
      divide_by_weights(level, entries.rows, 1, lines);
      for (size_t i = 0; i < entries.rows * step_; ++i) run[i] = -lines[i];
      cpu().add_to_levels(entries, run, step_, Precision::plain, sums);
    });
  });
}

void ReducedSystem::substitute(double* first, const double* later) const {
  const std::vector<Links::Piece>& pieces = links_.front().pieces();
  workers_.run(pieces.size(), [&](size_t piece, size_t) {
    const Buffer run(Links::run_levels * step_);
    Links::each_run(pieces[piece], [&](size_t level, kernels::Entries entries) {
      cpu().gather_levels(entries, later, step_, run.data());
      divide_by_weights(level, entries.rows, 1, run.data());
      cpu().add_multiple(run.data(), -1, entries.rows * step_, first + level * step_);
    });
  });
}

void ReducedSystem::multiply(const double* in, double* out) const {
  for (size_t i = 0; i < levels_; ++i) {
    for (size_t j = 0; j < step_; ++j) out[i * step_ + j] = weight(i) * in[i * step_ + j];
  }
  add_by_pieces(out, [&](size_t piece, double* sums, double* run) {
    for (size_t f = 0; f < links_.size(); ++f) {
      Links::each_run(links_[f].pieces()[piece], [&](size_t level, kernels::Entries entries) {
        cpu().gather_levels(entries, in, step_, run);
        if (f == 0) {
          divide_by_weights(level, entries.rows, -1, run);
          return cpu().add_to_levels(entries, run, step_, Precision::plain, sums);
        }
        const size_t at = (factors_.offset(f) - factors_.offset(1) + level) * step_;
        cpu().add_multiple(run, 1, entries.rows * step_, sums + at);
        cpu().add_to_levels(entries, in + at, step_, Precision::plain, sums);
      });
    }
  });
}

}  // namespace gramfit::detail
