// Fits keep no rows, and nothing that ties a column of one to a column of another. But each knows
// three numbers of a column: its mean, its norm and its product with y. A combination of the large
// fit's columns that has all three, with fewer than three unknowns, is the column, or else a
// coincidence of many digits.
#include "gramfit/nesting.hpp"

#include <algorithm>
#include <cmath>

#include "inference/traces.hpp"

namespace gramfit {

using namespace detail;

namespace {

/// A plain copy of a column may have been through float32.
constexpr double copy_tolerance = 2e-7;
/// Combinations are many, so they must agree far more closely for chance to play no part.
constexpr double combination_tolerance = 1e-11;
/// Recovering the columns loses this much for each unit of the condition number, and a column's own
/// rounding this much for each unit of its mean.
constexpr double amplified_rounding = 1e-14;
/// A combination whose terms are more than this many times its size is too rounded to show
/// anything.
constexpr double most_spread = 1e4;
/// The most dummies whose unions are tried, as two lists of 2^14. Of more, some union would match
/// almost any column to `combination_tolerance`.
constexpr size_t most_dummies = 28;

/// A column or a combination, in the units of Traces.
struct Trace {
  double mean = 0, with_y = 0, squares = 0;
  /// The sum of the norms that went into it, by which its errors grow.
  double spread = 1;
};

class Search {
 public:
  Search(const Solution& small, const Solution& large, const Workers& workers)
      : workers_(workers),
        small_(small, workers),
        large_(large, workers),
        free_offset_(spans_ones(large)),
        ones_(std::sqrt(large.weight())),
        y_norm_(std::max(small_.y_norm(), large_.y_norm())),
        y_spread_(std::min(small_.y_spread(), large_.y_spread())),
        rounding_(amplified_rounding *
                  std::max(small.record().condition(), large.record().condition())) {
    for (size_t j = 0; j < large_.size(); ++j) columns_.push_back(trace_of(large_, j));
  }

  Nesting verdict(size_t j) {
    const Trace x = trace_of(small_, j);
    workers_.poll();
    if (free_offset_ && x.squares <= rounding_) return Nesting::shown;
    for (size_t i = 0; i < large_.size(); ++i) {
      const double factor = large_.norm(i) / small_.norm(j);
      if (agree(x, columns_[i], factor, copy_tolerance, false) || scaled(x, columns_[i]))
        return Nesting::shown;
    }
    fill_products();
    if (is_run(x) || is_pair(x)) return Nesting::shown;
    return is_dummy(small_, j) ? as_union(x, small_.norm(j)) : Nesting::not_shown;
  }

 private:
  static Trace trace_of(const Traces& traces, size_t j) {
    return {traces.mean(j), traces.with_y(j), traces.product(j, j)};
  }

  void fill_products() {
    for (size_t j = products_.size(); j < large_.size(); ++j) {
      std::vector<double>& row = products_.emplace_back(j);
      for (size_t i = 0; i < j; ++i) row[i] = large_.product(i, j);
      workers_.poll();
    }
  }

  /// Whether x is `factor` times the other, and perhaps a constant. Without an intercept the norms
  /// include the means: rounding goes by those, and the tolerance by the centred ones.
  bool agree(const Trace& x, const Trace& other, double factor, double tolerance,
             bool any_offset) const {
    const double spread = std::max(1.0, std::abs(factor) * other.spread);
    const double rounding = rounding_ + amplified_rounding * std::abs(x.mean);
    const double share = tolerance * std::sqrt(std::max(x.squares, 0.0));
    return spread <= most_spread &&
           std::abs(x.with_y - factor * other.with_y) <=
               (share * y_spread_ + rounding * y_norm_) * spread &&
           std::abs(x.squares - square(factor) * other.squares) <=
               (share + rounding) * square(spread) &&
           (any_offset || std::abs(x.mean - factor * other.mean) <= (share + rounding) * spread);
  }

  /// Whether x is any multiple of the other, and a constant if the large model spans one.
  bool scaled(const Trace& x, const Trace& other) const {
    const auto squares = [&](const Trace& t) {
      return free_offset_ ? t.squares : t.squares + square(t.mean);
    };
    const double factor = std::sqrt(squares(x) / squares(other));
    return agree(x, other, factor, combination_tolerance, free_offset_) ||
           agree(x, other, -factor, combination_tolerance, free_offset_);
  }

  /// A total or an average of neighbouring columns.
  bool is_run(const Trace& x) const {
    std::vector<Trace> runs;  // Those that end at the column before, by where they start.
    double unit = 0;
    for (size_t j = 0; j < large_.size(); ++j) unit = std::max(unit, large_.norm(j));
    for (size_t j = 0; j < large_.size(); ++j) {
      const double size = large_.norm(j) / unit;
      runs.push_back({.spread = 0});
      double across = 0;
      for (size_t i = j + 1; i-- > 0;) {
        if (i < j) across += products_[j][i] * (large_.norm(i) / unit);
        Trace& run = runs[i];
        run.mean += size * columns_[j].mean;
        run.with_y += size * columns_[j].with_y;
        run.squares += size * (2 * across + size * columns_[j].squares);
        run.spread += size;
        if (scaled(x, run)) return true;
      }
    }
    return false;
  }

