// Leaving a row out divides its residual by its *slack*, which is 1 less its leverage. Where that
// is near 0 the quotient has no digits. If such rows each hold a direction of their own, as a level
// of one row does, both parts are exactly 0 without a penalty, and their limit is known. Otherwise
// those rows are refitted.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <map>
#include <mutex>
#include <numeric>
#include <utility>

#include "choice/narrowed.hpp"
#include "choice/presence.hpp"
#include "choice/ridge_path.hpp"
#include "choice/ridges.hpp"
#include "choice/training.hpp"
#include "gramfit/validation.hpp"
#include "solve/fitter.hpp"

namespace gramfit {

using namespace detail;

namespace {

/// A slack is in doubt under this, times the root of the condition, but at most under the second.
constexpr double least_slack = 1e-6, most_doubt = 1e-2;
/// Of a coordinate that should be 0, for each unit of the condition.
constexpr double coordinate_rounding = 1e-12;
/// Penalties whose columns of a block stay in the first-level cache.
constexpr size_t penalties_together = 12;

/// One pass, for some penalties that are either all positive or just one 0.
class LeftOut {
 public:
  /// `places` gives each penalty's place in the output.
  LeftOut(const Table& table, ConstMomentsView all, bool intercept, std::vector<double> alphas,
          std::vector<size_t> places, std::span<double> residuals, Workers& workers)
      : table_(table),
        all_(all),
        shape_{table.p(), table.k(), intercept},
        alphas_(std::move(alphas)),
        places_(std::move(places)),
        residuals_(residuals),
        workers_(workers),
        path_(all, table.rounding(), intercept, alphas_, workers),
        doubt_(std::min(least_slack * std::sqrt(path_.condition()), most_doubt)) {}

  void add_to(Validation& out) {
    const size_t k = shape_.k;
    RowTotals totals =
        each_block(table_, workers_,
                   {.spare = first_residual + k + path_.size() + 2 * penalties_together,
                    .work_per_row = path_.work_per_row(),
                    .visit = [&](const RowBlock& block, RowTotals& sums) { visit(block, sums); },
                    .pairs = alphas_.size() * k});
    const size_t lone = doubtful_.empty() ? 0 : settle();
    out.unseen = std::max(out.unseen, lone + static_cast<size_t>(totals.sums[1]));
    for (size_t i = 0; i < totals.pairs.size(); ++i) {
      for (const auto& [row, found] : doubtful_) {
        totals.pairs[i].hi += found.weight * square(found.residuals[i]);
        if (!residuals_.empty()) output(i / k, i % k)[row] = found.residuals[i];
      }
      out.mse[places_[i / k] * k + i % k] = totals.pairs[i].hi / all_.weight().hi;
    }
  }

 private:
  /// A block's spare columns. After the residuals come the coordinates, and two for each penalty.
  enum Spare : std::uint8_t { weights, slacks, factors, first_residual };

  struct Doubtful {
    double weight = 0;              ///< Times its count.
    std::vector<double> residuals;  ///< For each penalty and target.
  };

  double* output(size_t alpha, size_t target) const {
    return &residuals_[(places_[alpha] * shape_.k + target) * table_.rows()];
  }

  void visit(const RowBlock& block, RowTotals& totals) {
    const size_t rows = block.rows, k = shape_.k, pitch = cpu().pitch;
    double *weight = block.spare(weights), *slack = block.spare(slacks),
           *factor = block.spare(factors), *q = block.spare(first_residual + k),
           *quotients = q + path_.size() * pitch, *gains = quotients + penalties_together * pitch;
    for (size_t t = 0; t < k; ++t)
      block.combine(path_.model(t), t, block.spare(first_residual + t));
    path_.write_coordinates(block, q);
    cpu().row_squares(q, path_.size(), rows, slack);
    const double own = shape_.intercept ? 1 / all_.weight().hi : 0;
    const size_t end = round_up(rows, cpu().lanes);
    std::fill(weight + rows, weight + end, 0.0);
    for (size_t i = 0; i < rows; ++i) weight[i] = block.weight(i) * std::min(block.count(i), 1.0);
    bool any_doubt = false;
    for (size_t i = 0; i < end; ++i) {
      factor[i] = block.roots()[i];
      slack[i] = 1 - weight[i] * (own + slack[i]);
      any_doubt |= (slack[i] < doubt_) & (factor[i] != 0);
    }
    if (any_doubt) set_aside(block, q, quotients, totals);

    split_evenly(0, alphas_.size(), penalties_together, [&](size_t first, size_t count) {
      for (size_t a = 0; a < count; ++a)
        path_.slacken(first + a,
                      {q, 0, rows, nullptr, nullptr, slack, weight, factor, quotients + a * pitch});
      for (size_t t = 0; t < k; ++t) {
        path_.write_gains(q, rows, t, first, count, gains);
        for (size_t a = 0; a < count; ++a) {
          double* residual = gains + a * pitch;
          cpu().add_multiple(block.spare(first_residual + t), 1, end, residual);
          const double squares = cpu().sum_squares(residual, quotients + a * pitch, rows);
          totals.pairs[(first + a) * k + t].hi += squares;
          totals.sums[0] += squares;
          if (!residuals_.empty()) write(block, first + a, t, residual, quotients + a * pitch);
        }
      }
    });
  }

