#include <algorithm>
#include <numbers>

#include "gramfit/fits.hpp"
#include "input/grouping.hpp"
#include "many/windows.hpp"
#include "solve/fitter.hpp"
#include "support/message.hpp"
#include "values/solutions.hpp"

namespace gramfit {

using namespace detail;

namespace {

Grouping series_of(size_t rows, Keys groups, Workers& workers) {
  if (!groups.empty()) require_size("groups", groups.size(), rows);
  Grouping series(groups, workers);
  if (groups.empty()) series.starts = {0, rows};
  return series;
}

}  // namespace

Fits fit_rolling(const Matrix& X, const Matrix& y, const Window& window, const Options& options) {
  const Table table(X, &y, options);
  const Shape shape = fit_shape(table, options);
  Workers workers(options);
  const Grouping series = series_of(table.rows(), window.groups, workers);
  const Timeline timeline(window, series.starts, series.order(), workers);
  const auto out = std::make_shared<Solutions>(shape, table.rows());
  if (window.keep_cov) out->make_factors([&](size_t) { return shape.p; }, "pass keep_cov=False");

  const Windows windows{.table = &table,
                        .shape = shape,
                        .order = series.order(),
                        .starts = series.starts,
                        .solved_from = timeline.solved_from(),
                        .timeline = &timeline,
                        .longest = timeline.longest(),
                        .min_rows = real(window.min_rows.value_or(shape.params() + 1)),
                        .out = {out->record(0).data(), out->factor(0).data(), series.order()}};
  const kernels::Tally tally = solve_windows(windows, workers);
  if (tally.weak) repair_windows(windows, workers);
  out->dropped = static_cast<size_t>(tally.dropped);
  return Fits(out);
}

std::vector<std::int64_t> earlier_rows(size_t rows, Keys groups, size_t lag,
                                       const Options& options) {
  Workers workers(options);
  const Grouping series = series_of(rows, groups, workers);
  const auto row = [order = series.order()](size_t at) { return order ? order[at] : at; };
  std::vector<std::int64_t> earlier(rows, -1);
  for (size_t g = 0; g + 1 < series.starts.size(); ++g) {
    for (size_t at = series.starts[g]; lag < series.starts[g + 1] - at; ++at)
      earlier[row(at + lag)] = static_cast<std::int64_t>(row(at));
  }
  return earlier;
}

}  // namespace gramfit
