// Least squares with slopes of 0 or more, by active sets.
//
// The columns in use always have positive slopes that are optimal among themselves. A step offers
// them some unused columns whose gradient asks for a positive slope, and solves again.
//   - A bold step offers many, and drops all whose slopes come out at 0 or less until none does.
//     It is kept if the fit is better. If not, the next offers fewer.
//   - A single step is Lawson and Hanson's. It offers one, and moves towards the new slopes only as
//     far as the first that reaches 0. That always gains, even where the sum of squares cannot show
//     it.
// No set of columns is used twice, so rounding cannot make the steps cycle. The search runs first
// in plain precision, which is several times quicker, and then goes on from there in double-double.
//
// A weak target is then repaired from the rows. Each correction is the same search on what is left,
// in which a column that already has a slope is free to take a correction of either sign.
#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "models/excerpt.hpp"
#include "models/moments_data.hpp"
#include "models/precise_params.hpp"
#include "models/ridge.hpp"
#include "solve/fitter.hpp"
#include "solve/repair.hpp"
#include "support/message.hpp"

namespace gramfit {

using namespace detail;

namespace {

/// A gradient under this share of the products that cancel in it is the moments' rounding.
constexpr double gradient_rounding = 1e-28, plain_gradient_rounding = 1e-13;
/// After a bold step fails, the next offers this many times fewer. One that gains doubles it.
constexpr size_t retreat = 4;

using Chosen = std::vector<size_t>;

/// The unconstrained optimum on some columns.
struct Trial {
  Chosen columns;
  std::vector<DoubleDouble> params;
  double loss = 0;
  bool weak = false;

  double slope(size_t i) const { return params[1 + i].hi; }
  /// The intercept and a slope for each of all p columns.
  std::vector<DoubleDouble> all_params(size_t p) const {
    std::vector<DoubleDouble> all(1 + p);
    all[0] = params[0];
    for (size_t i = 0; i < columns.size(); ++i) all[1 + columns[i]] = params[1 + i];
    return all;
  }
};

class ActiveSet {
 public:
  /// The slopes of the `free` columns, which are in order, may have either sign.
  ActiveSet(const Moments::Data& data, size_t target, double alpha, const Options& options,
            Chosen free = {})
      : data_(data),
        free_(std::move(free)),
        target_(target),
        alpha_(alpha),
        intercept_(options.intercept),
        workers_(options) {}

  Trial optimum() {
    const Chosen rough = descend(free_).columns;
    precision_ = Precision::extended;
    return descend(rough);
  }

 private:
  Trial descend(const Chosen& start) {
    Trial best = bold_step({}, start);
    std::set<Chosen> used;
    const auto is_new = [&](Chosen columns) {
      std::ranges::sort(columns);
      return used.insert(std::move(columns)).second;
    };
    is_new(best.columns);
    size_t offer = data_.p;
    for (Chosen wanted = candidates(best); !wanted.empty();) {
      // Slopes swing wildly as the columns come to match the rows, so half the room is left.
      const auto rows = static_cast<size_t>(data_.sums().rows());
      if (alpha_ == 0) offer = std::min(offer, (rows - std::min(rows, best.columns.size())) / 2);
      offer = std::clamp(offer, size_t{1}, wanted.size());
      Trial trial = offer > 1 ? bold_step(best.columns, std::span(wanted).first(offer))
                              : single_step(best, wanted.front());
      if ((offer == 1 || trial.loss < best.loss) && is_new(trial.columns)) {
        best = std::move(trial);
        wanted = candidates(best);
        offer *= 2;
      } else if (offer > 1) {
        offer /= retreat;
      } else if (precision_ == Precision::plain) {
        break;  // A single step fails only by rounding.
      } else {
        wanted.erase(wanted.begin());
      }
    }
    return best;
  }

  bool keeps(const Trial& trial, size_t i) const {
    return trial.slope(i) > 0 || std::ranges::binary_search(free_, trial.columns[i]);
  }

  double size(size_t j) const { return std::sqrt(data_.sums().squared_norm(j, intercept_)); }

  /// An aliased column gets the slope 0, and so is dropped like a negative one.
  Trial solve(Chosen columns) {
    workers_.poll();
    const Moments::Data part = excerpt(data_, columns, {&target_, 1});
    solution_.resize({columns.size(), 1, intercept_});
    kernels::Problem problem = ridge_problem(part.rounding.data(), intercept_, alpha_);
    problem.mark_weak = true;
    detail::solve(part.sums(), problem, precision_, workers_, space_, solution_.record());
    return {std::move(columns), precise_params(solution_.record(), 0),
            std::abs(solution_.record().rss(0)), solution_.record().is_marked(0)};
  }

  /// The unused columns along which the loss falls, steepest first. A slope of 0 has no gradient
  /// from the penalty.
  Chosen candidates(const Trial& at) const {
    const ConstMomentsView sums = data_.sums();
    const size_t y = sums.p + target_;
    std::vector<bool> in_use(sums.p);
    DoubleDouble mean_residual = sums.mean(y).value();
    double spread = size(y);
    for (size_t i = 0; i < at.columns.size(); ++i) {
      in_use[at.columns[i]] = true;
      mean_residual = mean_residual - at.params[1 + i] * sums.mean(at.columns[i]).value();
      spread += std::abs(at.slope(i)) * size(at.columns[i]);
    }
    const DoubleDouble residual_sum =
        intercept_ ? DoubleDouble{} : sums.weight().value() * mean_residual;
    const bool plain = precision_ == Precision::plain;
    const double noise = (plain ? plain_gradient_rounding : gradient_rounding) * spread;
    Chosen wanted;
    std::vector<double> steepness(sums.p);
    for (size_t j = 0; j < sums.p; ++j) {
      if (in_use[j] || size(j) == 0) continue;
      DoubleDouble gradient = sums.product(j, y).value() + residual_sum * sums.mean(j).value();
      for (size_t i = 0; i < at.columns.size(); ++i) {
        const auto product = sums.product(j, at.columns[i]);
        if (plain) {
          gradient.hi -= at.slope(i) * product.hi;
        } else {
          gradient = madd(-at.params[1 + i], product.value(), gradient);
        }
      }
      steepness[j] = (gradient.hi + gradient.lo) / size(j);
      if (steepness[j] > noise) wanted.push_back(j);
      workers_.poll();
    }
    std::ranges::stable_sort(wanted, std::greater(), [&](size_t j) { return steepness[j]; });
    return wanted;
  }