  /// Any two columns: their sum or difference, or the multiples that give x's mean and product
  /// with y.
  bool is_pair(const Trace& x) const {
    for (size_t j = 0; j < large_.size(); ++j) {
      for (size_t i = 0; i < j; ++i) {
        const Trace &a = columns_[i], &b = columns_[j];
        const auto combined = [&](double u, double v) {
          return Trace{u * a.mean + v * b.mean, u * a.with_y + v * b.with_y,
                       u * u * a.squares + 2 * u * v * products_[j][i] + v * v * b.squares,
                       std::abs(u) + std::abs(v)};
        };
        const double ratio = large_.norm(j) / large_.norm(i);
        const double determinant = a.mean * b.with_y - b.mean * a.with_y;
        const Trace solved = combined((x.mean * b.with_y - b.mean * x.with_y) / determinant,
                                      (a.mean * x.with_y - x.mean * a.with_y) / determinant);
        if (scaled(x, combined(1, ratio)) || scaled(x, combined(1, -ratio)) || scaled(x, solved))
          return true;
      }
    }
    return false;
  }

  bool near(double a, double b) const {
    return std::abs(a - b) <= (combination_tolerance + rounding_) * (1 + std::abs(b));
  }

  /// Values of 0 and 1 are their own squares.
  bool is_dummy(const Traces& traces, size_t j) const {
    return traces.norm(j) > 0 && near(traces.product(j, j) + square(traces.mean(j)),
                                      traces.mean(j) * ones_ / traces.norm(j));
  }

  /// Tries each category: a run of dummies of which no two share a row.
  Nesting as_union(const Trace& x, double norm) const {
    Nesting result = Nesting::not_shown;
    for (size_t first = 0, end = 0; first < large_.size(); first = std::max(end, first + 1)) {
      const auto joins = [&](size_t j) {
        for (size_t i = first; i < j; ++i) {
          if (!near(products_[j][i], -columns_[i].mean * columns_[j].mean)) return false;
        }
        return is_dummy(large_, j);
      };
      for (end = first; end < large_.size() && joins(end);) ++end;
      if (end - first > most_dummies) {
        result = Nesting::possible;
      } else if (is_union(x, norm, first, end)) {
        return Nesting::shown;
      }
    }
    return result;
  }

  /// Of the dummies in [first, end), or of those and the level that has no dummy.
  bool is_union(const Trace& x, double norm, size_t first, size_t end) const {
    const auto unions = [&](size_t from, size_t to) {
      std::vector<Trace> sums{{}};
      for (size_t j = from; j < to; ++j) {
        const double size = large_.norm(j) / norm;
        for (size_t i = 0, count = sums.size(); i < count; ++i) {
          sums.push_back(
              {sums[i].mean + size * columns_[j].mean, sums[i].with_y + size * columns_[j].with_y});
        }
      }
      std::ranges::sort(sums, {}, &Trace::with_y);
      return sums;
    };
    const size_t middle = (first + end) / 2;
    const std::vector<Trace> left = unions(first, middle), right = unions(middle, end);
    const double error = combination_tolerance * y_spread_ + rounding_ * y_norm_;
    const auto found = [&](double mean, double with_y) {
      return std::ranges::any_of(left, [&](const Trace& a) {
        auto b = std::ranges::lower_bound(right, with_y - a.with_y - error, {}, &Trace::with_y);
        for (; b != right.end() && a.with_y + b->with_y <= with_y + error; ++b) {
          if (near(a.mean + b->mean, mean)) return true;
        }
        return false;
      });
    };
    workers_.poll();
    return found(x.mean, x.with_y) || (free_offset_ && found(ones_ / norm - x.mean, -x.with_y));
  }

  const Workers& workers_;
  Traces small_, large_;
  bool free_offset_;
  double ones_, y_norm_, y_spread_, rounding_;
  std::vector<Trace> columns_;
  /// Of each of the large fit's columns with the earlier ones. Filled when first needed.
  std::vector<std::vector<double>> products_;
};

}  // namespace

std::vector<Nesting> nesting(const Fit& small, const Fit& large, const Options& options) {
  const Workers workers(options);
  const Solution& s = small.solution();
  if (s.effects || large.solution().effects)
    fail(
        "a fit with absorbed effects keeps too little of its columns to show that they are nested");
  Search search(s, large.solution(), workers);
  std::vector<Nesting> verdicts(s.p, Nesting::shown);
  for (size_t j = 0; j < s.p; ++j) {
    if (!s.aliased(s.lead() + j)) verdicts[j] = search.verdict(j);
  }
  return verdicts;
}

}  // namespace gramfit
