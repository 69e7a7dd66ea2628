// With Z the centred rows, the slopes' covariance over sigma^2 is inverse(Z'Z + alpha), and
//
//   alpha x' inverse(Z'Z + alpha) x = x'x - |B' Z x|^2 = min over c of |x - Z'c|^2 + alpha |c|^2,
//
// where B B' inverts Z Z' + alpha. The first form is quick. Where it cancels, the second serves: it
// is the penalised rss of a fit of x on Z', which has few columns.
#include "models/dual_posterior.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "gramfit/prior.hpp"
#include "input/faults.hpp"
#include "models/dual.hpp"
#include "models/evidence.hpp"
#include "models/moments_data.hpp"
#include "models/ridge.hpp"
#include "solve/basis.hpp"
#include "solve/plain_error.hpp"
#include "solve/solver.hpp"
#include "solve/whitener.hpp"

namespace gramfit::detail {
namespace {

/// If the quick form keeps less than this share of x'x, a plain factor's error may show in it.
constexpr double least_kept_share = 0.3;
/// New rows to take at once, or as many as were fitted.
constexpr size_t least_lot_rows = 256;

/// x' inverse(Z'Z + alpha) x for each column x, by the second form.
std::vector<double> quadratic_forms(const Solution& s, const Matrix& points, Workers& workers) {
  const double alpha = prior_of(s).alpha;
  // A column of zeros stands in for no rows at all.
  const double zero = 0;
  const RowCopy& z = *prior_of(s).rows;
  const Matrix rows = z.rows() > 0 ? z.transposed() : Matrix(Column(&zero, s.p, 0));
  std::vector<double> forms =
      prior_of(fit_map(rows, points, alpha, workers.options(false)).solution()).penalised;
  for (double& form : forms) form /= alpha;
  return forms;
}

/// The variances of the parameters over sigma^2.
std::vector<double> unit_variances(const Solution& s, const Dual& dual, Workers& workers) {
  const CentredRows& rows = dual.rows();
  const size_t p = s.p, m = rows.rows;
  const double alpha = prior_of(s).alpha;
  // Form p is that of the means, which the intercept's variance needs.
  std::vector<double> means(p), solved(m), kept(p + 1, 1), sizes = rows.squares;
  for (size_t j = 0; s.intercept && j < p; ++j) means[j] = s.mean(j).hi;
  const double length = norm(means);
  for (size_t j = 0; length > 0 && j < p; ++j) means[j] /= length;
  const std::vector<double> along = rows.x->times(means);
  kept[p] -= times_inverse(dual.inner().factor(), along.data(), solved.data());
  sizes[p] = std::accumulate(sizes.begin(), sizes.begin() + static_cast<std::ptrdiff_t>(p), 0.0);

  const Whitener whiten(dual.inner());
  const auto visit = [&](const RowBlock& block, RowTotals&) {
    whiten(block, block.spare(1));
    whiten.squared_norms(block.spare(1), block.rows, block.spare(0));
    for (size_t i = 0; i < block.rows; ++i) kept[block.first + i] -= block.spare(0)[i];
  };
  if (m > 0)
    each_block(Table(rows.transposed(), nullptr, {}), workers,
               {1 + m, whiten.work_per_row(), visit});

  // Rounding B costs a form its norm times that of Z x. At most so many can be dominant.
  const double reach = 0x1p-53 * norm(Basis(dual.inner()).unit_errors());
  const auto risk = [&](size_t j) {
    return kept[j] < least_kept_share ? infinity : reach * std::sqrt(sizes[j]) / kept[j];
  };
  std::vector<size_t> doubtful;
  for (size_t j = 0; j < p + (length > 0 ? 1 : 0); ++j) {
    if (risk(j) > promised_error) doubtful.push_back(j);
  }
  std::ranges::stable_sort(doubtful, std::greater(), risk);
  doubtful.resize(std::min(doubtful.size(), 2 * m + 1));
  for (double& form : kept) form /= alpha;
  if (!doubtful.empty()) {
    RowCopy::Entries axes;
    for (size_t c = 0; c < doubtful.size(); ++c) {
      if (doubtful[c] < p) axes.add(doubtful[c], c, 1);
      for (size_t j = 0; doubtful[c] == p && j < p; ++j) axes.add(j, c, means[j]);
    }
    const Sparse points = Sparse::triplets(p, doubtful.size(), axes.columns, axes.rows,
                                           Column(axes.values.data(), axes.values.size()));
    const std::vector<double> forms = quadratic_forms(s, points, workers);
    for (size_t c = 0; c < doubtful.size(); ++c) kept[doubtful[c]] = forms[c];
  }
  if (s.intercept) kept.insert(kept.begin(), 1 / s.weight() + square(length) * kept[p]);
  kept.pop_back();
  return kept;
}

class DualPosterior {
 public:
  DualPosterior(const Table& table, bool intercept, Workers& workers)
      : workers_(workers), dual_(table, intercept, workers) {
    const CentredRows& rows = dual_.rows();
    Solution& s = *solution_;
    s.resize({rows.p, rows.k, intercept}, false);
    s.factor().weight() = rows.weight;
    s.dropped = static_cast<size_t>(rows.tally.dropped);
    for (size_t j = 0; j < s.p + s.k; ++j) s.set_mean(j, rows.means[j]);
    s.record().nobs() = rows.tally.nobs;
    s.record().log_weight() = rows.tally.log_weight;
    s.record().rank() = real(s.params());
    s.record().constant() = real(s.lead());
  }

