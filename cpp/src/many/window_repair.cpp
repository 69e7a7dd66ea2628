// Repairs the windows whose target is weak. The first is fitted from its rows, like any single fit.
// Its neighbours mostly have the same wild row or the same model, so the stages that it found are
// taken from a stretch of rows, and the windows of what is left give their corrections. A window
// that is still weak then starts the next stretch, as does one that may be exact under a model of
// its own. So the cost of a row stays bounded.
#include <algorithm>
#include <cmath>

#include "many/windows.hpp"
#include "solve/fitter.hpp"
#include "solve/repair.hpp"

namespace gramfit::detail {
namespace {

/// A row that has faded by e to this power has underflowed.
constexpr double faded_away = 750;
/// Setting up a stretch costs as much as fitting this many windows, or as many rows as the second.
constexpr size_t least_stretch = 8, rows_per_setup = 4096;
/// A stretch is so many times as long as the last, if that one succeeded.
constexpr size_t growth = 4;
/// Unless the window is longer, a stretch has at most this many, which bounds its memory.
constexpr size_t longest_stretch = 1 << 14;
/// Short windows of whole or rounded numbers are often exact, each with its own model. If y varies
/// by no more than this many times its smallest value that is not 0, moments can judge that.
constexpr double tame_range = 1e3;
/// If the rss falls to this share, the rows that kept a window from being exact may have left it.
constexpr double sharp_fall = 1e-3;

class WindowRepair {
 public:
  WindowRepair(const Windows& windows, size_t target, Workers& workers)
      : windows_(windows),
        target_(target),
        workers_(workers),
        shape_{windows.shape.p, 1, windows.shape.intercept},
        rows_(windows.table->rows()),
        high_(rows_),
        low_(rows_),
        faded_counts_(windows.timeline->fades() ? rows_ : 0),
        given_(windows.table->with_target(windows.table->column(shape_.p + target))),
        faded_(windows.timeline->fades() ? given_.with_target(given_.column(shape_.p),
                                                              Column(faded_counts_.data(), rows_))
                                         : given_),
        left_(given_.with_target(Column(high_.data(), rows_))),
        fitter_(shape_, windows.problem(), Purpose::moments),
        tame_squares_(square(tame_range * smallest_target())) {}

  void repair_series(size_t start, size_t end) {
    size_t reach = 0;
    for (size_t position = start; position < end; ++position) {
      if (!needs_repair(position)) continue;
      const size_t first = first_row(position, start), length = position + 1 - first;
      const bool judged = may_be_exact(position);
      if (!fit_window(first, position)) continue;
      const double refuted = judged ? record(position).rss(target_) : 0;
      reach = std::clamp(reach, std::max(length, growth * least_stretch),
                         std::max(length, longest_stretch));
      size_t last = position + 1;
      while (last < end && last - position <= reach && needs_repair(last)) ++last;
      const size_t count = last - position - 1;
      if (count < least_stretch && count * length < rows_per_setup) continue;
      reach = correct_stretch(first, position + 1, last, refuted) ? growth * reach : 0;
    }
  }

 private:
  RecordView record(size_t position) const { return windows_.record(position); }

  size_t first_row(size_t position, size_t start) const {
    return first_where(windows_.first_in(position, start), position, [&](size_t old) {
      return -windows_.timeline->log_fade(old, position) <= faded_away;
    });
  }

  /// Of the weighted values that are not 0. Long integers are exact to less than any share of it.
  double smallest_target() const {
    double least = infinity;
    const auto visit = [&](const RowBlock& block, RowTotals&) {
      if (block.remainders(shape_.p)) least = 0;
      for (size_t i = 0; i < block.rows; ++i) {
        const double size = std::abs(block.column(shape_.p)[i]) * block.roots()[i];
        if (size > 0) least = std::min(least, size);
      }
    };
    Workers alone = workers_.alone();
    each_block(given_, alone, {0, 0, visit});
    return least;
  }

  bool needs_repair(size_t position) const {
    const RecordView values = record(position);
    if (!values.is_marked(target_)) return false;
    double& rss = values.rss(target_);
    if (rss != 0 || values.explained(target_) > tame_squares_) return true;
    rss = 0;
    return false;
  }

  /// Before the window is repaired.
  bool may_be_exact(size_t position) const { return record(position).rss(target_) == 0; }

