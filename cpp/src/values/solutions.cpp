#include "values/solutions.hpp"

#include <algorithm>

#include "support/memory.hpp"

namespace gramfit::detail {

Solutions::Solutions(const Shape& shape, size_t fits)
    : Shape(shape),
      count(fits),
      records_(result_buffer(real(fits) * real(record().size()), "the result",
                             "fit fewer rows, columns or targets at a time")) {}

void Solutions::make_factors(const std::function<size_t(size_t)>& columns,
                             std::string_view advice) {
  double size = 0;
  bool any_short = false;
  for (size_t fit = 0; fit < count; ++fit) {
    const size_t width = columns(fit);
    size += real(Factor{width}.size());
    any_short |= width < p;
  }
  require_memory(size + real(count * record().size()), "the result with its covariances", advice);
  factors_ = result_buffer(size, "the covariances", advice);
  for (size_t fit = 0, start = 0; any_short && fit < count; ++fit) {
    places_.push_back({start, columns(fit)});
    start += Factor{places_.back().columns}.size();
  }
}

template <class Visit>
void Solutions::each_kept(size_t fit, Visit visit) const {
  const Factor whole = factor(), part{factor_columns(fit)};
  const double* slopes = record_of(fit) + record().values(0) + lead();
  std::vector<size_t> kept;
  visit(Factor::weight, Factor::weight);
  for (size_t j = 0; j < p && kept.size() < part.p; ++j) {
    if (is_nan(slopes[j])) continue;
    const size_t place = kept.size();
    kept.push_back(j);
    visit(whole.pivots() + j, part.pivots() + place);
    visit(whole.offsets() + j, part.offsets() + place);
    for (size_t i = 0; i <= place; ++i) visit(whole.column(j) + kept[i], part.column(place) + i);
  }
}

void Solutions::keep_factor(size_t fit, const double* whole) const {
  if (factor_columns(fit) == p) return;
  double* part = factor_of(fit);
  std::fill_n(part, Factor{factor_columns(fit)}.size(), 0.0);
  each_kept(fit, [&](size_t from, size_t to) { part[to] = whole[from]; });
}

const double* Solutions::whole_factor(size_t fit, std::vector<double>& space) const {
  const double* part = factor_of(fit);
  if (factor_columns(fit) == p) return part;
  space.assign(factor().size(), 0);
  each_kept(fit, [&](size_t to, size_t from) { space[to] = part[from]; });
  return space.data();
}

}  // namespace gramfit::detail
