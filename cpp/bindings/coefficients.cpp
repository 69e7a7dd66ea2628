// Coefficients cross as an array of shape (2, targets, 1 + columns): the parameters, then their
// low parts.
#include <pybind11/stl.h>

#include <algorithm>
#include <cmath>

#include "module.hpp"
#include "views.hpp"

namespace gramfit::bindings {
namespace {

using std::size_t;

double work_of_solves(size_t columns, size_t targets) {
  constexpr double solves_per_target = 10;
  return solves_per_target * work_per_cube * std::pow(columns, 3) * static_cast<double>(targets);
}

/// Runs a job whose cost is that of several solves.
template <class Job>
auto on_columns(size_t columns, size_t targets, Options options, Job job) {
  return run(work_of_solves(columns, targets), options, [&] { return job(options); });
}

Doubles array_of(const Coefficients& coefficients) {
  const size_t width = 1 + coefficients.columns;
  Doubles array({size_t{2}, coefficients.params.size() / width, width});
  std::ranges::copy(coefficients.low,
                    std::ranges::copy(coefficients.params, array.mutable_data()).out);
  return array;
}

Coefficients coefficients_of(const Doubles& array) {
  if (array.ndim() != 3 || array.shape(0) != 2 || array.shape(2) == 0)
    throw Error("coefficients must have the shape (2, targets, 1 + columns)");
  const double *params = array.data(), *low = params + array.size() / 2;
  return {static_cast<size_t>(array.shape(2)) - 1, {params, low}, {low, params + array.size()}};
}

/// A view of the same columns without their names, which `list` holds.
Matrix unnamed(const Matrix& matrix, std::vector<Column>& list) {
  if (matrix.cols() == 0 || matrix.column(0).name.empty()) return matrix;
  for (size_t j = 0; j < matrix.cols(); ++j) list.emplace_back(matrix.column(j)).name = {};
  return matrix.is_vector() ? Matrix(list.front()) : Matrix(list, matrix.rows());
}

/// scikit-learn has its own rules for names, so its estimators' moments carry none. The fit is
/// made only if `intercept` is given.
std::pair<std::optional<Fit>, Moments> unnamed_moments(const py::tuple& given,
                                                       std::optional<bool> intercept) {
  Inputs inputs(given, intercept.value_or(true));
  std::vector<Column> columns, targets;
  const Matrix X = unnamed(inputs.X, columns), y = unnamed(inputs.y, targets);
  if (intercept) return inputs.run([&] { return fit_with_moments(X, y, inputs.options); });
  return {std::nullopt, inputs.run([&] { return moments(X, y, inputs.options); })};
}

py::object shortest_array(const py::tuple& given, const std::vector<double>& alphas,
                          Intercept intercept) {
  Inputs inputs(given, intercept);
  const size_t targets = inputs.y.cols(), width = 1 + inputs.X.cols();
  // Most low parts may be 0, and pages of zeros cost nothing until they are touched.
  Doubles array = py::module_::import("numpy").attr("zeros")(py::make_tuple(2, targets, width));
  const std::span<double> values = writable(array), params = values.first(targets * width),
                          low = values.last(params.size());
  const auto rank = inputs.run(
      [&] { return shortest_fit(inputs.X, inputs.y, alphas, params, low, inputs.options); });
  if (!rank) return py::none();
  return py::make_tuple(array, *rank);
}

}  // namespace

void bind_coefficients(py::module_& module) {
  module.def("unnamed_moments", unnamed_moments);
  module.def("centring", [](const Moments& moments) { return array_of(centring(moments)); });
  module.def("least_norm", [](const Estimate& estimate, const Moments& moments, unsigned threads) {
    return array_of(
        on_columns(estimate.columns(), estimate.targets(), {.threads = threads},
                   [&](const Options& options) { return least_norm(estimate, moments, options); }));
  });
  module.def("non_negative", [](const Moments& moments, const std::optional<py::tuple>& given,
                                const std::vector<double>& alphas, Intercept intercept,
                                unsigned threads) {
    if (!given) {
      return array_of(on_columns(
          moments.columns(), moments.targets(), {.intercept = intercept, .threads = threads},
          [&](const Options& options) { return non_negative(moments, alphas, options); }));
    }
    Inputs inputs(*given, intercept);
    const double work =
        std::max(work_of_solves(moments.columns(), moments.targets()), work_of(inputs.X, inputs.y));
    return array_of(run(work, inputs.options, [&] {
      return non_negative(moments, inputs.X, inputs.y, alphas, inputs.options);
    }));
  });
  module.def("singular_values", [](const Moments& moments, Intercept intercept, unsigned threads) {
    return on_columns(moments.columns(), 1, {.intercept = intercept, .threads = threads},
                      [&](const Options& options) { return singular_values(moments, options); });
  });
  module.def("singular_values_of_rows", [](const py::tuple& given, Intercept intercept) {
    Inputs inputs(given, intercept);
    return inputs.run([&] { return singular_values(inputs.X, inputs.options); });
  });
  module.def("shortest_fit", shortest_array);
  module.def("predict_from", [](const py::tuple& given, const Doubles& array) {
    const Coefficients coefficients = coefficients_of(array);
    Inputs inputs(given);
    Doubles out({static_cast<py::ssize_t>(inputs.X.rows()), array.shape(1)});
    inputs.run(
        [&, values = writable(out)] { predict(inputs.X, coefficients, values, inputs.options); });
    return out;
  });
}

}  // namespace gramfit::bindings
