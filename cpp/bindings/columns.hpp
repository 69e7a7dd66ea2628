#pragma once

#include <pybind11/pybind11.h>

#include <memory>
#include <string>
#include <vector>

#include "gramfit/views.hpp"

namespace gramfit::bindings {

/// The columns of a data frame, read where they lie. Each part is a 1-D numpy array, a tuple of one
/// and its validity bitmap, or has an Arrow stream of numbers, and is kept alive. Anything else is
/// a TypeError.
class Columns {
 public:
  Columns(pybind11::list parts, std::vector<std::string> column_names, std::size_t rows,
          int dimensions);
  Columns(const Columns&) = delete;
  Columns& operator=(const Columns&) = delete;
  ~Columns();

  Matrix matrix() const { return ndim == 1 ? Matrix(columns_.at(0)) : Matrix(columns_, rows_); }

  const std::vector<std::string> names;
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
