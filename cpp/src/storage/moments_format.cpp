// Stored moments. docs/formats.md lists the fields.
#include <algorithm>

#include "models/moments_data.hpp"
#include "storage/fields.hpp"

namespace gramfit {

using namespace detail;

namespace {

constexpr Format moments_format{"GRAMFITM", "moments", 2};

/// Bits of the field that version 2 adds.
constexpr size_t plain_bit = 1, long_means_bit = 2;

template <class T, class Visit>
void each_count(BasicMomentsView<T> sums, Visit visit) {
  for (T* count : {&sums.nobs(), &sums.log_weight(), &sums.rows(), &sums.dropped()}) visit(*count);
}

template <class T, class Visit>
void each_pair(BasicMomentsView<T> sums, Visit visit) {
  visit(sums.weight());
  for (size_t i = 0; i < sums.width(); ++i) visit(sums.mean(i));
  for (size_t j = 0; j < sums.p; ++j) {
    for (size_t i = j; i < sums.width(); ++i) visit(sums.product(j, i));
  }
  for (size_t t = 0; t < sums.k; ++t) visit(sums.squares(sums.p + t));
}

void read_numbers(ByteReader& in, Moments::Data& data, bool long_means) {
  const MomentsView sums = data.sums();
  each_count(sums, [&](double& count) { count = in.number(); });
  in.require(sums.nobs() >= 0 && is_finite(sums.nobs() + sums.log_weight()) &&
             is_count(sums.rows(), 0x1p63) && is_count(sums.dropped(), 0x1p63));
  in.numbers(data.rounding);
  in.require(std::ranges::all_of(data.rounding, [](double t) { return t > 0 && t < 1; }));
  each_pair(sums, [&](Stored<double> pair) {
    pair.hi = in.number();
    pair.lo = in.number();
    in.require(is_finite(pair.hi + pair.lo));
  });
  in.require(sums.weight().hi >= 0);
  sums.long_means() = long_means ? 1 : 0;
  for (size_t j = 0; long_means && j < sums.width(); ++j) {
    sums.third_term(j) = in.number();
    in.require(is_finite(sums.third_term(j)));
  }
}

}  // namespace

std::vector<std::byte> Moments::to_bytes() const {
  const ConstMomentsView sums = data().sums();
  // Version 1 holds extended moments with means of two terms, and machines with an older gramfit
  // can read it.
  const size_t traits = (sums.precision == Precision::plain ? plain_bit : 0) |
                        (sums.long_means() != 0 ? long_means_bit : 0);
  ByteWriter out({moments_format.magic, moments_format.name, traits != 0 ? 2U : 1U});
  for (const size_t field :
       {sums.p, sums.k, names().size(), target_names().size(), size_t{y_is_vector()}})
    out.integer(field);
  if (traits != 0) out.integer(traits);
  each_count(sums, [&](double count) { out.number(count); });
  out.numbers(data().rounding);
  each_pair(sums, [&](Stored<const double> pair) {
    out.number(pair.hi);
    out.number(pair.lo);
  });
  for (size_t j = 0; sums.long_means() != 0 && j < sums.width(); ++j)
    out.number(sums.third_term(j));
  for (const std::string& name : names()) out.text(name);
  for (const std::string& name : target_names()) out.text(name);
  return out.finish();
}

Moments Moments::from_bytes(std::span<const std::byte> bytes) {
  ByteReader in(moments_format, bytes);
  const size_t p = in.integer(max_columns), k = in.integer(most_stored_columns);
  const size_t named = in.integer(), named_targets = in.integer(),
               is_vector = in.integer(k == 1 ? 1 : 0);
  in.require(k > 0 && (named == 0 || named == p) && (named_targets == 0 || named_targets == k));
  in.expect(p * (p + 1) + 2 * (p + 1) * k);
  auto data = std::make_unique<Data>(p, k);
  const size_t traits = in.version() > 1 ? in.integer(plain_bit | long_means_bit) : 0;
  in.require(in.version() == 1 || traits != 0);
  if ((traits & plain_bit) != 0) data->precision = Precision::plain;
  read_numbers(in, *data, (traits & long_means_bit) != 0);
  for (size_t j = 0; j < named; ++j) data->names.push_back(in.text());
  for (size_t t = 0; t < named_targets; ++t) data->target_names.push_back(in.text());
  data->y_is_vector = is_vector == 1;
  in.finish();
  return Moments(std::move(data));
}

}  // namespace gramfit
