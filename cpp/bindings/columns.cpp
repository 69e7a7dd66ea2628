#include "columns.hpp"

#include <pybind11/stl.h>

#include <array>
#include <cstring>

#include "arrow.hpp"
#include "module.hpp"
#include "views.hpp"

namespace gramfit::bindings {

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

}  // namespace

/// The chunks of one column, which it owns.
struct Columns::Stream {
  Stream() = default;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() {
    for (ArrowArray& array : arrays) {
      if (array.release) array.release(&array);
    }
  }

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

  Column read(py::handle source) {
    if (py::isinstance<py::tuple>(source)) return read_with_gaps(source.cast<py::tuple>());
    if (!py::hasattr(source, "__arrow_c_stream__"))
      throw py::type_error("a column is not an array");
    const py::object capsule = source.attr("__arrow_c_stream__")();
    auto* stream =
        static_cast<ArrowArrayStream*>(PyCapsule_GetPointer(capsule.ptr(), "arrow_array_stream"));
    if (!stream) throw py::error_already_set();
    ArrowSchema schema{};
    if (!stream->release || stream->get_schema(stream, &schema) != 0)
      throw Error("an Arrow column has no schema");
    const std::string format =
        schema.dictionary || is_extension(schema) ? "encoded" : schema.format;
    schema.release(&schema);
    // In the order of Type.
    constexpr std::string_view formats = "gfcsilCSIL";
    constexpr std::array<std::ptrdiff_t, formats.size()> sizes{8, 4, 1, 2, 4, 8, 1, 2, 4, 8};
    const std::size_t type = format.size() == 1 ? formats.find(format) : std::string_view::npos;
    if (type == std::string_view::npos)
      throw py::type_error("Arrow format '" + format + "' is not a number");

    Column column;
    column.type = static_cast<Type>(type);
    column.stride = sizes[type];
    while (true) {
      ArrowArray& array = arrays.emplace_back();
      if (stream->get_next(stream, &array) != 0) throw Error("an Arrow column could not be read");
      if (!array.release) break;
      if (array.length == 0) continue;
      chunks.push_back(
          {static_cast<const char*>(array.buffers[1]) + array.offset * column.stride, column.size,
           array.null_count == 0 ? nullptr : static_cast<const std::uint8_t*>(array.buffers[0]),
           static_cast<std::size_t>(array.offset)});
      column.size += static_cast<std::size_t>(array.length);
    }
    if (chunks.size() == 1 && !chunks[0].valid) {
      column.data = chunks[0].data;
    } else {
      column.chunks = chunks.data();
      column.chunk_count = chunks.size();
    }
    return column;
  }

  std::vector<ArrowArray> arrays;
  std::vector<Chunk> chunks;
};

Columns::Columns(py::list parts, std::vector<std::string> column_names, std::size_t rows,
                 int dimensions)
    : names(std::move(column_names)), ndim(dimensions), parts_(std::move(parts)), rows_(rows) {
  for (const py::handle part : parts_) {
    Column column = py::isinstance<py::array>(part)
                        ? column_of(part, "a column")
                        : streams_.emplace_back(std::make_unique<Stream>())->read(part);
    if (!names.empty()) column.name = names.at(columns_.size());
    columns_.push_back(column);
  }
}

Columns::~Columns() = default;

void bind_columns(py::module_& module) {
  py::class_<Columns>(module, "Columns")
      .def(py::init<py::list, std::vector<std::string>, std::size_t, int>())
      .def("__reduce__",
           [](py::handle self) {
             const auto& columns = self.cast<const Columns&>();
             return py::make_tuple(py::type::of(self),
                                   py::make_tuple(columns.parts(), columns.names,
                                                  columns.matrix().rows(), columns.ndim));
           })
      .def_readonly("names", &Columns::names)
      .def_readonly("ndim", &Columns::ndim)
      .def("__len__", [](const Columns& columns) { return columns.matrix().rows(); });
}

}  // namespace gramfit::bindings
