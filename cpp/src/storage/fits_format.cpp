// Stored results of many fits. docs/formats.md lists the fields.
#include <algorithm>

#include "gramfit/fits.hpp"
#include "storage/fields.hpp"
#include "values/solutions.hpp"

namespace gramfit {

using namespace detail;

namespace {

constexpr Format fits_format{"GRAMFITS", "fits", 2};

/// In version 1 no factor is short, and none has a centre.
void read_factors(ByteReader& in, Solutions& all) {
  std::vector<size_t> columns(all.count, all.p);
  if (in.version() > 1) std::ranges::generate(columns, [&] { return in.integer(all.p); });
  const size_t centre = in.version() > 1 ? CentreView::size(all) : 0;
  size_t size = 0;
  for (const size_t width : columns) in.expect(size += stored_factor_size(width) + centre);
  all.make_factors([&](size_t fit) { return columns[fit]; }, "open it on a larger machine");
  for (size_t fit = 0; fit < all.count; ++fit) {
    read_fields(in, all.factor(fit));
    const CentreView own(all.factor(fit), all);
    std::ranges::fill(own.numbers(), not_a_number);
    if (centre > 0) in.numbers(own.numbers());
    in.require(is_nan(own.mean(0).hi) || is_count(own.dropped(), 0x1p53));
  }
}

}  // namespace

std::vector<std::byte> Fits::to_bytes() const {
  const Solutions& all = *solutions_;
  const bool factors = all.has_factors();
  ByteWriter out(fits_format);
  write_shape(out, all);
  for (const size_t field : {all.count, size_t{factors}, all.keys.size(), all.dropped})
    out.integer(field);
  out.reserve(all.count * stored_record_size(all));
  for (size_t fit = 0; fit < all.count; ++fit) write_fields(out, all.record(fit));
  for (size_t fit = 0; factors && fit < all.count; ++fit) out.integer(all.factor_columns(fit));
  for (size_t fit = 0; factors && fit < all.count; ++fit) {
    write_fields(out, all.factor(fit));
    out.numbers(ConstCentreView(all.factor(fit), all).numbers());
  }
  for (const std::int64_t key : all.keys) out.integer(static_cast<std::uint64_t>(key));
  return out.finish();
}

Fits Fits::from_bytes(std::span<const std::byte> bytes) {
  ByteReader in(fits_format, bytes);
  const Shape shape = read_shape(in);
  const size_t count = in.integer(), factors = in.integer(1), keys = in.integer();
  in.require(count > 0 && (keys == 0 || keys == count));
  in.expect(count, stored_record_size(shape));
  const auto all = std::make_shared<Solutions>(shape, count);
  all->dropped = in.integer();
  for (size_t fit = 0; fit < count; ++fit) read_fields(in, all->record(fit));
  if (factors == 1) read_factors(in, *all);
  for (size_t i = 0; i < keys; ++i) all->keys.push_back(static_cast<std::int64_t>(in.integer()));
  in.finish();
  return Fits(all);
}

}  // namespace gramfit
