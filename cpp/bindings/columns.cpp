#include "columns.hpp"

#include <pybind11/stl.h>

#include <array>
#include <cstring>

#include "arrow_stream.hpp"
#include "module.hpp"
#include "views.hpp"

namespace gramfit::bindings {

using std::size_t;

namespace {

/// Whether the numbers stand for something else, such as periods. The metadata is a count of pairs,
/// and then each key and value as a length and its bytes.
bool is_extension(const ArrowSchema& schema) {
  const char* at = schema.metadata;
  if (!at) return false;
  const auto next_count = [&at] {
    std::int32_t count = 0;
    std::memcpy(&count, at, sizeof count);
    at += sizeof count;
    return static_cast<std::size_t>(count);
  };
  for (std::size_t pairs = next_count(); pairs > 0; --pairs) {
    const std::size_t key_size = next_count();
    if (std::string_view(at, key_size) == "ARROW:extension:name") return true;
    at += key_size;
    const std::size_t value_size = next_count();
    at += value_size;
  }
  return false;
}

Column empty_column(const ArrowSchema& schema) {
  const std::string_view format =
      schema.dictionary || is_extension(schema) ? "encoded" : schema.format;
  // In the order of Type.
  constexpr std::string_view formats = "gfcsilCSIL";
  constexpr std::array<std::ptrdiff_t, formats.size()> sizes{8, 4, 1, 2, 4, 8, 1, 2, 4, 8};
  const std::size_t type = format.size() == 1 ? formats.find(format) : std::string_view::npos;
  if (type == std::string_view::npos)
    throw py::type_error("Arrow format '" + std::string(format) + "' is not a number");
  Column column;
  column.type = static_cast<Type>(type);
  column.stride = sizes[type];
  return column;
}

std::optional<std::span<const Column>> sparse_columns(py::handle part) {
  const bool picked = py::isinstance<py::tuple>(part);
  const py::handle whole = picked ? part.cast<py::tuple>()[0] : part;
  if (!py::isinstance<HeldSparse>(whole)) return std::nullopt;
  const std::span columns = whole.cast<const HeldSparse&>().sparse.columns();
  if (!picked) return columns;
  const auto j = part.cast<py::tuple>()[1].cast<size_t>();
  if (j >= columns.size()) throw py::type_error("a sparse matrix has no such column");
  return columns.subspan(j, 1);
}

}  // namespace

/// The chunks of one column or table, which it owns.
struct Columns::Stream {
  /// From an array and the bitmap of its values that are not missing.
  Column read_with_gaps(const py::tuple& pair) {
    using Bitmap = py::array_t<std::uint8_t, py::array::c_style>;
    Column column = column_of(pair[0], "a column");
    if (!Bitmap::check_(pair[1]) || column.size == 0 || 8 * py::len(pair[1]) < column.size)
      throw py::type_error("a column's bitmap does not cover it");
    chunks.push_back({column.data, 0, pair[1].cast<Bitmap>().data(), 0});
    column.data = nullptr;
    column.chunks = chunks.data();
    column.chunk_count = 1;
    return column;
  }

  /// Appends the column of a series, or all those of a table.
  void read(py::handle source, std::vector<Column>& out) {
    if (py::isinstance<py::tuple>(source))
      return out.push_back(read_with_gaps(source.cast<py::tuple>()));
    if (!py::hasattr(source, "__arrow_c_stream__"))
      throw py::type_error("a column is not an array");
    stream.open(source);
    const ArrowSchema& schema = stream.schema;
    const bool table = std::string_view(schema.format) == "+s" && !py::hasattr(source, "type");
    const size_t first = out.size(), count = table ? static_cast<size_t>(schema.n_children) : 1;
    for (size_t j = 0; j < count; ++j)
      out.push_back(empty_column(table ? *schema.children[j] : schema));
    stream.read_arrays();
    chunks.reserve(count * stream.arrays.size());  // The columns point into it.
    for (size_t j = 0; j < count; ++j)
      add_chunks(out[first + j], table ? std::optional(j) : std::nullopt);
  }

  void add_chunks(Column& column, std::optional<size_t> child) {
    const size_t before = chunks.size();
    for (const ArrowArray& whole : stream.arrays) {
      if (whole.length == 0) continue;
      const ArrowArray& array = child ? *whole.children[*child] : whole;
      const std::int64_t offset = array.offset + (child ? whole.offset : 0);
      chunks.push_back(
          {static_cast<const char*>(array.buffers[1]) + offset * column.stride, column.size,
           array.null_count == 0 ? nullptr : static_cast<const std::uint8_t*>(array.buffers[0]),
           static_cast<size_t>(offset)});
      column.size += static_cast<size_t>(whole.length);
    }
    if (chunks.size() == before + 1 && !chunks.back().valid) {
      column.data = chunks.back().data;
    } else if (chunks.size() > before) {
      column.chunks = &chunks[before];
      column.chunk_count = chunks.size() - before;
    }
  }

  ArrowChunks stream;
  std::vector<Chunk> chunks;
};

Columns::Columns(py::list parts, const py::sequence& column_names, std::size_t rows, int dimensions)
    : names(column_names), ndim(dimensions), parts_(std::move(parts)), rows_(rows) {
  columns_.reserve(names.size());
  for (const py::handle part : parts_) {
    if (py::isinstance<py::array>(part)) {
      const Matrix matrix = matrix_of(part, "a column");
      for (size_t j = 0; j < matrix.cols(); ++j) columns_.push_back(matrix.column(j));
    } else if (const std::optional sparse = sparse_columns(part)) {
      columns_.insert(columns_.end(), sparse->begin(), sparse->end());
    } else {
      streams_.emplace_back(std::make_unique<Stream>())->read(part, columns_);
    }
  }
  if (!names.empty() && names.size() != columns_.size())
    throw py::type_error("a column has no name, or several");
  for (size_t j = 0; j < names.size(); ++j) {
    Py_ssize_t size = 0;
    const char* text =
        PyUnicode_AsUTF8AndSize(PyTuple_GET_ITEM(names.ptr(), static_cast<Py_ssize_t>(j)), &size);
    if (!text) throw py::error_already_set();
    columns_[j].name = {text, static_cast<size_t>(size)};
  }
}

Columns::~Columns() = default;

void bind_columns(py::module_& module) {
  py::class_<Columns>(module, "Columns")
      .def(py::init<py::list, const py::sequence&, std::size_t, int>())
      .def("__reduce__",
           [](py::handle self) {
             const auto& columns = self.cast<const Columns&>();
             return py::make_tuple(py::type::of(self),
                                   py::make_tuple(columns.parts(), columns.names,
                                                  columns.matrix().rows(), columns.ndim));
           })
      .def_readonly("names", &Columns::names)
      .def_readonly("ndim", &Columns::ndim)
      .def_property_readonly("shape",
                             [](const Columns& columns) {
                               return py::make_tuple(columns.matrix().rows(),
                                                     columns.matrix().cols());
                             })
      .def("__len__", [](const Columns& columns) { return columns.matrix().rows(); });
}

}  // namespace gramfit::bindings
