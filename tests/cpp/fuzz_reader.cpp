// Mutates stored values, mends their checksums so that the mutations are reached, and uses
// whatever is accepted. Run under the sanitizers: fuzz_reader [ROUNDS]
#include <cstdio>
#include <cstring>
#include <random>

#include "check.hpp"

using namespace gramfit;
using Bytes = std::vector<std::byte>;

namespace {

void seal(Bytes& bytes) {
  std::uint32_t crc = 0xffffffffU;
  for (const std::byte byte : bytes) {
    crc ^= std::to_integer<unsigned>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ (0xedb88320U & -(crc & 1U));
  }
  for (unsigned i = 0; i < 8; ++i)
    bytes.push_back(static_cast<std::byte>(std::uint64_t{~crc} >> (8 * i)));
}

/// Version 1 is migrated as it is read, and from then on stays as it is.
template <class Value>
bool reads_back(const Value& value, const Bytes& bytes) {
  const Bytes written = value.to_bytes();
  if (bytes[8] != std::byte{1}) return written == bytes;
  return Value::from_bytes(written).to_bytes() == written;
}

void use(const Bytes& bytes, std::size_t kind, const Sample& s) {
  if (kind == 0) {
    const Moments sums = Moments::from_bytes(bytes);
    CHECK(sums.to_bytes() == bytes);
    (sums + sums).fit().cov();
    fit_map(sums, 1.0);
  } else if (kind == 1) {
    const Fit result = Fit::from_bytes(bytes);
    CHECK(reads_back(result, bytes));
    result.predict(s.X());
    result.cov();
    result.f_statistic();
  } else if (kind > 3) {
    const Fit result = Fit::from_bytes(bytes);
    CHECK(reads_back(result, bytes));
    const std::vector<std::int64_t> keys{0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3};
    const std::vector<Keys> absorb(result.factors(), keys);
    std::vector<double> out(s.n);
    result.predict(s.X(), out, {.absorb = absorb});
    if (kind == 4) result.mean_errors(s.X(), out, {.absorb = absorb});
  } else if (kind == 3) {
    const MapFit result = MapFit::from_bytes(bytes);
    CHECK(reads_back(result, bytes));
    result.cov();
  } else {
    const Fits fits = Fits::from_bytes(bytes);
    CHECK(reads_back(fits, bytes));
    fits.cov(fits.size() - 1);
  }
}

}  // namespace

int main(int count, char** arguments) {
  const long rounds = count > 1 ? std::stol(arguments[1]) : 20000;
  const Sample s(12, 2), wide(2, 64);
  std::vector<Column> named{s.X().column(0), s.X().column(1)};
  named[0].name = "speed";
  const std::vector<std::int64_t> keys{0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1};
  const std::vector<Keys> twice(2, keys);
  const std::vector<std::int32_t> codes{5, 60};
  const std::vector<Bytes> seeds{moments(columns(named), s.y).to_bytes(),
                                 with_covariance(fit(s.X(), s.y), s.X(), s.y, {}).to_bytes(),
                                 fit_groups(s.X(), s.y, keys).to_bytes(),
                                 fit_map(wide.X(), wide.y, 1.0).to_bytes(),
                                 fit_map(Sparse::dummies(codes, 64), wide.y, 1.0).to_bytes(),
                                 fit(s.X(), s.y, {.absorb = std::span(twice).first(1)}).to_bytes(),
                                 fit(s.X(), s.y, {.absorb = twice}).to_bytes()};
  const std::uint64_t words[] = {
      0, 1, 2, 3, 16384, 16385, 1ULL << 32U, 1ULL << 61U, ~0ULL, 0x7feULL << 52U, 0x7ffULL << 52U};
  std::mt19937_64 random(1);
  long accepted = 0;
  for (long round = 0; round < rounds; ++round) {
    const std::size_t kind = random() % seeds.size();
    Bytes bytes(seeds[kind].begin(), seeds[kind].end() - 8);
    for (auto edits = 1 + random() % 3; edits > 0; --edits) {
      const std::size_t at = random() % (bytes.size() - 7);
      if (random() % 2 == 0) {
        bytes[at] = static_cast<std::byte>(random());
      } else {
        std::memcpy(&bytes[at / 8 * 8], &words[random() % std::size(words)], 8);
      }
    }
    if (random() % 8 == 0) bytes.resize(random() % (bytes.size() + 40));
    seal(bytes);
    try {
      use(bytes, kind, s);
      ++accepted;
    } catch (const Error&) {
      continue;
    }
  }
  std::printf("%ld of %ld mutations were accepted\n", accepted, rounds);
  return accepted > 0 && accepted < rounds ? 0 : 1;
}
