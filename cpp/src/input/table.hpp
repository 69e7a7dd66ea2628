#pragma once

#include <string>
#include <vector>

#include "gramfit/options.hpp"
#include "kernels/dispatch.hpp"
#include "support/numbers.hpp"

namespace gramfit::detail {

/// Refuses a width past the limit, before anything is allocated for it.
void check_width(size_t columns);

/// The limit is for calls whose memory grows with the square of the columns.
enum class Width : std::uint8_t { limited, any };

/// For calls that take no rows of their own, or give each row's result whatever its weight.
void refuse_weights(const Options& options, std::string_view call);

/// Refuses keys for other than the `fitted` number of absorbed factors.
void require_absorb(size_t fitted, size_t given);
inline Options without_absorb(Options options) {
  options.absorb = {};
  return options;
}

/// The arguments of a call, with their shapes checked, as one list of columns.
class Table {
 public:
  Table() = default;
  /// `y` may be null.
  Table(const Matrix& X, const Matrix* y, const Options& options, Width width = Width::limited) {
    assign(X, y, options, width);
  }
  Table(const Matrix& X, const Column& y, const Options& options) {
    const Matrix targets(y);
    assign(X, &targets, options);
  }

  /// Allocates nothing if it has held as many columns before.
  void assign(const Matrix& X, const Matrix* y, const Options& options,
              Width width = Width::limited);
  void reserve(size_t width);
  void require_rows() const;

  size_t rows() const { return rows_; }
  size_t p() const { return p_; }
  size_t k() const { return columns_.size() - p_; }
  /// For each column and target, the t of the aliasing rule.
  const double* rounding() const { return rounding_.data(); }
  bool has_sparse() const { return has_sparse_; }
  const Column& column(size_t j) const { return columns_[j]; }
  /// Of `count` columns; empty if none has a name.
  std::vector<std::string> names(size_t first, size_t count) const;

  /// It points into this table.
  Source source(const size_t* order = nullptr) const {
    return {columns_.data(),
            columns_.size(),
            weights_ ? &*weights_ : nullptr,
            counts_ ? &*counts_ : nullptr,
            order,
            drop_,
            long_integers_};
  }
  /// The same rows with one other target, and other counts if they are given.
  Table with_target(const Column& y, std::optional<Column> counts = std::nullopt) const;
  /// The same rows of other variables, of which the first `p` are the columns.
  Table with_columns(std::span<const Column> variables, size_t p) const;
  /// The same variables with other counts, which must outlive the table.
  Table with_counts(const Column& counts) const {
    Table table = *this;
    table.counts_ = counts;
    return table;
  }
  /// The same rows and targets.
  Table without_columns() const;
  /// Of a table with one target. The new one must have been checked, as part of another table.
  void replace_target(const Column& y);
  void drop_missing() { drop_ = true; }
  /// Moves the views by so many bytes, to another problem of a stack.
  void advance(std::ptrdiff_t x, std::ptrdiff_t y, std::ptrdiff_t weights, std::ptrdiff_t counts);

 private:
  void note_types();

  std::vector<Column> columns_;
  std::vector<double> rounding_;
  std::optional<Column> weights_, counts_;
  size_t rows_ = 0, p_ = 0;
  bool drop_ = false, long_integers_ = false, has_sparse_ = false;
};

/// Positions [first, first + rows) of a table, through `order` if that is given.
struct Rows {
  const Table& table;
  size_t first, rows;
  const size_t* order = nullptr;
  /// If the rows after these will be wanted next, the position where they end.
  size_t horizon = 0;

  Rows(const Table& whole) : table(whole), first(0), rows(whole.rows()) {}
  Rows(const Table& whole, size_t from, size_t count, const size_t* picks, size_t wanted = 0)
      : table(whole), first(from), rows(count), order(picks), horizon(wanted) {}

  Source source() const { return table.source(order); }
};

}  // namespace gramfit::detail