  void write(const RowBlock& block, size_t alpha, size_t target, const double* residual,
             const double* quotient) {
    double* out = output(alpha, target) + block.first;
    const double* roots = block.roots();
    for (size_t i = 0; i < block.rows; ++i) out[i] = residual[i] * (quotient[i] / roots[i]);
  }

  /// Takes the rows in doubt out of the block, with what they would give if each held a direction
  /// of its own. `space` has two columns.
  void set_aside(const RowBlock& block, const double* q, double* space, RowTotals& totals) {
    const size_t k = shape_.k, pitch = cpu().pitch;
    double *weight = block.spare(weights), *slack = block.spare(slacks),
           *factor = block.spare(factors);
    const std::vector<double> zeros(pitch), ones(pitch, 1);
    const auto least = static_cast<size_t>(std::ranges::min_element(alphas_) - alphas_.begin());
    path_.slacken(least, {q, 0, block.rows, nullptr, nullptr, slack, weight, ones.data(), space});
    std::map<size_t, Doubtful> found;
    for (size_t i = 0; i < block.rows; ++i) {
      if (factor[i] == 0 || slack[i] >= doubt_) continue;
      if (1 / space[i] >= doubt_) {
        totals.sums[1] += slack[i] < square(doubt_) ? 1 : 0;
        continue;
      }
      found[block.first + i] = {square(std::exchange(factor[i], 0)), {}};
    }
    for (size_t a = 0; a < alphas_.size() && !found.empty(); ++a) {
      path_.slacken(a,
                    {q, 0, block.rows, nullptr, nullptr, zeros.data(), weight, ones.data(), space});
      for (size_t t = 0; t < k; ++t) {
        path_.write_gains(q, block.rows, t, a, 1, space + pitch);
        for (auto& [row, one] : found) {
          const size_t i = row - block.first;
          one.residuals.push_back(alphas_[a] > 0 ? space[pitch + i] * space[i]
                                                 : unpenalised(q + i, weight[i], t));
        }
      }
    }
    const std::scoped_lock lock(mutex_);
    doubtful_.merge(found);
  }

  /// Without its row, the last column in which a row has a coordinate is aliased. The slopes then
  /// move along the row's own direction until that column's is 0.
  double unpenalised(const double* q, double weight, size_t target) const {
    double later = 0;
    for (size_t j = path_.size(); j-- > 0;) {
      const double coordinate = q[j * cpu().pitch];
      later += weight * square(coordinate);
      if (later > square(std::min(coordinate_rounding * path_.condition(), most_doubt)))
        return path_.pull(j, target) / (weight * coordinate);
    }
    return not_a_number;
  }

  /// Refits the rows in doubt, unless each has a direction of its own. Returns how many have.
  size_t settle() {
    std::vector<double> counts = present_counts(table_, workers_);
    std::vector<size_t> rows;
    for (const auto& [row, found] : doubtful_) {
      rows.push_back(row);
      counts[row] -= std::min(counts[row], 1.0);
    }
    Accumulator rest(shape_.p, shape_.k);
    rest.extended(table_.with_counts(counts), workers_);
    Ridges ridges(shape_, table_.rounding(), shape_.intercept);
    const double rank = real(path_.size() + shape_.lead());
    if (ridges.solve(rest.sums(), 0, workers_).rank() + real(rows.size()) == rank)
      return rows.size();
    return refit(rows, rest.sums(), rank);
  }

