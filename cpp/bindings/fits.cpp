#include <pybind11/stl.h>

#include "module.hpp"
#include "views.hpp"

namespace gramfit::bindings {
namespace {

using std::size_t;

/// Axes: fit, parameter, target.
template <std::span<const double> (Fits::*get)(size_t, size_t) const>
py::array by_param(py::handle self) {
  const auto& fits = self.cast<const Fits&>();
  const std::span<const double> first = (fits.*get)(0, 0);
  const auto bytes_to = [&](size_t fit, size_t target) {
    const double* next =
        (fits.*get)(std::min(fit, fits.size() - 1), std::min(target, fits.targets() - 1)).data();
    return static_cast<size_t>(next - first.data()) * sizeof(double);
  };
  return frozen(first.data(), {fits.size(), first.size(), fits.targets()},
                {bytes_to(1, 0), sizeof(double), bytes_to(0, 1)}, self);
}

/// Axes: fit, parameter, parameter, target.
py::array covariances(const Fits& fits) {
  const size_t params = fits.params(0).size();
  const auto size = static_cast<double>(fits.size() * fits.targets() * params * params);
  Options options;
  return frozen(run(size * static_cast<double>(params + 100), options,
                    [&] { return fits.covariances(options); }))
      .reshape({fits.size(), params, params, fits.targets()});
}

Fits fit_stack(const py::tuple& given, Intercept intercept) {
  Inputs inputs(given, intercept, 1);
  const auto count = py::len(given[0]);
  const auto step = [&](size_t index, const char* name) -> std::ptrdiff_t {
    if (given[index].is_none()) return 0;
    const auto array = given[index].cast<py::array>();
    if (py::len(array) == count) return array.strides(0);
    throw Error("X has " + std::to_string(count) + " problems but " + name + " has " +
                std::to_string(py::len(array)));
  };
  const Stack stack{count, step(0, "X"), step(1, "y"), step(2, "weights"), step(3, "counts")};
  return inputs.run([&] { return fit_many(inputs.X, inputs.y, stack, inputs.options); },
                    static_cast<double>(count));
}

/// `length` is a span if there are `times`, which are contiguous int64 or float64.
Fits fit_windows(const py::tuple& given, Intercept intercept, py::handle length,
                 std::optional<size_t> min_rows, std::optional<double> half_life,
                 const std::optional<Integers>& groups, bool keep_cov, py::handle times) {
  Inputs inputs(given, intercept);
  Window window{.min_rows = min_rows,
                .half_life = half_life,
                .groups = groups ? span_of(*groups) : Keys(),
                .keep_cov = keep_cov};
  if (times.is_none()) {
    window.length = length.cast<std::optional<size_t>>();
  } else if (const auto stamps = plain_doubles(times)) {
    window.times = Times<double>{*stamps, length.cast<std::optional<double>>()};
  } else {
    window.times = Times<std::int64_t>{keys_of(py::make_tuple(times)).front(),
                                       length.cast<std::optional<std::int64_t>>()};
  }
  return inputs.run([&] { return fit_rolling(inputs.X, inputs.y, window, inputs.options); },
                    passes::windows);
}

}  // namespace

void bind_fits(py::module_& module) {
  stored(py::class_<Fits>(module, "Fits"))
      .def("size", &Fits::size)
      .def("columns", &Fits::columns)
      .def("targets", &Fits::targets)
      .def("has_intercept", &Fits::has_intercept)
      .def("dropped", &Fits::dropped)
      .def("keys",
           [](const Fits& self) {
             return Integers(static_cast<py::ssize_t>(self.keys().size()), self.keys().data());
           })
      .def("params", by_param<&Fits::params>)
      .def("std_errors", by_param<&Fits::std_errors>)
      .def("cov", covariances)
      .def("at", &Fits::at)
      .def("statistic",
           [](const Fits& self, Statistic which, size_t target) {
             Doubles out(static_cast<py::ssize_t>(self.size()));
             Options options;
             run(200 * static_cast<double>(self.size()), options,
                 [&, values = writable(out)] { self.statistic(which, values, target, options); });
             return out;
           })
      .def(
          "predict_all",
          [](const Fits& self, const py::tuple& given) {
            Inputs inputs(given);
            Doubles out({inputs.X.rows(), self.size() * self.targets()});
            inputs.run(
                [&, values = writable(out)] { self.predict_all(inputs.X, values, inputs.options); },
                static_cast<double>(self.size()));
            return out;
          })
      .def("predict", [](const Fits& self, const py::tuple& given, const Integers& fits) {
        Inputs inputs(given);
        Doubles out({inputs.X.rows(), self.targets()});
        inputs.run([&, numbers = span_of(fits), values = writable(out)] {
          self.predict(inputs.X, numbers, values, inputs.options);
        });
        return out;
      });

  module.def("fit_groups", [](const py::tuple& given, Intercept intercept, const Integers& groups) {
    Inputs inputs(given, intercept);
    return inputs.run(
        [&, keys = span_of(groups)] {
          return fit_groups(inputs.X, inputs.y, keys, inputs.options);
        },
        3);
  });
  module.def("fit_many", fit_stack);
  module.def("fit_targets", [](const py::tuple& given, Intercept intercept) {
    Inputs inputs(given, intercept);
    return inputs.run([&] { return fit_targets(inputs.X, inputs.y, inputs.options); });
  });
  module.def("fit_rolling", fit_windows);
  module.def("earlier_rows", [](size_t rows, const std::optional<Integers>& groups, size_t lag) {
    Options options;
    return frozen(run(200 * static_cast<double>(rows), options,
                      [&, keys = groups ? span_of(*groups) : Keys()] {
                        return earlier_rows(rows, keys, lag, options);
                      }));
  });
}

}  // namespace gramfit::bindings