  bool solve_at(double alpha) {
    solved_ = dual_.solve(alpha);
    if (!solved_) return false;
    Solution& s = *solution_;
    const ConstFactorView factor = dual_.inner().factor();
    const RecordView record = s.record();
    const std::vector<DoubleDouble> intercepts =
        dual_.write_slopes(0, s.k, record.slopes(0).data(), record.target_step());
    for (size_t t = 0; s.intercept && t < s.k; ++t) record.param(t, 0).set(intercepts[t]);
    s.record().condition() = dual_.inner().record().condition();
    s.model = prior_from(factor, alpha);
    auto& prior = std::get<PriorModel>(s.model);
    prior.rows = dual_.rows().x;
    for (size_t t = 0; t < s.k; ++t) {
      prior.penalised.push_back(alpha * dual_.along_target(t));
      s.record().rss(t) = square(alpha * norm(dual_.inner().record().params(t)));
    }
    return true;
  }

  void maximise() {
    const CentredRows& rows = dual_.rows();
    const Solution& s = *solution_;
    std::vector<size_t> targets;
    for (size_t t = 0; t < s.k; ++t) {
      if (rows.squares[s.p + t] > 0) targets.push_back(t);
    }
    maximise_evidence(
        std::span(rows.squares).first(s.p), rows.tally.nobs - real(s.lead()), !targets.empty(),
        [&] { return dual_.spectrum(targets); },
        [&](double alpha) { return solve_at(alpha) ? ridge_terms(s, targets) : std::nullopt; },
        workers_);
  }

  std::shared_ptr<Solution> finish() {
    Solution& s = *solution_;
    if (!solved_ || (s.p <= max_columns && !dual_.keeps_promise())) return nullptr;
    std::vector<double> units = unit_variances(s, dual_, workers_);
    for (double& unit : units) unit = std::sqrt(unit);
    for (size_t t = 0; t < s.k; ++t) {
      set_variance(s, t, posterior_variance(s, t), units);
      s.record().explained(t) = not_a_number;
    }
    return solution_;
  }

 private:
  Workers& workers_;
  Dual dual_;
  std::shared_ptr<Solution> solution_ = std::make_shared<Solution>();
  bool solved_ = false;
};

}  // namespace

std::shared_ptr<Solution> dual_posterior(const Table& table, bool intercept,
                                         std::optional<double> alpha, Workers& workers) {
  DualPosterior posterior(table, intercept, workers);
  if (alpha) {
    posterior.solve_at(*alpha);
  } else {
    posterior.maximise();
  }
  return posterior.finish();
}

void dual_mean_errors(const Solution& solution, const Table& table, std::span<double> out,
                      Workers& workers) {
  const size_t p = solution.p, k = solution.k;
  const size_t lot_rows =
      std::min(std::max(least_lot_rows, prior_of(solution).rows->rows()), table.rows());
  std::vector<double> shifts(p), lot(lot_rows * p);
  for (size_t j = 0; solution.intercept && j < p; ++j) shifts[j] = solution.mean(j).hi;
  for (size_t first = 0; first < table.rows(); first += lot_rows) {
    const size_t count = std::min(lot_rows, table.rows() - first);
    std::vector<double> levels(count, solution.intercept ? 1 / solution.weight() : 0);
    each_run({table.source().columns, p}, shifts.data(), first, count,
             [&](size_t j, size_t row, std::span<const double> run) {
               const double low = solution.intercept ? solution.mean(j).lo : 0;
               for (size_t i = row; const double value : run) {
                 if (!is_finite(value) && !is_nan(value)) find_fault(table, workers);
                 if (is_nan(value)) levels[i] = not_a_number;
                 lot[j * count + i++] = is_nan(value) ? 0 : value - low;
               }
             });
    const std::vector<double> forms =
        quadratic_forms(solution, row_major(lot.data(), p, count), workers);
    for (size_t i = 0; i < count * k; ++i)
      out[first * k + i] = std::sqrt(solution.variance(i % k) * (levels[i / k] + forms[i / k]));
  }
}

std::vector<double> dual_covariance(const Solution& solution, double variance, Workers& workers) {
  const size_t p = solution.p, n = solution.params(), lead = solution.lead();
  if (p > max_columns) {
    fail("the covariance of ", p, " columns is past the limit of ", max_columns,
         "; use std_errors");
  }
  // The same prior on the rows' own moments, with the means and the weight put back.
  const PriorModel& prior = prior_of(solution);
  const double zero = 0;
  const size_t m = prior.rows->rows();
  Moments::Data data(moments(col_major(prior.rows->values()->data(), m, p), Column(&zero, m, 0),
                             workers.options(false))
                         .data());
  const MomentsView view = data.sums();
  if (solution.intercept) {
    for (size_t j = 0; j < p; ++j) {
      const DoubleDouble total = view.weight().value() * view.mean(j).value();
      for (size_t i = j; i < p; ++i)
        view.product(i, j).set(view.product(i, j).value() + total * view.mean(i).value());
      view.mean(j).set(solution.mean(j));
    }
  }
  if (solution.intercept || m == 0) view.weight().set({solution.weight()});
  view.rows() = view.nobs() = real(m + lead);
  const MapFit whole = fit_map(Moments(std::make_unique<Moments::Data>(std::move(data))),
                               prior.alpha, workers.options(solution.intercept));
  const Basis basis(whole.solution());
  std::vector<double> errors = basis.unit_errors();
  for (size_t j = 0; j < n; ++j) errors[j] *= std::sqrt(variance);
  return basis.covariance(variance, {}, errors.data(), workers);
}

}  // namespace gramfit::detail
