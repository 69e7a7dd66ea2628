// Moments as a value: making, copying and reading them.
#include <algorithm>

#include "models/moments_data.hpp"
#include "support/message.hpp"

namespace gramfit {

using namespace detail;

Moments::Data::Data(size_t columns, size_t targets)
    : p(columns), k(targets), y_is_vector(targets == 1) {
  check_width(p, k);
  if (k == 0) fail("moments need at least one target");
  std::fill_n(memory.reserve(state().size()), state().size(), 0.0);
  rounding.assign(p, rounding_integer);
}

Moments::Data::Data(const Data& other) : Data(other.p, other.k) {
  assign(other.state());
  rounding = other.rounding;
  names = other.names;
  target_names = other.target_names;
  y_is_vector = other.y_is_vector;
  precision = other.precision;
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

void Moments::Data::note_rounding(const double* of_part, State part) {
  if (part.data[State::rows] == 0) return;
  for (size_t j = 0; j < p; ++j) rounding[j] = std::max(rounding[j], of_part[j]);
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

Moments Moments::select(std::span<const size_t> columns) const {
  const State from = data().state();
  auto part = std::make_unique<Data>(columns.size(), from.k);
  const State to = part->state();
  part->target_names = target_names();
  part->precision = data_->precision;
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
    copy(to.third() + i, from.third() + a);
    copy(to.diagonal(i), from.diagonal(a));
    for (size_t j = 0; j < std::min(i, to.p); ++j) {
      copy(to.cross(j) + i, from.cross(std::min(a, columns[j])) + std::max(a, columns[j]));
    }
  }
  return Moments(std::move(part));
}

}  // namespace gramfit