  /// Returns whether that left stages for the next windows.
  bool fit_window(size_t first, size_t position) {
    workers_.poll();
    const size_t count = position + 1 - first;
    const auto fade = [&](const RowBlock& block, RowTotals&) {
      for (size_t i = 0, at = block.first; i < block.rows; ++i, ++at) {
        faded_counts_.data()[windows_.row(at)] =
            block.count(i) * windows_.timeline->fade(at, position);
      }
    };
    if (windows_.timeline->fades())
      each_block({given_, first, count, windows_.order}, workers_, {0, work::function, fade});
    const Rows rows(faded_, first, count, windows_.order);
    // A column that has all but faded away is out of a single fit's range.
    if (windows_.timeline->fades() && !fitter_.accumulator().try_extended(rows, workers_)) {
      record(position).rss(target_) *= -1;
      return false;
    }
    single_.resize(shape_);
    fitter_.fit(rows, workers_, single_.record(), single_.factor());
    record(position).take(target_, single_.record(), 0);
    return !fitter_.stages().empty();
  }

  /// For the windows that end in [begin, end), whose rows start at `first`. Returns whether all
  /// were mended. `refuted` is the rss of the window before, if its rows showed it not to be exact,
  /// and otherwise 0. Only then does a row that misses the stages count against a like window.
  bool correct_stretch(size_t first, size_t begin, size_t end, double refuted) {
    const Stages& stages = fitter_.stages().front();
    misses_.resize(end - first);
    const auto visit = [&](const RowBlock& block, RowTotals& totals) {
      stages.subtract(block);
      for (size_t i = 0, at = block.first; i < block.rows; ++i, ++at) {
        const double left = block.spare(Stages::high)[i], size = std::abs(left) * block.roots()[i];
        totals.sums[0] += size > 0 && value_out_of_range(size) ? 1 : 0;
        high_.data()[windows_.row(at)] = block.roots()[i] != 0 ? left : not_a_number;
        low_.data()[windows_.row(at)] = block.spare(Stages::low)[i];
        misses_[at - first] = Stages::misses(block, i) ? 1 : 0;
      }
    };
    const Rows rows(given_, first, end - first, windows_.order);
    if (each_block(rows, workers_, {Stages::columns, stages.work_per_row(), visit}).sums[0] > 0)
      return false;  // What is left is out of range.

    const std::array starts{first, end};
    Windows stretch = windows_;
    stretch.table = &left_;
    stretch.shape = shape_;
    stretch.starts = starts;
    stretch.longest = std::min(windows_.longest, end - first);
    stretch.solved_from = {&begin, 1};
    stretch.min_rows = 1;
    stretch.out = {.records = records_.reserve((end - first) * RecordView::size(shape_)),
                   .first = first};
    stretch.target_low = low_.data();
    solve_windows(stretch, workers_);

    bool all = true;
    size_t clean_from = first;  // No row from here on misses.
    for (size_t position = first; position < end; ++position) {
      if (misses_[position - first] != 0) clean_from = position + 1;
      if (position < begin) continue;
      const RecordView found = stretch.record(position);
      const double rss = found.rss(0);
      const bool clean = first_row(position, first) >= clean_from;
      const bool in_doubt = may_be_exact(position) && !clean && rss > 0 &&
                            (refuted == 0 || rss < sharp_fall * refuted);
      if (found.is_marked(0) || is_nan(rss) || in_doubt) {
        all = false;
        continue;
      }
      if (may_be_exact(position) && clean) {
        found.rss(0) = 0;
        for (size_t j = 0; j < shape_.params(); ++j) found.std_errors(0)[j] *= 0;
        // What the stages leave of integers is only the arithmetic's rounding, and so is its fit.
        for (size_t j = 0; stages.all_whole() && j < shape_.params(); ++j) {
          found.params(0)[j] *= 0;
          found.low_parts(0)[j] = 0;
        }
      }
      stages.add_to(found, 0);
      record(position).take(target_, found, 0);
    }
    return all;
  }

  const Windows& windows_;
  size_t target_;
  Workers& workers_;
  Shape shape_;
  size_t rows_;
  Buffer high_, low_, faded_counts_, records_;
  std::vector<std::uint8_t> misses_;
  Table given_, faded_, left_;
  Fitter fitter_;
  Solution single_;
  double tame_squares_;
};

}  // namespace

void repair_windows(const Windows& windows, Workers& workers) {
  for (size_t t = 0; t < windows.shape.k; ++t) {
    WindowRepair target(windows, t, workers);
    for (size_t g = 0; g + 1 < windows.starts.size(); ++g)
      target.repair_series(windows.starts[g], windows.starts[g + 1]);
  }
}

}  // namespace gramfit::detail