  size_t refit(std::span<const size_t> rows, ConstMomentsView rest, double rank) {
    const size_t p = shape_.p, width = p + shape_.k;
    std::vector<double> values(2 * width * rows.size()), weight(rows.size());
    const auto copy = [&](const RowBlock& block, RowTotals&) {
      for (size_t i = 0, r = block.first; i < block.rows; ++i, ++r) {
        weight[r] = block.weight(i) * std::min(block.count(i), 1.0);
        for (size_t j = 0; j < width; ++j) {
          values[2 * r * width + j] = block.column(j)[i];
          values[(2 * r + 1) * width + j] = block.remainders(j) ? block.remainders(j)[i] : 0;
        }
      }
    };
    each_block({table_, 0, rows.size(), rows.data()}, workers_, {0, 0, copy});
    const auto add = [&](MomentsView into, size_t r) {
      const double* x = &values[2 * r * width];
      cpu().merge_row(into.layout(), x, x + p, x + width, weight[r], true);
      into.count_row(1, 1);
    };
    std::atomic<size_t> lone = 0;
    const auto visit = [&](size_t r, ConstMomentsView training, Workers& own) {
      Ridges ridges(shape_, table_.rounding(), shape_.intercept);
      const auto gap = [&](size_t j) {
        const DoubleDouble value{values[2 * r * width + j], values[(2 * r + 1) * width + j]};
        return shape_.intercept ? value - training.mean(j).value() : value;
      };
      double* out = doubtful_.at(rows[r]).residuals.data();
      for (const double alpha : alphas_) {
        const ConstRecordView record = ridges.solve(training, alpha, own);
        for (size_t t = 0; t < shape_.k; ++t) {
          DoubleDouble residual = gap(p + t);
          for (size_t j = 0; j < p; ++j)
            residual = residual - record.param(t, shape_.lead() + j).value() * gap(j);
          *out++ = residual.hi;
        }
      }
      if (ridges.solve(training, 0, own).rank() < rank) ++lone;
    };
    each_training(rest, rows.size(), add, visit, workers_);
    return lone;
  }

  const Table& table_;
  ConstMomentsView all_;
  Shape shape_;
  std::vector<double> alphas_;
  std::vector<size_t> places_;
  std::span<double> residuals_;
  Workers& workers_;
  RidgePath path_;
  double doubt_;
  std::mutex mutex_;
  std::map<size_t, Doubtful> doubtful_;
};

/// Each copy of a row is a fold. Its error is taken over the mean, so that its square is in range.
void write_std_errors(const Table& table, std::span<const double> residuals, Workers& workers,
                      Validation& out) {
  const auto visit = [&](const RowBlock& block, RowTotals& totals) {
    double *shares = block.spare(0), *gaps = block.spare(1);
    for (size_t i = 0; i < block.rows; ++i)
      shares[i] = block.roots()[i] * std::sqrt(block.weight(i)) / out.weight;
    for (size_t j = 0; j < out.mse.size(); ++j) {
      const double* residual = &residuals[j * table.rows() + block.first];
      const double scale = out.mse[j] > 0 ? 1 / out.mse[j] : 0;
      for (size_t i = 0; i < block.rows; ++i)
        gaps[i] = block.roots()[i] != 0 ? shares[i] * (square(residual[i]) * scale - 1) : 0;
      totals.pairs[j].hi += cpu().dot(gaps, gaps, block.rows);
    }
  };
  const RowTotals totals = each_block(
      table, workers,
      {.spare = 2, .work_per_row = real(out.mse.size()), .visit = visit, .pairs = out.mse.size()});
  for (size_t j = 0; j < out.mse.size(); ++j)
    out.std_errors.push_back(out.mse[j] *
                             std::sqrt(totals.pairs[j].hi * out.nobs / (out.nobs - 1)));
}

}  // namespace

Validation leave_one_out(const Matrix& X, const Matrix& y, std::span<const double> alphas,
                         std::span<double> residuals, const Options& options) {
  Workers workers(options);
  const Narrowed rows(X, y, alphas, options, workers);
  const Table& table = rows.table();
  const size_t each = table.k() * table.rows();
  if (!residuals.empty()) require_size("residuals", residuals.size(), alphas.size() * each);
  Accumulator accumulator(table.p(), table.k());
  accumulator.extended(table, workers);
  const ConstMomentsView all = accumulator.sums();
  require_present(all);
  if (all.rows() < 2 && all.nobs() <= 1)
    fail("there is only one sample, so leaving it out leaves none to fit");

  Validation out{.mse = std::vector<double>(alphas.size() * table.k()),
                 .std_errors = {},
                 .fold_mse = {},
                 .fold_variance = {},
                 .keys = {},
                 .nobs = all.nobs(),
                 .weight = all.weight().hi,
                 .dropped = rows.dropped(all.dropped())};
  std::vector<double> positive;
  std::vector<size_t> places;
  for (size_t a = 0; a < alphas.size(); ++a) {
    if (alphas[a] > 0) {
      positive.push_back(alphas[a]);
      places.push_back(a);
      continue;
    }
    const bool lead = with_intercept(all, table.rounding(), options.intercept, workers);
    LeftOut(table, all, lead, {0}, {a}, residuals, workers).add_to(out);
  }
  if (!positive.empty())
    LeftOut(table, all, options.intercept, positive, places, residuals, workers).add_to(out);
  if (!residuals.empty()) write_std_errors(table, residuals, workers, out);
  return out;
}

}  // namespace gramfit
