#pragma once

#include <pybind11/pybind11.h>

#include <vector>

#include "arrow.hpp"
#include "gramfit/error.hpp"

namespace gramfit::bindings {

/// The schema and the chunks of an object's Arrow stream, which it owns.
class ArrowChunks {
 public:
  ArrowChunks() = default;
  ArrowChunks(const ArrowChunks&) = delete;
  ArrowChunks& operator=(const ArrowChunks&) = delete;
  ~ArrowChunks() {
    for (ArrowArray& array : arrays) {
      if (array.release) array.release(&array);
    }
    if (schema.release) schema.release(&schema);
  }

  /// Reads the schema.
  void open(pybind11::handle source) {
    // Arrow's names end at a NUL, and Polars panics rather than export a series that has one.
    const bool unfit =
        pybind11::hasattr(source, "alias") && source.attr("name").contains(pybind11::str("\0", 1));
    const pybind11::object renamed = unfit ? source.attr("alias")("") : pybind11::object();
    capsule_ = (unfit ? pybind11::handle(renamed) : source).attr("__arrow_c_stream__")();
    stream_ =
        static_cast<ArrowArrayStream*>(PyCapsule_GetPointer(capsule_.ptr(), "arrow_array_stream"));
    if (!stream_) throw pybind11::error_already_set();
    if (!stream_->release || stream_->get_schema(stream_, &schema) != 0)
      throw Error("an Arrow column has no schema");
  }

  void read_arrays() {
    do {
      if (stream_->get_next(stream_, &arrays.emplace_back()) != 0)
        throw Error("an Arrow column could not be read");
    } while (arrays.back().release);
    arrays.pop_back();
    capsule_ = {};
  }

  ArrowSchema schema{};
  std::vector<ArrowArray> arrays;

 private:
  pybind11::object capsule_;
  ArrowArrayStream* stream_ = nullptr;
};

}  // namespace gramfit::bindings
