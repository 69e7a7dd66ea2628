// A row that is sure to lie above the best fit adds to the absolute error linearly. So all such
// rows can be replaced by their mean, counted as often as they are, and likewise those below
// (Portnoy and Koenker, 1997). A fit to a sample shows which rows are near enough to be in doubt:
// the *band*.
//
// The smaller problem's error is never more than the true one, and equals it if no row has changed
// sides. Its minimum is then the true minimum. Rows that did change sides join the band.
#include "models/laplace_band.hpp"

#include <cmath>
#include <cstdint>

#include "solve/whitener.hpp"

namespace gramfit::detail {
namespace {

/// The sample and the band each have about so many times (rows^2 * parameters)^(1/3) rows. The
/// band then reaches some four standard errors of the sample's fit.
constexpr double sample_factor = 2, band_factor = 2.2;
/// The sample must be under this share of the rows to be worth it, and the band under twice that.
constexpr double largest_share = 0.2;
/// If less than this share of the sample is present, its fit is too rough for the band.
constexpr double least_present = 0.25;
/// The sample's fit need be no better than its own noise.
constexpr double sample_gap = 1e-4;
/// The rows are centred in plain float64, so this bounds what that costs them.
constexpr double largest_condition = 1e4;
constexpr int most_rounds = 4;

class Band {
 public:
  Band(Reweighting& problem, double typical)
      : problem_(problem),
        workers_(problem.workers()),
        values_(problem.values()),
        whiten_(problem.start()),
        p_(problem.start().p),
        typical_(typical) {}

  std::optional<Progress> run(size_t sample_rows, size_t band_rows) {
    const size_t n = problem_.rows(), stretch = n / sample_rows;
    std::vector<size_t> picks;
    for (size_t i = 0; i < n / stretch; ++i) {
      const size_t row = i * stretch + kernels::scattered(i, stretch);
      if (values_.counts[row] != 0) picks.push_back(row);
    }
    if (real(picks.size()) < least_present * real(sample_rows)) return std::nullopt;
    solve(picks, {}, sample_gap);
    measure_reach();

    std::vector<double> distances;
    distances.reserve(picks.size());
    for (const size_t row : picks)
      distances.push_back(std::abs(values_.residuals[row]) / reach_[row]);
    const auto edge = distances.begin() + static_cast<std::ptrdiff_t>(picks.size() * band_rows / n);
    std::ranges::nth_element(distances, edge);
    sides_.resize(n, unplaced);
    for (int round = 0; round < most_rounds; ++round) {
      const std::vector<size_t> band = place_rows(*edge);
      if (real(band.size()) > 2 * largest_share * real(n)) break;
      const double gap = solve(band, outer_sums(), aimed_gap);
      const auto [error, crossed] = sum_rows(workers_, n, [&](size_t i) {
        const double size = cost(i) * std::abs(values_.residuals[i]);
        return std::array{size, sides_[i] * values_.residuals[i] < 0 ? size : 0};
      });
      const Progress progress{error, gap + 2 * crossed};
      if (progress.within(promised_gap, typical_)) return progress;
    }
    return std::nullopt;
  }

 private:
  /// A row's side is 1 above the fit, -1 below and 0 in the band.
  static constexpr std::int8_t unplaced = 2;

  double cost(size_t row) const { return values_.counts[row] * std::sqrt(values_.weights[row]); }

  /// How far each row's fitted value moves with the parameters.
  void measure_reach() {
    grow(workers_, {&reach_}, problem_.rows());
    const auto visit = [&](const RowBlock& block, RowTotals&) {
      whiten_(block, block.spare(1));
      whiten_.squared_norms(block.spare(1), block.rows, block.spare(0));
      for (size_t i = 0; i < block.rows; ++i)
        reach_[block.first + i] = std::sqrt(block.spare(0)[i]) + least_result;
    };
    each_block(problem_.table(), workers_,
               {1 + problem_.start().params(), whiten_.work_per_row(), visit});
  }

  /// Returns the rows of the band. None ever leaves it.
  std::vector<size_t> place_rows(double edge) {
    std::vector<size_t> band;
    const auto place = [&](size_t begin, size_t end) {
      std::vector<size_t> part;
      for (size_t i = begin; i < end; ++i) {
        const double r = values_.residuals[i];
        const int side = 2 * static_cast<int>(r > 0) - 1;
        const bool far = std::abs(r) > edge * reach_[i], fresh = sides_[i] == unplaced;
        const bool stayed = sides_[i] == side;
        const bool outside = far & (fresh | stayed);  // A branch on the side would be a coin toss.
        sides_[i] = static_cast<std::int8_t>(outside ? side : 0);
        if (!outside && values_.counts[i] != 0) part.push_back(i);
      }
      return part;
    };
    for (const std::vector<size_t>& part : map_stretches(workers_, problem_.rows(), place))
      band.insert(band.end(), part.begin(), part.end());
    return band;
  }

