// Small calls on plain arrays take about a microsecond, and pybind11's dispatch and Python's checks
// would double that. These entry points skip both. They return None for anything out of the
// ordinary, errors included, and the caller then goes the full way.
#include <array>

#include "module.hpp"
#include "views.hpp"

namespace gramfit::bindings {
namespace {

using Arguments = std::span<PyObject* const>;

/// Calls `job(X, y, options, rest)` for the arguments (X, y, intercept, *rest).
template <std::size_t Count,
          py::object (*job)(const Matrix&, const Column&, const Options&, Arguments)>
PyObject* shortcut(PyObject* /*module*/, PyObject* const* given, Py_ssize_t count) noexcept {
  try {
    if (count != Count || !is_plain(given[0]) || !is_plain(given[1]) || !PyBool_Check(given[2]))
      Py_RETURN_NONE;
    const Matrix X = matrix_of(given[0], "X"), y = matrix_of(given[1], "y");
    if (!y.is_vector() || work_of(X, y) >= least_long_work) Py_RETURN_NONE;
    return job(X, y.column(0), {.intercept = given[2] == Py_True},
               Arguments(given, Count).subspan(3))
        .release()
        .ptr();
  } catch (...) {
    Py_RETURN_NONE;
  }
}

py::object small_fit(const Matrix& X, const Column& y, const Options& options, Arguments /*rest*/) {
  Fit result = fit(X, y, options);
  if (!is_sound(result)) return py::none();
  return py::cast(std::move(result));
}

py::object small_log_likelihood(const Matrix& X, const Column& y, const Options& options,
                                Arguments rest) {
  const auto values = plain_doubles(rest[0]);
  if (!values || !PyFloat_Check(rest[1])) return py::none();
  return py::float_(log_likelihood(X, y, *values, PyFloat_AS_DOUBLE(rest[1]), options));
}

template <class Function>
PyMethodDef method(const char* name, Function* function) {
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function)),
          METH_FASTCALL, nullptr};
}

}  // namespace

void bind_shortcuts(py::module_& module) {
  static std::array methods{method("small_fit", shortcut<3, small_fit>),
                            method("small_log_likelihood", shortcut<5, small_log_likelihood>),
                            PyMethodDef{}};
  if (PyModule_AddFunctions(module.ptr(), methods.data()) != 0) throw py::error_already_set();
}

}  // namespace gramfit::bindings
