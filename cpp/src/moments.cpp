#include <algorithm>
#include <cmath>

#include "fitter.hpp"
#include "message.hpp"
#include "moments_data.hpp"
#include "row_pass.hpp"

namespace gramfit {

using namespace detail;

namespace {

void check_name(std::string_view ours, std::string_view theirs, std::string_view kind, size_t j) {
  if (ours == theirs) return;
  fail("cannot add rows whose ", kind, " ", j, " is '", theirs, "' to moments where it is '", ours,
       "'; give every part the same columns in the same order");
}

/// A part with no rows need not have names.
void check_same_names(const std::vector<std::string>& ours, const std::vector<std::string>& theirs,
                      std::string_view kind, double our_nobs, double their_nobs) {
  if (ours.empty() == theirs.empty()) {
    for (size_t j = 0; j < ours.size(); ++j) check_name(ours[j], theirs[j], kind, j);
  } else if ((ours.empty() ? our_nobs : their_nobs) > 0) {
    fail(
        "cannot add moments whose columns have names to moments whose columns have none; give "
        "every part the same columns");
  }
}

void check_row_factor(std::string_view name, double value) {
  if (!(value >= 0 && value < infinity))
    fail("the row's ", name, " is ", value, "; it must be finite and 0 or more");
}

/// Refuses what is not finite, and what would take a column's sum of squares out of range.
[[gnu::cold]] void check_row(State state, std::span<const double> x, std::span<const double> y,
                             double weight) {
  for (size_t j = 0; j < state.width(); ++j) {
    const double value = j < state.p ? x[j] : y[j - state.p];
    const double size = std::abs(value) * std::sqrt(weight);
    const double so_far = squared_norm(state, j, false);
    const bool faint =
        value != 0 && size < 1 / kernels::value_limit && so_far < 1 / kernels::square_limit;
    if (size <= kernels::value_limit && !faint) continue;
    const std::string where = j < state.p ? message("x[", j, "]") : message("y[", j - state.p, "]");
    if (is_nan(value)) fail(where, " is NaN; the row was not added");
    if (!is_finite(value)) fail(where, " is infinity; the row was not added");
    fail(where, " is ", value, ", whose weighted square is too far from 1 for float64; rescale it");
  }
  if (weight > kernels::square_limit ||
      weight + state.data[State::weight] < 1 / kernels::square_limit) {
    fail("the row's weight is too far from 1 for float64; rescale the weights");
  }
}

void solve_into(const Moments::Data& data, bool intercept, Workers& workers, Buffer& space,
                Solution& out) {
  const Shape shape{data.p, data.k, intercept};
  require_params(shape);
  require_present(data.state());
  out.resize(shape);
  solve(data.state(), {intercept, data.rounding.data()}, Precision::extended, workers, space,
        out.values.data(), &out.values[out.factor_at()]);
  out.extended = true;
  out.complete(data.state());
}

Moments moments_of(const Table& table, const Matrix& y, const Accumulator* sums) {
  auto data = std::make_unique<Moments::Data>(table.p(), table.k());
  data->names = table.names(0, table.p());
  data->target_names = table.names(table.p(), table.k());
  data->y_is_vector = y.is_vector();
  if (sums) data->assign(sums->state());
  std::copy_n(table.rounding(), table.p(), data->rounding.begin());
  return Moments(std::move(data));
}

}  // namespace

Moments::Data::Data(size_t columns, size_t targets)
    : p(columns), k(targets), y_is_vector(targets == 1) {
  check_width(p, k);
  if (k == 0) fail("moments need at least one target");
  std::fill_n(memory.reserve(state().size()), state().size(), 0.0);
  rounding.assign(p, kernels::rounding_f64);
}

Moments::Data::Data(const Data& other) : Data(other.p, other.k) {
  assign(other.state());
  rounding = other.rounding;
  names = other.names;
  target_names = other.target_names;
  y_is_vector = other.y_is_vector;
}

void Moments::Data::assign(State other) const {
  for (const size_t plane : {size_t{0}, other.low()}) {
    const auto copy = [&](size_t begin, size_t end) {
      std::copy(other.data + plane + begin, other.data + plane + end,
                memory.data() + plane + begin);
    };
    copy(0, other.gap());
    for (size_t j = 0; j <= p; ++j) copy(other.diagonal(j), other.cross(j) + other.width());
  }
}

Moments::Data::Intake::Intake(size_t columns, size_t targets) : accumulator(columns, targets) {
  table.reserve(columns + targets);
  accumulator.reserve();
}

Moments::Moments(size_t columns, size_t targets) : data_(std::make_unique<Data>(columns, targets)) {
  data_->intake = std::make_unique<Data::Intake>(columns, targets);
}
Moments::Moments(std::unique_ptr<Data> data) : data_(std::move(data)) {}
Moments::Moments(const Moments& other) : data_(std::make_unique<Data>(other.data())) {}
Moments::Moments(Moments&& other) noexcept = default;
Moments& Moments::operator=(const Moments& other) { return *this = Moments(other); }
Moments& Moments::operator=(Moments&& other) noexcept = default;
Moments::~Moments() = default;

const Moments::Data& Moments::data() const {
  if (!data_) fail("these moments have been moved from");
  return *data_;
}

size_t Moments::columns() const { return data().p; }
size_t Moments::targets() const { return data().k; }
double Moments::nobs() const { return data().state().data[State::nobs]; }
size_t Moments::rows() const { return static_cast<size_t>(data().state().data[State::rows]); }
size_t Moments::dropped() const { return static_cast<size_t>(data().state().data[State::dropped]); }
const std::vector<std::string>& Moments::names() const { return data().names; }
const std::vector<std::string>& Moments::target_names() const { return data().target_names; }
bool Moments::y_is_vector() const { return data().y_is_vector; }
std::span<const double> Moments::means() const {
  return {data().state().data + State::mean, columns() + targets()};
}

double Moments::weight() const { return data().state().data[State::weight]; }

std::vector<double> Moments::cross_products() const {
  const State state = data().state();
  std::vector<double> products(state.p * state.width());
  for (size_t j = 0; j < state.p; ++j) {
    for (size_t i = 0; i < state.width(); ++i) {
      products[j * state.width() + i] = state.data[state.cross(std::min(i, j)) + std::max(i, j)];
    }
  }
  return products;
}

void Moments::add(std::span<const double> x, double y, double weight, double count) {
  add(x, std::span(&y, 1), weight, count);
}

void Moments::add(std::span<const double> x, std::span<const double> y, double weight,
                  double count) {
  const State state = data().state();
  require_size("x", x.size(), state.p);
  require_size("y", y.size(), state.k);
  check_row_factor("weight", weight);
  check_row_factor("count", count);
  if (weight == 0 || count == 0) return;
  if (!cpu().merge_row(state, x.data(), y.data(), weight * count, false)) {
    check_row(state, x, y, weight * count);
    cpu().merge_row(state, x.data(), y.data(), weight * count, true);
  }
  state.data[State::nobs] += count;
  state.data[State::rows] += 1;
  if (weight != 1) state.data[State::log_weight] += count * std::log(weight);
}

void Moments::add_rows(const Matrix& X, const Matrix& y, const Options& options) {
  if (!data().intake) data_->intake = std::make_unique<Data::Intake>(columns(), targets());
  auto& [table, accumulator] = *data_->intake;
  table.assign(X, &y, options);
  check_widths({columns(), targets()}, table);
  if (table.rows() == 0) return;
  for (size_t j = 0; j < names().size(); ++j)
    check_name(names()[j], table.column(j).name, "column", j);
  Workers alone(&options.poll);
  accumulator.extended(table, alone);
  cpu().merge(data_->state(), accumulator.state());
  for (size_t j = 0; j < columns(); ++j)
    data_->rounding[j] = std::max(data_->rounding[j], table.rounding()[j]);
}

Moments& Moments::operator+=(const Moments& other) {
  if (other.columns() != columns() || other.targets() != targets()) {
    fail("cannot add moments of ", other.columns(), " columns and ", other.targets(),
         " targets to moments of ", columns(), " and ", targets(),
         "; give every part the same columns");
  }
  check_same_names(names(), other.names(), "column", nobs(), other.nobs());
  // y is often a series with a name in one part and an array in another.
  if (!target_names().empty() && !other.target_names().empty()) {
    check_same_names(target_names(), other.target_names(), "target", nobs(), other.nobs());
  }
  if (names().empty() && nobs() == 0) data_->names = other.names();
  if (target_names().empty()) data_->target_names = other.target_names();
  if (nobs() == 0) data_->y_is_vector = other.y_is_vector();
  cpu().merge(data_->state(), other.data().state());
  for (size_t j = 0; other.nobs() > 0 && j < columns(); ++j) {
    data_->rounding[j] = std::max(data_->rounding[j], other.data().rounding[j]);
  }
  return *this;
}

Moments operator+(Moments a, const Moments& b) {
  a += b;
  return a;
}

void Moments::decay(double factor) {
  if (!(factor >= 0 && factor <= 1))
    fail("the decay factor is ", factor, "; it must be from 0 to 1");
  if (factor == 0) return reset();
  cpu().decay(data().state(), factor);
}

void Moments::reset() {
  std::fill_n(data().state().data, data().state().size(), 0.0);
  std::ranges::fill(data_->rounding, kernels::rounding_f64);
}

Moments Moments::select(std::span<const size_t> columns) const {
  const State from = data().state();
  auto part = std::make_unique<Data>(columns.size(), from.k);
  const State to = part->state();
  part->target_names = target_names();
  part->y_is_vector = y_is_vector();
  for (size_t j = 0; j < to.p; ++j) {
    if (columns[j] >= from.p) fail("there is no column ", columns[j], "; there are ", from.p);
    part->rounding[j] = data_->rounding[columns[j]];
    if (!names().empty()) part->names.push_back(names()[columns[j]]);
  }
  const auto original = [&](size_t j) { return j < to.p ? columns[j] : from.p + j - to.p; };
  const auto copy = [&](size_t into, size_t at) {
    to.data[into] = from.data[at];
    to.data[into + to.low()] = from.data[at + from.low()];
  };
  for (size_t i = 0; i < State::mean; ++i) copy(i, i);
  for (size_t i = 0; i < to.width(); ++i) {
    const size_t a = original(i);
    copy(State::mean + i, State::mean + a);
    copy(to.diagonal(i), from.diagonal(a));
    for (size_t j = 0; j < std::min(i, to.p); ++j) {
      copy(to.cross(j) + i, from.cross(std::min(a, columns[j])) + std::max(a, columns[j]));
    }
  }
  return Moments(std::move(part));
}

Fit Moments::fit(const Options& options) const {
  refuse_weights(options, "a fit from moments");
  auto solution = std::make_shared<Solution>();
  Workers workers(options);
  Buffer space;
  solve_into(data(), options.intercept, workers, space, *solution);
  return Fit(std::move(solution));
}

void Moments::fit_into(Fit& result, bool intercept) const {
  std::shared_ptr<Solution> solution = result.solution_;
  if (solution.use_count() != 2 || solution->covariance != Covariance::classical ||
      solution->p != columns() || solution->k != targets()) {
    solution = std::make_shared<Solution>();
  }
  Workers alone;
  solve_into(data(), intercept, alone, solution->workspace, *solution);
  result.solution_ = std::move(solution);
}

Moments moments(const Matrix& X, const Matrix& y, const Options& options) {
  const Table table(X, &y, options);
  if (table.rows() == 0) return moments_of(table, y, nullptr);
  Accumulator accumulator(table.p(), table.k());
  Workers workers(options);
  accumulator.extended(table, workers);
  return moments_of(table, y, &accumulator);
}

std::pair<Fit, Moments> fit_with_moments(const Matrix& X, const Matrix& y, const Options& options) {
  const Table table(X, &y, options);
  Fitter fitter(fit_shape(table, options), {options.intercept, table.rounding()},
                OutOfRange::refuse);
  Workers workers(options);
  Fit result(fitter.fit(table, workers));
  return {std::move(result), moments_of(table, y, &fitter.accumulator())};
}

}  // namespace gramfit