  /// For the rows above and then those below: the sums of cost times each centred column, times the
  /// residual, and alone.
  std::vector<DoubleDouble> outer_sums() {
    const auto visit = [&](const RowBlock& block, RowTotals& totals) {
      double *costs = block.spare(0), *factors = block.spare(1), *present = block.spare(2);
      for (size_t i = 0; i < block.rows; ++i) costs[i] = cost(block.first + i);
      for (size_t i = 0; i < round_up(block.rows); ++i) present[i] = block.roots()[i] != 0 ? 1 : 0;
      whiten_.centre(block, present, block.column(0));
      DoubleDouble* sums = totals.pairs.data();
      for (const int side : {1, -1}) {
        for (size_t i = 0; i < block.rows; ++i)
          factors[i] = costs[i] * static_cast<double>(sides_[block.first + i] == side);
        const auto add = [&](const double* values) {
          *sums = *sums + DoubleDouble{cpu().dot(values, factors, block.rows)};
          ++sums;
        };
        for (size_t j = 0; j < p_; ++j) add(block.column(j));
        add(&values_.residuals[block.first]);
        add(present);
      }
    };
    return each_block(problem_.table(), workers_,
                      {.spare = 3,
                       .work_per_row = work::function + work::reading * real(p_),
                       .visit = visit,
                       .pairs = 2 * (p_ + 2)})
        .pairs;
  }

  /// Fits the residuals of these rows, and of the means of any outer sums, and moves the parameters
  /// by that. Returns the gap.
  double solve(const std::vector<size_t>& rows, const std::vector<DoubleDouble>& outer,
               double aim) {
    const size_t n = rows.size() + 2, width = p_ + 2;
    std::vector<double> values(n * width);
    double *y = &values[p_ * n], *costs = y + n;
    const auto copy = [&](const RowBlock& block, RowTotals&) {
      whiten_.centre(block, nullptr, block.column(0));
      for (size_t j = 0; j < p_; ++j) {
        if (!problem_.start().factor().aliased(j))
          std::copy_n(block.column(j), block.rows, &values[j * n + block.first]);
      }
      for (size_t i = block.first; i < block.first + block.rows; ++i) {
        y[i] = values_.residuals[rows[i]];
        costs[i] = cost(rows[i]);
      }
    };
    each_block({problem_.table(), 0, rows.size(), rows.data()}, workers_,
               {0, work::function, copy});
    for (size_t side = 0; side < outer.size() / width; ++side) {
      const DoubleDouble *sums = &outer[side * width], total = sums[p_ + 1];
      for (size_t j = 0; total.hi > 0 && j <= p_; ++j) {
        if (j == p_ || !problem_.start().factor().aliased(j))
          values[j * n + rows.size() + side] = (sums[j] / total).hi;
      }
      costs[rows.size() + side] = total.hi;
    }
    Options options = workers_.options(problem_.start().intercept);
    options.counts = Column(costs, n);
    Reweighting part(col_major(values.data(), n, p_), Column(y, n), options);
    const bool exact = part.start().record().rss(0) == 0;
    if (!exact) part.restart_at_zero();
    const double gap = exact ? 0 : minimise_absolute_error(part, typical_, aim).gap;
    problem_.add_centred(part.start());
    return gap;
  }

  Reweighting& problem_;
  Workers& workers_;
  const RowValues& values_;
  Whitener whiten_;
  size_t p_;
  double typical_;
  std::vector<double> reach_;
  std::vector<std::int8_t> sides_;
};

}  // namespace

std::optional<Progress> minimise_in_band(Reweighting& problem, double typical) {
  const Solution& start = problem.start();
  const double rows = real(problem.rows());
  const double unit = std::cbrt(rows * rows * start.record().rank());
  if (sample_factor * unit > largest_share * rows || start.record().condition() > largest_condition)
    return std::nullopt;
  return Band(problem, typical)
      .run(static_cast<size_t>(sample_factor * unit), static_cast<size_t>(band_factor * unit));
}

}  // namespace gramfit::detail
