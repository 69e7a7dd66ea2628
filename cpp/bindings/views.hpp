// Between Python's objects and the library's views and results. Nothing here copies input.
#pragma once

#include <pybind11/numpy.h>

#include <optional>
#include <span>
#include <vector>

#include "gramfit/gramfit.hpp"
#include "unlocked.hpp"

namespace gramfit::bindings {

namespace py = pybind11;

/// An argument of these types that is not contiguous and aligned is copied.
inline constexpr int as_span =
    static_cast<int>(py::array::c_style) | py::detail::npy_api::NPY_ARRAY_ALIGNED_;
using Doubles = py::array_t<double, as_span>;
using Integers = py::array_t<std::int64_t, as_span>;

/// The argument `intercept`, which unlike a plain bool does not take None for False.
struct Intercept {
  bool value = true;
  operator bool() const { return value; }
};

/// Of a numpy array or a Columns. `skip` leading axes of an array are left out.
Matrix matrix_of(py::handle object, const char* name, py::ssize_t skip = 0);
Column column_of(py::handle object, const char* name, py::ssize_t skip = 0);

/// Roughly the multiply-adds of a fit.
inline double work_of(const Matrix& X, const Matrix& y) {
  const auto width = static_cast<double>(X.cols() + y.cols());
  return (static_cast<double>(X.rows()) + width) * width * (width / 2 + 10);
}

/// Likewise of a call that only reads its rows, at some 16 of them a value.
inline double work_of_reading(const Matrix& X, const Matrix& y) {
  return 16 * static_cast<double>(X.rows() * (X.cols() + y.cols()));
}

/// Some 20 microseconds. Releasing the GIL for less would cost more than it gives.
inline constexpr double least_long_work = 8e5;

/// What other calls cost, in fits. They decide only whether the GIL is released.
namespace passes {
/// A pass that takes each row into the fit's basis.
inline constexpr double whitening = 3;
/// A solve for each row.
inline constexpr double windows = 30;
/// Steps until a robust fit settles, or the draws of a check of the noise.
inline constexpr double iterations = 100;
}  // namespace passes

/// The work of a solve in double-double, for each cube of the columns, and how many solves the
/// search for the evidence's peak is worth.
inline constexpr double work_per_cube = 3, solves_of_search = 70;

/// Runs a job, without the GIL if it is long.
template <class Job>
auto run(double work, Options& options, Job job) {
  if (work < least_long_work) return job();
  Unlocked unlocked;
  options.poll = [&unlocked] { unlocked.check_signals(); };
  return job();
}

/// The Python layer's named tuple `Inputs`: X, y, weights, counts, drop, threads and absorb.
struct Inputs {
  explicit Inputs(const py::tuple& given, bool intercept = true, py::ssize_t skip = 0);
  Inputs(const Inputs&) = delete;
  Inputs& operator=(const Inputs&) = delete;
  ~Inputs() = default;

  /// The only column of y.
  Column target() const;

  /// `passes` says roughly how many fits the job costs.
  template <class Job>
  auto run(Job job, double passes = 1) {
    return bindings::run(passes * work_of(X, y) * (absorb.empty() ? 1 : passes::iterations),
                         options, job);
  }

  Matrix X, y;
  Options options;
  std::vector<Keys> absorb;
};

/// Of a tuple of int64 arrays that can be read as they lie.
std::vector<Keys> keys_of(py::handle arrays);

template <class T, int Flags>
std::span<const T> span_of(const py::array_t<T, Flags>& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

/// Whether it is a numpy array and no subclass, which could have a mask.
inline bool is_plain(py::handle object) {
  return Py_IS_TYPE(object.ptr(), py::detail::npy_api::get().PyArray_Type_);
}

/// The values of a plain vector of doubles that can be read as it lies.
inline std::optional<std::span<const double>> plain_doubles(py::handle object) {
  if (!is_plain(object) || !Doubles::check_(object)) return std::nullopt;
  const auto array = py::reinterpret_borrow<Doubles>(object);
  if (array.ndim() != 1 || (array.flags() & py::detail::npy_api::NPY_ARRAY_ALIGNED_) == 0)
    return std::nullopt;
  return span_of(array);
}

/// Uninitialised. pybind11's own constructor allocates its shape and strides, in a third of the
/// time of a small prediction.
inline Doubles vector_of(std::size_t size) {
  const auto& numpy = py::detail::npy_api::get();
  auto length = static_cast<Py_intptr_t>(size);
  PyObject* array =
      numpy.PyArray_NewFromDescr_(numpy.PyArray_Type_, py::dtype::of<double>().release().ptr(), 1,
                                  &length, nullptr, nullptr, 0, nullptr);
  if (!array) throw py::error_already_set();
  return py::reinterpret_steal<Doubles>(array);
}

inline std::span<double> writable(Doubles& array) {
  return {array.mutable_data(), static_cast<std::size_t>(array.size())};
}

inline py::array read_only(py::array array) {
  py::detail::array_proxy(array.ptr())->flags &= ~py::detail::npy_api::NPY_ARRAY_WRITEABLE_;
  return array;
}
/// A read-only array over memory that `owner` keeps alive.
py::array frozen(const double* data, py::array::ShapeContainer shape,
                 py::array::StridesContainer strides, py::handle owner);

/// A read-only array that takes over a vector.
template <class T>
py::array frozen(std::vector<T> values) {
  auto kept = std::make_unique<std::vector<T>>(std::move(values));
  const py::capsule owner(kept.get(),
                          [](void* vector) { delete static_cast<std::vector<T>*>(vector); });
  const std::vector<T>* vector = kept.release();
  return read_only(py::array_t<T>(static_cast<py::ssize_t>(vector->size()), vector->data(), owner));
}

/// Whether there is nothing to warn of.
inline bool is_sound(const Fit& fit) {
  return fit.factors() == 0 && fit.rank() == fit.params().size() && fit.condition() <= 1e9 &&
         !fit.mended() && fit.unit_leverage_rows() == 0 && fit.undefined_errors() == 0;
}

inline py::bytes bytes_of(const std::vector<std::byte>& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Adds `to_bytes` and `from_bytes`.
template <class T, class... Bases>
py::class_<T, Bases...> stored(py::class_<T, Bases...> type) {
  type.def("to_bytes", [](const T& value) { return bytes_of(value.to_bytes()); });
  type.def_static("from_bytes", [](const py::bytes& bytes) {
    return T::from_bytes(std::as_bytes(std::span<const char>(std::string_view(bytes))));
  });
  return type;
}

}  // namespace gramfit::bindings

template <>
struct pybind11::detail::type_caster<gramfit::bindings::Intercept> {
  PYBIND11_TYPE_CASTER(gramfit::bindings::Intercept, const_name("bool"));

  bool load(handle given, bool /*convert*/) {
    if (!PyIndex_Check(given.ptr()) && !make_caster<bool>().load(given, false)) {
      throw type_error("intercept must be True or False, not " + std::string(repr(given)));
    }
    value.value = given.cast<bool>();
    return true;
  }
};
