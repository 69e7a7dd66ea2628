// The container of every stored value: a magic number, a version, fields in little-endian order,
// and a checksum. docs/formats.md describes it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gramfit::detail {

struct Format {
  std::string_view magic;  ///< Eight bytes.
  std::string_view name;   ///< For messages.
  std::uint64_t version;   ///< The newest.
};

class ByteWriter {
 public:
  explicit ByteWriter(const Format& format);

  /// Makes room for so many more numbers, and the checksum.
  void reserve(std::size_t numbers) {
    bytes_.reserve(bytes_.size() + (numbers + 1) * sizeof(double));
  }
  void integer(std::uint64_t value);
  void number(double value);
  void numbers(std::span<const double> values);
  void text(std::string_view value);
  std::vector<std::byte> finish();

 private:
  std::vector<std::byte> bytes_;
};

/// Throws Error on anything amiss, and never reads outside its bytes.
class ByteReader {
 public:
  ByteReader(const Format& format, std::span<const std::byte> bytes);

  std::uint64_t version() const { return version_; }
  /// Refuses a value above `most`.
  std::uint64_t integer(std::uint64_t most = UINT64_MAX);
  double number();
  void numbers(std::span<double> values);
  std::vector<double> vector(std::size_t size);
  std::string text();

  /// Call before allocating: refuses if fewer than `count` times `each` numbers are left.
  void expect(std::size_t count, std::size_t each = 1) const;
  void require(bool condition) const;
  void finish() const { require(rest_.empty()); }

 private:
  std::string_view name_;
  std::span<const std::byte> rest_;
  std::uint64_t version_ = 0;
};

}  // namespace gramfit::detail
