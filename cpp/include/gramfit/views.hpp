// Views over memory that the caller owns. They copy nothing, so the memory must outlive them.
// The library only reads through a view, and keeps none after a call returns.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <span>
#include <string_view>
#include <type_traits>

namespace gramfit {

/// How a value is stored. Every type is read exactly, 64-bit integers included. Only the library
/// makes a column that is `generated`, such as one of a `Sparse`.
enum class Type : std::uint8_t {
  f64,
  f32,
  i8,
  i16,
  i32,
  i64,
  u8,
  u16,
  u32,
  u64,
  boolean,
  generated
};

template <class T>
concept Number = std::same_as<T, double> || std::same_as<T, float> || std::integral<T>;

template <Number T>
inline constexpr Type type_of = [] {
  if (std::is_same_v<T, bool>) return Type::boolean;
  if (std::is_floating_point_v<T>) return sizeof(T) == 8 ? Type::f64 : Type::f32;
  const int doublings = (sizeof(T) > 1) + (sizeof(T) > 2) + (sizeof(T) > 4);
  return static_cast<Type>(static_cast<int>(std::is_signed_v<T> ? Type::i8 : Type::u8) + doublings);
}();

/// A dense matrix or vector with Eigen's interface, blocks and maps included.
template <class T>
concept EigenLike = requires(const T& m) {
  requires Number<std::remove_cvref_t<decltype(*m.data())>>;
  m.rows(), m.cols(), m.rowStride(), m.colStride();
};

/// A `std::vector`, `std::array`, `std::span` or the like.
template <class T>
concept NumberRange = !EigenLike<T> && std::ranges::contiguous_range<const T> &&
                      Number<std::ranges::range_value_t<T>>;

/// One piece of a column that is stored in several, as in Apache Arrow.
struct Chunk {
  const void* data = nullptr;
  std::size_t begin = 0;  ///< The row of the column that `data` holds first.
  const std::uint8_t* valid =
      nullptr;                   ///< Optional bitmap, low bit first. A clear bit reads as NaN.
  std::size_t valid_offset = 0;  ///< The bit that belongs to the chunk's first row.
};

/// A sequence of numbers. They need not be aligned.
struct Column {
  const void* data = nullptr;
  std::size_t size = 0;
  std::ptrdiff_t stride = 0;  ///< In bytes. May be zero or negative.
  Type type = Type::f64;
  bool swapped = false;  ///< Stored in the opposite byte order to this machine's.
  const Chunk* chunks =
      nullptr;  ///< Replaces `data`. In row order, none empty, the first at row 0.
  std::size_t chunk_count = 0;
  std::string_view name;  ///< Optional, for error messages.

  Column() = default;

  /// `count` values, `step` elements apart.
  template <Number T>
  Column(const T* values, std::size_t count, std::ptrdiff_t step = 1)
      : data(values), size(count), stride(step * std::ptrdiff_t{sizeof(T)}), type(type_of<T>) {}

  template <NumberRange Range>
  Column(const Range& values) : Column(std::ranges::data(values), std::ranges::size(values)) {}

  template <EigenLike Vector>
    requires(Vector::IsVectorAtCompileTime != 0)
  Column(const Vector& v) : Column(v.data(), static_cast<std::size_t>(v.size()), v.innerStride()) {}
};

/// A row for each observation. A vector converts to a matrix of one column, and an Eigen matrix
/// converts as it is. For raw memory, see the functions below.
class Matrix {
 public:
  Matrix(const Column& only) : first_(only), count_(1), vector_(true) {}

  /// `count` columns like `first`, each `step` bytes after the last.
  Matrix(const Column& first, std::size_t count, std::ptrdiff_t step)
      : first_(first), count_(count), step_(step) {}

  /// Separate columns of equal length. The list too must outlive the view.
  Matrix(std::span<const Column> list, std::size_t rows) : count_(list.size()), list_(list.data()) {
    first_.size = rows;
  }

  template <NumberRange Range>
  Matrix(const Range& values) : Matrix(Column(values)) {}

  template <EigenLike Dense>
  Matrix(const Dense& m)
      : Matrix(Column(m.data(), static_cast<std::size_t>(m.rows()), m.rowStride()),
               static_cast<std::size_t>(m.cols()),
               m.colStride() * std::ptrdiff_t{sizeof(*m.data())}) {}

  std::size_t rows() const { return first_.size; }
  std::size_t cols() const { return count_; }
  /// Whether it was made from a single vector.
  bool is_vector() const { return vector_; }

  /// Empty unless it was made from separate columns.
  std::span<const Column> list() const { return {list_, list_ ? count_ : 0}; }
  Column column(std::size_t j) const {
    if (list_) return list_[j];
    Column result = first_;
    result.data = static_cast<const char*>(first_.data) + static_cast<std::ptrdiff_t>(j) * step_;
    return result;
  }

 private:
  Column first_;
  std::size_t count_ = 0;
  std::ptrdiff_t step_ = 0;
  const Column* list_ = nullptr;
  bool vector_ = false;
};

/// Element (i, j) is `data[i * row_step + j * col_step]`.
template <Number T>
Matrix strided(const T* data, std::size_t rows, std::size_t cols, std::ptrdiff_t row_step,
               std::ptrdiff_t col_step) {
  return {Column(data, rows, row_step), cols, col_step * std::ptrdiff_t{sizeof(T)}};
}

/// Element (i, j) is `data[i * cols + j]`.
template <Number T>
Matrix row_major(const T* data, std::size_t rows, std::size_t cols) {
  return strided(data, rows, cols, static_cast<std::ptrdiff_t>(cols), 1);
}

/// Element (i, j) is `data[i + j * rows]`.
template <Number T>
Matrix col_major(const T* data, std::size_t rows, std::size_t cols) {
  return strided(data, rows, cols, 1, static_cast<std::ptrdiff_t>(rows));
}

/// A list of columns, which may differ in type.
inline Matrix columns(std::span<const Column> list) {
  return {list, list.empty() ? 0 : list.front().size};
}

}  // namespace gramfit
