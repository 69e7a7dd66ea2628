// Small calls on plain arrays take about a microsecond, and pybind11's dispatch and Python's checks
// would double that. These entry points skip both. They return None for anything out of the
// ordinary, errors included, and the caller then goes the full way.
#include <array>

#include "columns.hpp"
#include "module.hpp"
#include "views.hpp"

namespace gramfit::bindings {
namespace {

using Arguments = std::span<PyObject* const>;

template <std::size_t Count, py::object (*job)(Arguments)>
PyObject* shortcut(PyObject* /*module*/, PyObject* const* given, Py_ssize_t count) noexcept {
  try {
    if (count == Count) return job(Arguments(given, Count)).release().ptr();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the full way will say what is wrong.
  }
  Py_RETURN_NONE;
}

/// Up to this, the full way would add a tenth or more, and Ctrl-C can wait until the job is done.
constexpr double most_short_work = 30 * least_long_work;

/// Runs a job, without the GIL if it is long.
template <class Job>
auto briefly(double work, Job job) {
  std::optional<Unlocked> unlocked;
  if (work >= least_long_work) unlocked.emplace();
  return job();
}

struct SmallRows {
  double work;
  Matrix X;
  Column y;
  Options options;
};

/// Of the arguments X, y, weights and intercept, if they are ordinary and the job is short. `work`
/// gives that of a matrix and a target. A result that keeps no names can take `Columns` too.
std::optional<SmallRows> small_rows(Arguments given, double (*work)(const Matrix&, const Matrix&),
                                    double most = least_long_work, bool nameless = false) {
  const bool weighted = given[2] != Py_None;
  const auto readable = [&](PyObject* value) {
    return is_plain(value) || (nameless && py::isinstance<Columns>(value));
  };
  if (!readable(given[0]) || !readable(given[1]) || (weighted && !is_plain(given[2])) ||
      !PyBool_Check(given[3])) {
    return std::nullopt;
  }
  const Matrix X = matrix_of(given[0], "X"), y = matrix_of(given[1], "y");
  if (!y.is_vector() || work(X, y) >= most) return std::nullopt;
  return SmallRows{
      work(X, y),
      X,
      y.column(0),
      {.weights = weighted ? std::optional(column_of(given[2], "weights")) : std::nullopt,
       .intercept = given[3] == Py_True}};
}

py::object small_fit(Arguments given) {
  const std::optional rows = small_rows(given, work_of);
  if (!rows) return py::none();
  Fit result = fit(rows->X, rows->y, rows->options);
  if (!is_sound(result)) return py::none();
  return py::cast(std::move(result));
}

py::object small_moments(Arguments given) {
  const std::optional rows = small_rows(given, work_of);
  if (!rows) return py::none();
  return py::cast(moments(rows->X, rows->y, rows->options));
}

/// The parameters and sigma follow the rows.
py::object small_log_likelihood(Arguments given) {
  const std::optional rows = small_rows(given, work_of_reading, most_short_work, true);
  const auto params = plain_doubles(given[4]);
  if (!rows || !params || !PyFloat_Check(given[5])) return py::none();
  const double sigma = PyFloat_AS_DOUBLE(given[5]);
  return py::float_(briefly(rows->work, [&, &own = *rows, values = *params] {
    return log_likelihood(own.X, own.y, values, sigma, own.options);
  }));
}

/// For an estimate of one target, and X.
py::object small_predict(Arguments given) {
  if (!is_plain(given[1])) return py::none();
  const Matrix X = matrix_of(given[1], "X");
  const double work = work_of_reading(X, Column());
  if (work >= most_short_work) return py::none();
  Doubles out = vector_of(X.rows());
  const auto& estimate = py::handle(given[0]).cast<const Estimate&>();
  briefly(work, [&, values = writable(out)] { estimate.predict(X, values); });
  return py::object(std::move(out));
}

template <class Function>
PyMethodDef method(const char* name, Function* function) {
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function)),
          METH_FASTCALL, nullptr};
}

}  // namespace

void bind_shortcuts(py::module_& module) {
  static std::array methods{method("small_fit", shortcut<4, small_fit>),
                            method("small_moments", shortcut<4, small_moments>),
                            method("small_predict", shortcut<2, small_predict>),
                            method("small_log_likelihood", shortcut<6, small_log_likelihood>),
                            PyMethodDef{}};
  if (PyModule_AddFunctions(module.ptr(), methods.data()) != 0) throw py::error_already_set();
}

}  // namespace gramfit::bindings
