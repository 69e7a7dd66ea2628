#pragma once

#include <pybind11/pybind11.h>

#include <memory>
#include <string>
#include <vector>

#include "gramfit/sparse.hpp"

namespace gramfit::bindings {

/// Sparse columns, and the Python objects that they were made of and borrow from.
struct HeldSparse {
  Sparse sparse;
  pybind11::tuple arguments;
};

/// The columns of a data frame, read where they lie. Each part is a numpy array, a tuple of a
/// vector and its validity bitmap, or has an Arrow stream of numbers or of a table of them. It may
/// also be a Sparse, or a tuple of one and the number of one of its columns. It is kept alive.
/// Anything else is a TypeError.
class Columns {
 public:
  Columns(pybind11::list parts, const pybind11::sequence& column_names, std::size_t rows,
          int dimensions);
  Columns(const Columns&) = delete;
  Columns& operator=(const Columns&) = delete;
  ~Columns();

  Matrix matrix() const { return ndim == 1 ? Matrix(columns_.at(0)) : Matrix(columns_, rows_); }

  const pybind11::tuple names;
  const int ndim;

  const pybind11::list& parts() const { return parts_; }

 private:
  struct Stream;

  pybind11::list parts_;
  std::size_t rows_;
  std::vector<std::unique_ptr<Stream>> streams_;
  std::vector<Column> columns_;
};

}  // namespace gramfit::bindings