  Trial bold_step(Chosen columns, std::span<const size_t> offered) {
    columns.insert(columns.end(), offered.begin(), offered.end());
    for (;;) {
      Trial trial = solve(std::exchange(columns, {}));
      for (size_t i = 0; i < trial.columns.size(); ++i) {
        if (keeps(trial, i)) columns.push_back(trial.columns[i]);
      }
      if (columns.size() == trial.columns.size()) return trial;
    }
  }

  Trial single_step(const Trial& from, size_t offered) {
    Chosen columns = from.columns;
    columns.push_back(offered);
    std::vector<double> slopes(columns.size());
    for (size_t i = 0; i < from.columns.size(); ++i) slopes[i] = from.slope(i);
    for (;;) {
      Trial trial = solve(columns);
      double reach = infinity;
      std::ptrdiff_t blocking = 0;
      for (size_t i = 0; i < columns.size(); ++i) {
        if (keeps(trial, i)) continue;
        const double share = slopes[i] > 0 ? slopes[i] / (slopes[i] - trial.slope(i)) : 0;
        if (share < reach) reach = share, blocking = static_cast<std::ptrdiff_t>(i);
      }
      if (reach == infinity) return trial;
      for (size_t i = 0; i < columns.size(); ++i) slopes[i] += reach * (trial.slope(i) - slopes[i]);
      columns.erase(columns.begin() + blocking);
      slopes.erase(slopes.begin() + blocking);
    }
  }

  const Moments::Data& data_;
  Chosen free_;
  size_t target_;
  double alpha_;
  bool intercept_;
  Precision precision_ = Precision::plain;
  Workers workers_;
  Buffer space_;
  Solution solution_;
};

/// Makes a trial the fit of a target in a record.
void write(const Trial& trial, size_t target, RecordView record) {
  const Shape& shape = record.shape();
  const std::vector<DoubleDouble> params = trial.all_params(shape.p);
  record.rss(target) = trial.loss;
  for (size_t j = 0; j < shape.params(); ++j)
    record.param(target, j).set(params[1 - shape.lead() + j]);
}

/// `workspace` is a copy of the moments of the rows.
std::vector<DoubleDouble> repaired(const Trial& start, const Table& rows, Moments::Data& workspace,
                                   size_t target, double alpha, const Options& options) {
  const Shape s{workspace.p, workspace.k, options.intercept};
  const OwnedRecord record(s);
  write(start, target, record);
  record.rss(target) = -infinity;  // Marked, with no verdict on exactness wanted.
  const auto search = [&](const Stages& stages, RecordView correction) {
    Chosen free;
    for (size_t j = 0; j < s.p; ++j) {
      if (stages.param(s.lead() + j).hi > 0) free.push_back(j);
    }
    write(ActiveSet(workspace, target, alpha, options, free).optimum(), target, correction);
  };
  const Callback<const Stages&, RecordView> correct(search);
  Workers workers(options);
  Buffer space;
  repair({rows, s, workspace.sums(), ridge_problem(workspace.rounding.data(), s.intercept, alpha),
          nullptr, &correct},
         workers, space, record);
  // A slope that its correction outweighs was lost to the condition of X, which rows cannot mend.
  const std::vector<DoubleDouble> params = precise_params(record, target);
  const bool feasible = std::all_of(params.begin() + 1, params.end(),
                                    [](DoubleDouble slope) { return slope.hi >= 0; });
  return feasible ? params : start.all_params(s.p);
}

/// `rows` are those of the moments, or null.
Coefficients optima(const Moments& moments, const Table* rows, std::span<const double> alphas,
                    const Options& options) {
  require_params({moments.columns(), moments.targets(), options.intercept});
  require_present(moments.data().sums());
  if (!alphas.empty()) require_size("alphas", alphas.size(), moments.targets());
  for (const double alpha : alphas) check_alpha(alpha);
  Coefficients result{moments.columns(), {}, {}};
  std::optional<Moments::Data> workspace;  // Other threads may be reading the moments.
  for (size_t t = 0; t < moments.targets(); ++t) {
    const double alpha = alphas.empty() ? 0 : alphas[t];
    const Trial best = ActiveSet(moments.data(), t, alpha, options).optimum();
    if (rows && best.weak) {
      if (!workspace) workspace.emplace(moments.data());
      append(result, repaired(best, *rows, *workspace, t, alpha, options));
    } else {
      append(result, best.all_params(result.columns));
    }
  }
  return result;
}

}  // namespace

Coefficients non_negative(const Moments& moments, std::span<const double> alphas,
                          const Options& options) {
  refuse_weights(options, "a fit from moments");
  return optima(moments, nullptr, alphas, options);
}

Coefficients non_negative(const Moments& moments, const Matrix& X, const Matrix& y,
                          std::span<const double> alphas, const Options& options) {
  const Table rows(X, &y, options);
  check_widths({moments.columns(), moments.targets()}, rows);
  return optima(moments, &rows, alphas, options);
}

}  // namespace gramfit
