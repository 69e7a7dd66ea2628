#include "values/solutions.hpp"

#include <algorithm>

#include "support/memory.hpp"

namespace gramfit::detail {

Solutions::Solutions(const Shape& shape, size_t fits)
    : Shape(shape),
      count(fits),
      records_(result_buffer(real(fits) * real(RecordView::size(*this)), "the result",
                             "fit fewer rows, columns or targets at a time")) {}

void Solutions::make_factors(const std::function<size_t(size_t)>& columns,
                             std::string_view advice) {
  double size = 0;
  bool any_short = false;
  for (size_t fit = 0; fit < count; ++fit) {
    const size_t width = columns(fit);
    size += real(centred_factor_size(width, *this));
    any_short |= width < p;
  }
  require_memory(size + real(count * RecordView::size(*this)), "the result with its covariances",
                 advice);
  factors_ = result_buffer(size, "the covariances", advice);
  for (size_t fit = 0, start = 0; any_short && fit < count; ++fit) {
    places_.push_back({start, columns(fit)});
    start += centred_factor_size(places_.back().columns, *this);
  }
}

template <class Whole, class Part, class Visit>
void Solutions::each_kept(size_t fit, Whole whole, Part part, Visit visit) const {
  const std::span<const double> slopes = record(fit).slopes(0);
  std::vector<size_t> kept;
  visit(whole.weight(), part.weight());
  for (size_t j = 0; j < p && kept.size() < part.columns(); ++j) {
    if (is_nan(slopes[j])) continue;
    const size_t place = kept.size();
    kept.push_back(j);
    visit(whole.pivot(j), part.pivot(place));
    visit(whole.offset(j), part.offset(place));
    for (size_t i = 0; i <= place; ++i) visit(whole.column(j)[kept[i]], part.column(place)[i]);
  }
}

void Solutions::keep_factor(size_t fit, ConstFactorView whole) {
  if (factor_columns(fit) == p) return;
  factor(fit).clear();
  each_kept(fit, whole, factor(fit), [](double from, double& to) { to = from; });
  std::ranges::copy(ConstCentreView(whole, *this).numbers(),
                    CentreView(factor(fit), *this).numbers().begin());
}

ConstFactorView Solutions::whole_factor(size_t fit, std::vector<double>& space) const {
  if (factor_columns(fit) == p) return factor(fit);
  space.assign(FactorView::size(p), 0);
  const FactorView whole(space.data(), p);
  each_kept(fit, whole, factor(fit), [](double& to, double from) { to = from; });
  return whole;
}

std::shared_ptr<Solution> Solutions::alone(size_t fit) const {
  auto solution = std::make_shared<Solution>();
  Solution& s = *solution;
  s.resize(*this);
  s.record().assign(record(fit));
  const bool whole = has_factors() && factor_columns(fit) == p &&
                     !is_nan(ConstCentreView(factor(fit), s).mean(0).hi);
  if (whole) {
    std::copy_n(factor(fit).data(), FactorView::size(p), s.factor().data());
    const ConstCentreView centre(factor(fit), s);
    for (size_t j = 0; j < p + k; ++j) s.set_mean(j, centre.mean(j));
    s.dropped = static_cast<size_t>(centre.dropped());
    s.precision = centre.extended() ? Precision::extended : Precision::plain;
  } else {
    s.factor().weight() = not_a_number;
  }
  for (size_t j = 0; j < p; ++j) {
    const bool aliased = is_nan(record(fit).slopes(0)[j]);
    if (!whole) s.factor().pivot(j) = aliased ? 0 : 1;
    for (size_t t = 0; aliased && t < k; ++t) s.record().param(t, lead() + j).set({});
  }
  for (size_t t = 0; t < k; ++t) s.variance(t) = s.record().residual_variance(t);
  return solution;
}

}  // namespace gramfit::detail
