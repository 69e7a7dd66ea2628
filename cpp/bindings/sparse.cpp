#include <pybind11/stl.h>

#include "columns.hpp"
#include "module.hpp"
#include "views.hpp"

namespace gramfit::bindings {
namespace {

using Codes = py::array_t<std::int32_t, as_span>;

HeldSparse held_sparse(std::size_t cols, const py::array& starts, const Codes& indices,
                       const py::array& values, const std::optional<Codes>& codes,
                       const std::optional<Doubles>& factors) {
  Sparse table = Sparse::by_rows(cols, column_of(starts, "indptr"), span_of(indices),
                                 column_of(values, "data"));
  if (codes) {
    table = Sparse::coded(span_of(*codes), table,
                          factors ? span_of(*factors) : std::span<const double>());
  }
  return {table, py::make_tuple(cols, starts, indices, values, codes, factors)};
}

}  // namespace

void bind_sparse(py::module_& module) {
  py::class_<HeldSparse>(module, "Sparse")
      .def(py::init(&held_sparse))
      .def("__reduce__", [](py::handle self) {
        return py::make_tuple(py::type::of(self), self.cast<const HeldSparse&>().arguments);
      });
}

}  // namespace gramfit::bindings
