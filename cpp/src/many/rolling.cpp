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

/// One step of this fades any row to 0, and unlike -infinity it can be multiplied by an age of 0.
constexpr double least_log_decay = -1e3;

void check_window(const Window& window, size_t rows) {
  if (window.length == size_t{0}) fail("window is 0; it must be at least 1");
  if (window.min_rows == size_t{0}) fail("min_rows is 0; it must be at least 1");
  if (window.length && window.min_rows && *window.min_rows > *window.length) {
    fail("min_rows is ", *window.min_rows, " but a window holds only ", *window.length, " rows");
  }
  if (window.half_life && !(*window.half_life > 0))
    fail("half_life is ", *window.half_life, "; it must be positive");
  if (!window.groups.empty()) require_size("groups", window.groups.size(), rows);
}

}  // namespace

Fits fit_rolling(const Matrix& X, const Matrix& y, const Window& window, const Options& options) {
  const Table table(X, &y, options);
  const Shape shape = fit_shape(table, options);
  check_window(window, table.rows());
  const auto out = std::make_shared<Solutions>(shape, table.rows());
  if (window.keep_cov) out->make_factors([&](size_t) { return shape.p; }, "pass keep_cov=False");

  Workers workers(options);
  Grouping grouping(window.groups, workers);
  if (window.groups.empty()) grouping.starts = {0, table.rows()};
  size_t longest = 0;
  for (size_t g = 0; g + 1 < grouping.starts.size(); ++g)
    longest = std::max(longest, grouping.starts[g + 1] - grouping.starts[g]);
  const Windows windows{
      .table = &table,
      .shape = shape,
      .order = grouping.order(),
      .starts = grouping.starts,
      .length = std::min(window.length.value_or(longest), longest),
      .warm_up = window.length && !window.min_rows ? *window.length - 1 : 0,
      .log_decay =
          window.half_life ? std::max(-std::numbers::ln2 / *window.half_life, least_log_decay) : 0,
      .min_rows = real(window.min_rows.value_or(shape.params() + 1)),
      .out = {out->record(0).data(), out->factor(0).data(), grouping.order()}};
  const kernels::Tally tally = solve_windows(windows, workers);
  if (tally.weak) repair_windows(windows, workers);
  out->dropped = static_cast<size_t>(tally.dropped);
  return Fits(out);
}

}  // namespace gramfit
