#include "support/bytes.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "support/message.hpp"

namespace gramfit::detail {
namespace {

using std::size_t;

static_assert(std::endian::native == std::endian::little, "the stored format is little-endian");

constexpr size_t word = 8;

/// CRC-32 as in zlib, eight bytes at a step.
std::uint64_t checksum(std::span<const std::byte> bytes) {
  static constexpr auto tables = [] {
    std::array<std::array<std::uint32_t, 256>, word> result{};
    for (std::uint32_t byte = 0; byte < 256; ++byte) {
      std::uint32_t crc = byte;
      for (auto& table : result) {
        for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) != 0 ? 0xedb88320U : 0);
        table[byte] = crc;
      }
    }
    return result;
  }();
  std::uint32_t crc = 0xffffffffU;
  for (; bytes.size() >= word; bytes = bytes.subspan(word)) {
    std::uint64_t next = 0;
    std::memcpy(&next, bytes.data(), word);
    next ^= crc;
    crc = 0;
    for (size_t i = 0; i < word; ++i) crc ^= tables[word - 1 - i][(next >> (8 * i)) & 0xffU];
  }
  for (const std::byte byte : bytes)
    crc = (crc >> 8U) ^ tables[0][(crc ^ std::to_integer<unsigned>(byte)) & 0xffU];
  return ~crc;
}

void append(std::vector<std::byte>& bytes, std::span<const std::byte> more) {
  const size_t size = bytes.size();
  bytes.resize(size + more.size());
  std::ranges::copy(more, bytes.data() + size);
}

}  // namespace

ByteWriter::ByteWriter(const Format& format) {
  append(bytes_, std::as_bytes(std::span(format.magic)));
  integer(format.version);
}

void ByteWriter::integer(std::uint64_t value) {
  append(bytes_, std::as_bytes(std::span(&value, 1)));
}
void ByteWriter::number(double value) { numbers({&value, 1}); }
void ByteWriter::numbers(std::span<const double> values) { append(bytes_, std::as_bytes(values)); }

void ByteWriter::text(std::string_view value) {
  integer(value.size());
  append(bytes_, std::as_bytes(std::span(value)));
}

std::vector<std::byte> ByteWriter::finish() {
  integer(checksum(bytes_));
  return std::move(bytes_);
}

ByteReader::ByteReader(const Format& format, std::span<const std::byte> bytes)
    : name_(format.name), rest_(bytes) {
  if (bytes.size() < 3 * word)
    fail("the stored ", name_, " are cut short: there are only ", bytes.size(), " bytes");
  if (std::memcmp(bytes.data(), format.magic.data(), word) != 0) {
    fail("these bytes are not stored ", name_, ": they do not start with ", format.magic);
  }
  rest_ = bytes.subspan(word);
  version_ = integer();
  if (version_ > format.version) {
    fail("the stored ", name_, " have format version ", version_, ", newer than the ",
         format.version, " that this gramfit reads; upgrade gramfit");
  }
  require(version_ > 0);
  rest_ = bytes.last(word);
  if (integer() != checksum(bytes.first(bytes.size() - word))) {
    fail("the stored ", name_, " fail their checksum: they were cut short or altered");
  }
  rest_ = bytes.subspan(2 * word, bytes.size() - 3 * word);
}

std::uint64_t ByteReader::integer(std::uint64_t most) {
  expect(1);
  std::uint64_t value = 0;
  std::memcpy(&value, rest_.data(), word);
  rest_ = rest_.subspan(word);
  require(value <= most);
  return value;
}

double ByteReader::number() { return std::bit_cast<double>(integer()); }

void ByteReader::numbers(std::span<double> values) {
  expect(values.size());
  std::ranges::copy(rest_.first(values.size_bytes()), std::as_writable_bytes(values).begin());
  rest_ = rest_.subspan(values.size_bytes());
}

std::vector<double> ByteReader::vector(std::size_t size) {
  expect(size);
  std::vector<double> values(size);
  numbers(values);
  return values;
}

std::string ByteReader::text() {
  const size_t size = integer();
  require(size <= rest_.size());
  std::string value(reinterpret_cast<const char*>(rest_.data()), size);
  rest_ = rest_.subspan(size);
  return value;
}

void ByteReader::expect(size_t count, size_t each) const {
  require(each == 0 || count <= rest_.size() / word / each);
}

void ByteReader::require(bool condition) const {
  if (!condition) fail("the stored ", name_, " are corrupt: their contents are not consistent");
}

}  // namespace gramfit::detail
