// The fields of stored moments, estimates and fits. What one release wrote, every later one must
// read: a change here, or to Record or Factor, needs a new version and a migration.
#include <algorithm>
#include <cmath>

#include "gramfit/gramfit.hpp"
#include "models/moments_data.hpp"
#include "support/bytes.hpp"
#include "values/solutions.hpp"

namespace gramfit {

using namespace detail;

namespace {

constexpr Format moments_format{"GRAMFITM", "moments", 2};
constexpr Format estimate_format{"GRAMFITE", "results", 2};
constexpr Format fits_format{"GRAMFITS", "fits", 2};

/// Bits of the field that version 2 adds to moments.
constexpr size_t plain_bit = 1, long_means_bit = 2;

/// Calls `visit(position)` for each double-double of a state, in the stored order.
template <class Visit>
void each_pair(State state, Visit visit) {
  visit(State::weight);
  for (size_t i = 0; i < state.width(); ++i) visit(State::mean + i);
  for (size_t j = 0; j <= state.p; ++j) {
    for (size_t i = j; i < state.width(); ++i) visit(state.cross(j) + i);
  }
}

bool is_count(double value, double most) {
  return value >= 0 && value <= most && value == std::floor(value);
}

void write_shape(Writer& out, const Shape& shape) {
  for (const size_t field : {shape.p, shape.k, shape.lead()}) out.integer(field);
}

Shape read_shape(Reader& in) {
  const Shape shape{in.integer(max_columns), in.integer(max_columns), in.integer(1) == 1};
  in.require(shape.k > 0 && shape.params() > 0);
  return shape;
}

/// Version 1 has none. These allow for float32, and take each column's norm from its pivot.
void estimate_alias_bounds(Solution& s) {
  const Factor at = s.factor();
  double* factor = &s.values[s.factor_at()];
  for (size_t j = 0; j < s.p; ++j) {
    if (factor[at.pivots() + j] != 0) continue;
    double size = 0;
    for (size_t i = 0; i <= j; ++i) {
      const double pivot = factor[at.pivots() + i];
      size += std::abs(factor[at.column(j) + i]) *
              (std::sqrt(s.weight()) * std::abs(s.mean(i)) + (pivot != 0 ? 1 / pivot : 0));
    }
    factor[at.alias_bound(j)] = 2 * rounding_f32 * size;
  }
}

std::shared_ptr<Solution> read_solution(std::span<const std::byte> bytes, Kind kind) {
  Reader in(estimate_format, bytes);
  auto s = std::make_shared<Solution>();
  static_cast<Shape&>(*s) = read_shape(in);
  s->kind = kind;
  in.require(in.integer() == static_cast<size_t>(kind));
  s->covariance = static_cast<Covariance>(in.integer(static_cast<size_t>(Covariance::hac)));
  s->extended = in.integer(1) == 1;
  for (size_t* field : {&s->dropped, &s->clusters, &s->unit_leverage_rows}) *field = in.integer();
  in.numbers(s->details);
  const size_t matrix = s->params() * s->params();
  const auto read = [&](std::vector<double>& values, size_t size) {
    in.expect(size);
    values.resize(size);
    in.numbers(values);
  };
  read(s->values, s->size());
  read(s->meat, s->covariance == Covariance::classical ? 0 : s->k * matrix);
  read(s->undefined, s->unit_leverage_rows > 0 ? matrix : 0);
  in.require(is_count(s->values[Record::rank], real(s->params())));
  in.finish();
  if (in.version() == 1) estimate_alias_bounds(*s);
  return s;
}

/// In version 1 no factor is short.
void read_factors(Reader& in, Solutions& all) {
  std::vector<size_t> columns(all.count, all.p);
  if (in.version() > 1) std::ranges::generate(columns, [&] { return in.integer(all.p); });
  size_t size = 0;
  for (const size_t width : columns) in.expect(size += Factor{width}.size());
  all.make_factors([&](size_t fit) { return columns[fit]; }, "open it on a larger machine");
  in.numbers({all.factor_of(0), size});
}

}  // namespace

std::vector<std::byte> Moments::to_bytes() const {
  const State state = data().state();
  // Version 1 holds extended moments with means of two terms, and machines with an older gramfit
  // can read it.
  const size_t traits = (data().precision == Precision::plain ? plain_bit : 0) |
                        (state.data[State::long_means] != 0 ? long_means_bit : 0);
  Writer out({moments_format.magic, moments_format.name, traits != 0 ? 2U : 1U});
  for (const size_t field :
       {state.p, state.k, names().size(), target_names().size(), size_t{y_is_vector()}})
    out.integer(field);
  if (traits != 0) out.integer(traits);
  out.numbers({state.data + State::nobs, state.data + State::dropped + 1});
  out.numbers(data().rounding);
  each_pair(state, [&](size_t at) {
    out.number(state.data[at]);
    out.number(state.data[at + state.low()]);
  });
  if ((traits & long_means_bit) != 0) out.numbers({state.data + state.third(), state.width()});
  for (const std::string& name : names()) out.text(name);
  for (const std::string& name : target_names()) out.text(name);
  return out.finish();
}

Moments Moments::from_bytes(std::span<const std::byte> bytes) {
  Reader in(moments_format, bytes);
  const size_t p = in.integer(max_columns), k = in.integer(max_columns);
  const size_t named = in.integer(), named_targets = in.integer(),
               is_vector = in.integer(k == 1 ? 1 : 0);
  in.require(k > 0 && (named == 0 || named == p) && (named_targets == 0 || named_targets == k));
  in.expect(p * (p + 1) + 2 * (p + 1) * k);
  auto data = std::make_unique<Data>(p, k);
  const size_t traits = in.version() > 1 ? in.integer(plain_bit | long_means_bit) : 0;
  in.require(in.version() == 1 || traits != 0);
  if ((traits & plain_bit) != 0) data->precision = Precision::plain;
  const State state = data->state();
  double* sums = state.data;
  in.numbers({sums + State::nobs, sums + State::dropped + 1});
  in.require(sums[State::nobs] >= 0 && is_finite(sums[State::nobs] + sums[State::log_weight]) &&
             is_count(sums[State::rows], 0x1p63) && is_count(sums[State::dropped], 0x1p63));
  in.numbers(data->rounding);
  in.require(std::ranges::all_of(data->rounding, [](double t) { return t > 0 && t < 1; }));
  each_pair(state, [&](size_t at) {
    sums[at] = in.number();
    sums[at + state.low()] = in.number();
    in.require(is_finite(sums[at] + sums[at + state.low()]));
  });
  in.require(sums[State::weight] >= 0);
  if ((traits & long_means_bit) != 0) {
    const std::span thirds(sums + state.third(), state.width());
    in.numbers(thirds);
    in.require(std::ranges::all_of(thirds, [](double term) { return is_finite(term); }));
    sums[State::long_means] = 1;
  }
  for (size_t j = 0; j < named; ++j) data->names.push_back(in.text());
  for (size_t t = 0; t < named_targets; ++t) data->target_names.push_back(in.text());
  data->y_is_vector = is_vector == 1;
  in.finish();
  return Moments(std::move(data));
}

std::vector<std::byte> Estimate::to_bytes() const {
  const Solution& s = solution();
  Writer out(estimate_format);
  write_shape(out, s);
  for (const size_t field : {static_cast<size_t>(s.kind), static_cast<size_t>(s.covariance),
                             size_t{s.extended}, s.dropped, s.clusters, s.unit_leverage_rows}) {
    out.integer(field);
  }
  out.numbers(s.details);
  out.numbers(s.values);
  out.numbers(s.meat);
  out.numbers(s.undefined);
  return out.finish();
}

Fit Fit::from_bytes(std::span<const std::byte> bytes) {
  return Fit(read_solution(bytes, Kind::gaussian));
}
MapFit MapFit::from_bytes(std::span<const std::byte> bytes) {
  return MapFit(read_solution(bytes, Kind::map));
}
RobustFit RobustFit::from_bytes(std::span<const std::byte> bytes) {
  return RobustFit(read_solution(bytes, Kind::robust));
}

std::vector<std::byte> Fits::to_bytes() const {
  const Solutions& all = *solutions_;
  const bool factors = all.has_factors();
  Writer out(fits_format);
  write_shape(out, all);
  for (const size_t field : {all.count, size_t{factors}, all.keys.size(), all.dropped})
    out.integer(field);
  out.numbers({all.record_of(0), all.record_of(all.count)});
  for (size_t fit = 0; factors && fit < all.count; ++fit) out.integer(all.factor_columns(fit));
  for (size_t fit = 0; factors && fit < all.count; ++fit)
    out.numbers({all.factor_of(fit), Factor{all.factor_columns(fit)}.size()});
  for (const std::int64_t key : all.keys) out.integer(static_cast<std::uint64_t>(key));
  return out.finish();
}

Fits Fits::from_bytes(std::span<const std::byte> bytes) {
  Reader in(fits_format, bytes);
  const Shape shape = read_shape(in);
  const size_t count = in.integer(), factors = in.integer(1), keys = in.integer();
  in.require(count > 0 && (keys == 0 || keys == count));
  in.expect(count, shape.record().size());
  const auto all = std::make_shared<Solutions>(shape, count);
  all->dropped = in.integer();
  in.numbers({all->record_of(0), all->record_of(count)});
  if (factors == 1) read_factors(in, *all);
  for (size_t i = 0; i < keys; ++i) all->keys.push_back(static_cast<std::int64_t>(in.integer()));
  in.finish();
  return Fits(all);
}

}  // namespace gramfit
