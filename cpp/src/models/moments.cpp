// Moments as a value: making, copying and reading them.
#include <algorithm>

#include <numeric>

#include "models/excerpt.hpp"
#include "models/moments_data.hpp"
#include "support/memory.hpp"
#include "support/message.hpp"

namespace gramfit {

using namespace detail;

Moments::Data::Data(size_t columns, size_t targets)
    : p(columns), k(targets), y_is_vector(targets == 1) {
  check_width(p);
  require_memory(real(p + line) * (real(p) + real(k)) * 2, "the moments",
                 "take fewer targets at a time");
  if (k == 0) fail("moments need at least one target");
  memory.reserve(MomentsView::size(p, k));
  sums().clear();
  rounding.assign(p, rounding_integer);
}

Moments::Data::Data(const Data& other) : Data(other.p, other.k) {
  assign(other.sums());
  rounding = other.rounding;
  names = other.names;
  target_names = other.target_names;
  y_is_vector = other.y_is_vector;
}

void Moments::Data::assign(ConstMomentsView other) {
  sums().assign_used(other);
  precision = other.precision;
}

void Moments::Data::note_rounding(const double* of_part, ConstMomentsView part) {
  if (part.rows() == 0) return;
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
double Moments::nobs() const { return data().sums().nobs(); }
size_t Moments::rows() const { return static_cast<size_t>(data().sums().rows()); }
size_t Moments::dropped() const { return static_cast<size_t>(data().sums().dropped()); }
const std::vector<std::string>& Moments::names() const { return data().names; }
const std::vector<std::string>& Moments::target_names() const { return data().target_names; }
bool Moments::y_is_vector() const { return data().y_is_vector; }
std::span<const double> Moments::means() const { return data().sums().means(); }

double Moments::weight() const { return data().sums().weight().hi; }

std::vector<double> Moments::cross_products() const {
  const ConstMomentsView sums = data().sums();
  std::vector<double> products(sums.p * sums.width());
  for (size_t j = 0; j < sums.p; ++j) {
    for (size_t i = 0; i < sums.width(); ++i) {
      products[j * sums.width() + i] = sums.product(i, j).hi;
    }
  }
  return products;
}

Moments Moments::select(std::span<const size_t> columns) const {
  const Data& from = data();
  for (const size_t j : columns) {
    if (j >= from.p) fail("there is no column ", j, "; there are ", from.p);
  }
  std::vector<size_t> targets(from.k);
  std::iota(targets.begin(), targets.end(), size_t{0});
  auto part = std::make_unique<Data>(excerpt(from, columns, targets));
  part->target_names = from.target_names;
  part->y_is_vector = from.y_is_vector;
  for (size_t j = 0; !from.names.empty() && j < columns.size(); ++j)
    part->names.push_back(from.names[columns[j]]);
  return Moments(std::move(part));
}

}  // namespace gramfit
