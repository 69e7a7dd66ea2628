#include "columns.hpp"

#include <pybind11/stl.h>

#include <array>

#include "arrow.hpp"
#include "module.hpp"
#include "views.hpp"

namespace gramfit::bindings {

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

  Column read(py::handle source) {
    if (!py::hasattr(source, "__arrow_c_stream__"))
      throw py::type_error("a column is not an array");
    const py::object capsule = source.attr("__arrow_c_stream__")();
    auto* stream =
        static_cast<ArrowArrayStream*>(PyCapsule_GetPointer(capsule.ptr(), "arrow_array_stream"));
    if (!stream) throw py::error_already_set();
    ArrowSchema schema{};
    if (!stream->release || stream->get_schema(stream, &schema) != 0)
      throw Error("an Arrow column has no schema");
    const std::string format = schema.dictionary ? "dictionary" : schema.format;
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
      .def_readonly("names", &Columns::names)
      .def_readonly("ndim", &Columns::ndim)
      .def("__len__", [](const Columns& columns) { return columns.matrix().rows(); });
}

}  // namespace gramfit::bindings
