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
    size += real(FactorView::size(width));
    any_short |= width < p;
  }
  require_memory(size + real(count * RecordView::size(*this)), "the result with its covariances",
                 advice);
  factors_ = result_buffer(size, "the covariances", advice);
  for (size_t fit = 0, start = 0; any_short && fit < count; ++fit) {
    places_.push_back({start, columns(fit)});
    start += FactorView::size(places_.back().columns);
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
}

ConstFactorView Solutions::whole_factor(size_t fit, std::vector<double>& space) const {
  if (factor_columns(fit) == p) return factor(fit);
  space.assign(FactorView::size(p), 0);
  const FactorView whole(space.data(), p);
  each_kept(fit, whole, factor(fit), [](double& to, double from) { to = from; });
  return whole;
}

}  // namespace gramfit::detail
