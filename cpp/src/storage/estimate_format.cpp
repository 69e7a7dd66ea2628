// Stored results of a single fit. docs/formats.md lists the fields.
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "gramfit/noise.hpp"
#include "gramfit/prior.hpp"
#include "inference/clusterings.hpp"
#include "input/row_copy.hpp"
#include "storage/effects_format.hpp"
#include "storage/fields.hpp"
#include "values/margins.hpp"
#include "values/solution.hpp"

namespace gramfit {

using namespace detail;

namespace {

constexpr Format estimate_format{"GRAMFITE", "results", 2};

enum class Kind : std::uint8_t {
  gaussian = 0,
  map = 1,
  robust = 2,
  map_of_rows = 3,
  absorbed = 4,
  map_of_entries = 5
};

/// The kind of model, and its four numbers.
struct StoredModel {
  Kind kind = Kind::gaussian;
  std::array<double, 4> numbers{};
};

StoredModel as_stored(const GaussianModel& model) {
  return {Kind::gaussian, {real(model.more_clusterings), model.mended ? 1.0 : 0.0, 0, 0}};
}
StoredModel as_stored(const PriorModel& prior) {
  const Kind of_rows =
      prior.rows && prior.rows->entries() ? Kind::map_of_entries : Kind::map_of_rows;
  return {prior.rows ? of_rows : Kind::map,
          {prior.alpha, prior.log_det, prior.effective_params, 0}};
}
StoredModel as_stored(const RobustModel& noise) {
  return {Kind::robust, {noise.scale, noise.df, noise.log_likelihood, noise.noise_params}};
}

StoredModel stored_model(const Solution& s) {
  StoredModel stored = std::visit([](const auto& model) { return as_stored(model); }, s.model);
  if (s.effects) stored.kind = Kind::absorbed;
  return stored;
}

/// Under a prior, the record's two stored sums of squares are the penalised and the plain rss.
void write_record(ByteWriter& out, const Solution& s) {
  const auto* prior = std::get_if<PriorModel>(&s.model);
  if (!prior) return write_fields(out, s.record());
  const OwnedRecord stored(s);
  stored.assign(s.record());
  for (size_t t = 0; t < s.k; ++t) {
    stored.rss(t) = prior->penalised[t];
    stored.explained(t) = s.record().rss(t);
  }
  write_fields(out, RecordView(stored));
}

/// After the record has been read as it was stored.
void restore_model(Solution& s, const StoredModel& stored) {
  const auto [first, second, third, fourth] = stored.numbers;
  if (stored.kind == Kind::robust) {
    s.model =
        RobustModel{.scale = first, .df = second, .log_likelihood = third, .noise_params = fourth};
  } else if (stored.kind == Kind::gaussian || stored.kind == Kind::absorbed) {
    const bool counted = is_count(first, real(most_clusterings - 1));
    s.model = GaussianModel{counted ? static_cast<size_t>(first) : 0, second == 1};
  } else {
    PriorModel prior;
    prior.alpha = first;
    prior.log_det = second;
    prior.effective_params = third;
    for (size_t t = 0; t < s.k; ++t) {
      prior.penalised.push_back(s.record().rss(t));
      s.record().rss(t) = std::exchange(s.record().explained(t), not_a_number);
    }
    s.model = std::move(prior);
  }
}

/// Version 1 has none. These allow for float32, and take each column's norm from its pivot.
void estimate_alias_bounds(Solution& s) {
  const FactorView factor = s.factor();
  for (size_t j = 0; j < s.p; ++j) {
    if (!factor.aliased(j)) continue;
    double size = 0;
    for (size_t i = 0; i <= j; ++i) {
      const double spread = factor.aliased(i) ? 0 : 1 / factor.pivot(i);
      size +=
          std::abs(factor.column(j)[i]) * (std::sqrt(s.weight()) * std::abs(s.mean(i).hi) + spread);
    }
    factor.alias_bound(j) = 2 * rounding_f32 * size;
  }
}

void write_rows(ByteWriter& out, const RowCopy& z, size_t p) {
  out.integer(z.rows());
  if (!z.entries()) return out.numbers({z.values()->data(), z.rows() * p});
  out.numbers(z.roots());
  out.numbers(z.levels());
  for (size_t j = 0; j < p; ++j) {
    out.integer(z.entries()->most_entries(j, 1));
    z.entries()->each_entry(j, [&](size_t row, double value) {
      out.integer(row);
      out.number(value);
    });
  }
}

std::shared_ptr<RowCopy> read_rows(ByteReader& in, size_t p, Kind kind) {
  const size_t rows = in.integer(std::min(max_columns, p - 1));
  if (kind == Kind::map_of_rows) {
    in.expect(rows * p);
    const auto values = std::make_shared<Buffer>(rows * p);
    in.numbers({values->data(), rows * p});
    return std::make_shared<RowCopy>(rows, p, values);
  }
  in.require(rows > 0);
  std::vector<double> roots = in.vector(rows), levels = in.vector(p);
  RowCopy::Entries entries;
  for (size_t j = 0; j < p; ++j) {
    for (size_t left = in.integer(rows); left > 0; --left) {
      const size_t row = in.integer(rows - 1);
      entries.add(j, row, in.number());
    }
  }
  return std::make_shared<RowCopy>(entries, std::move(roots), std::move(levels));
}

std::shared_ptr<Solution> read_solution(std::span<const std::byte> bytes, Kind kind) {
  ByteReader in(estimate_format, bytes);
  auto s = std::make_shared<Solution>();
  const Shape shape = read_shape(in, most_stored_columns, 0);
  const auto found = static_cast<Kind>(in.integer(static_cast<size_t>(Kind::map_of_entries)));
  const bool of_rows = (found == Kind::map_of_rows || found == Kind::map_of_entries) &&
                       kind == Kind::map && in.version() > 1;
  const bool absorbed = found == Kind::absorbed && kind == Kind::gaussian && in.version() > 1;
  in.require(of_rows ? shape.p > 0 : (absorbed || found == kind) && shape.p <= max_columns);
  in.require(absorbed ? !shape.intercept : shape.params() > 0);
  s->covariance = static_cast<Covariance>(in.integer(static_cast<size_t>(Covariance::hac)));
  s->precision = in.integer(1) == 1 ? Precision::extended : Precision::plain;
  for (size_t* field : {&s->dropped, &s->clusters, &s->unit_leverage_rows}) *field = in.integer();
  StoredModel model{found};
  in.numbers(model.numbers);

  in.expect(stored_record_size(shape) + stored_factor_size(of_rows ? 0 : shape.p));
  s->resize(shape, !of_rows);
  read_fields(in, s->record());
  read_fields(in, s->factor());
  const std::vector<double> means = in.vector(s->p + s->k);
  for (size_t j = 0; j < means.size(); ++j) s->set_mean(j, {means[j], in.number()});
  for (size_t t = 0; t < s->k; ++t) s->variance(t) = in.number();
  const size_t matrix = s->params() * s->params();
  s->meat = in.vector(s->covariance == Covariance::classical ? 0 : s->k * matrix);
  s->undefined = in.vector(s->unit_leverage_rows > 0 ? matrix : 0);
  in.require(is_count(s->record().rank(), real(s->params())));
  restore_model(*s, model);
  if (of_rows) {
    auto& prior = std::get<PriorModel>(s->model);
    in.require(s->meat.empty() && s->undefined.empty() && prior.alpha > 0);
    prior.rows = read_rows(in, s->p, found);
  }
  if (absorbed) s->effects = read_effects(in, *s);
  in.finish();
  // The numbers that a kind does not use are 0.
  in.require(std::bit_cast<std::array<std::uint64_t, 4>>(model.numbers) ==
             std::bit_cast<std::array<std::uint64_t, 4>>(stored_model(*s).numbers));
  if (in.version() == 1) estimate_alias_bounds(*s);
  return s;
}

}  // namespace

std::vector<std::byte> Estimate::to_bytes() const {
  const Solution& s = solution();
  const StoredModel model = stored_model(s);
  ByteWriter out(estimate_format);
  write_shape(out, s);
  for (const size_t field : {static_cast<size_t>(model.kind), static_cast<size_t>(s.covariance),
                             size_t{s.extended()}, s.dropped, s.clusters, s.unit_leverage_rows}) {
    out.integer(field);
  }
  out.numbers(model.numbers);
  write_record(out, s);
  write_fields(out, s.factor());
  for (size_t j = 0; j < s.p + s.k; ++j) out.number(s.mean(j).hi);
  for (size_t j = 0; j < s.p + s.k; ++j) out.number(s.mean(j).lo);
  for (size_t t = 0; t < s.k; ++t) out.number(s.variance(t));
  out.numbers(s.meat);
  out.numbers(s.undefined);
  if (const auto* prior = std::get_if<PriorModel>(&s.model); prior && prior->rows)
    write_rows(out, *prior->rows, s.p);
  if (s.effects) write_effects(out, s, *s.effects);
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

}  // namespace gramfit
