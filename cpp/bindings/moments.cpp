#include <pybind11/stl.h>

#include <cmath>

#include "module.hpp"
#include "views.hpp"

namespace gramfit::bindings {
namespace {

using std::size_t;

/// Runs a job that solves the moments so many times.
template <class Job>
auto solving(const Moments& moments, Intercept intercept, unsigned threads, double solves,
             Job job) {
  Options options{.intercept = intercept, .threads = threads};
  return run(solves * work_per_cube * std::pow(moments.columns(), 3), options,
             [&] { return job(options); });
}

/// The likelihood (order 0) or its derivatives, for each row of `params` and value of `sigmas`.
Doubles evaluate(const Moments& moments, int order, const Doubles& params, const Doubles& sigmas,
                 bool is_log, Intercept intercept, size_t target) {
  const auto points = static_cast<size_t>(params.shape(0)),
             width = static_cast<size_t>(params.shape(1));
  if (sigmas.size() != params.shape(0))
    throw Error("there must be one sigma for each row of params");
  const size_t each = order == 0 ? 1 : order == 1 ? width + 1 : (width + 1) * (width + 1);
  Doubles result({points, each});
  Options options;
  const auto job = [&, all = span_of(params), scales = span_of(sigmas), values = writable(result)] {
    for (size_t i = 0; i < points; ++i) {
      const std::span point = all.subspan(i * width, width);
      const std::span out = values.subspan(i * each, each);
      const Sigma sigma = is_log ? log_sigma(scales[i]) : scales[i];
      if (order == 0) out[0] = moments.log_likelihood(point, sigma, {intercept, target});
      if (order == 1) moments.gradient(point, sigma, out, {intercept, target});
      if (order == 2) moments.hessian(point, sigma, out, {intercept, target});
      if (options.poll && (i % 64 == 0 || width > 100)) options.poll();
    }
  };
  // A product in double-double, and what a point costs beside its products.
  constexpr size_t work_per_product = 10, products_per_point = 200;
  run(static_cast<double>(points * (width * width + products_per_point) * work_per_product),
      options, job);
  return result;
}

/// The quick way for the call that samplers make. None if the arguments need more than a look.
py::object likelihood_at(const Moments& moments, py::handle params, py::handle sigma, bool is_log,
                         Intercept intercept) {
  const auto point = plain_doubles(params);
  if (!point || !PyFloat_Check(sigma.ptr()) || moments.targets() != 1) return py::none();
  const double scale = PyFloat_AS_DOUBLE(sigma.ptr());
  return py::float_(moments.log_likelihood(*point, is_log ? log_sigma(scale) : scale, {intercept}));
}

}  // namespace

void bind_moments(py::module_& module) {
  stored(py::class_<Moments>(module, "Moments"))
      .def("columns", &Moments::columns)
      .def("targets", &Moments::targets)
      .def("nobs", &Moments::nobs)
      .def("rows", &Moments::rows)
      .def("dropped", &Moments::dropped)
      .def("names", &Moments::names)
      .def("target_names", &Moments::target_names)
      .def("y_is_vector", &Moments::y_is_vector)
      .def("means",
           [](const Moments& self) {
             return frozen(std::vector(self.means().begin(), self.means().end()));
           })
      .def("plus", [](const Moments& a, const Moments& b) { return a + b; })
      .def("decayed",
           [](Moments copy, double factor) {
             copy.decay(factor);
             return copy;
           })
      .def("select", [](const Moments& self,
                        const std::vector<size_t>& columns) { return self.select(columns); })
      .def("fit",
           [](const Moments& self, Intercept intercept, unsigned threads) {
             return solving(self, intercept, threads, 1,
                            [&](const Options& options) { return self.fit(options); });
           })
      .def("fit_map",
           [](const Moments& self, std::optional<double> alpha, Intercept intercept,
              unsigned threads) {
             return solving(self, intercept, threads, alpha ? 1 : solves_of_search,
                            [&](const Options& options) { return fit_map(self, alpha, options); });
           })
      .def("evaluate", evaluate)
      .def("likelihood_at", likelihood_at);

  module.def("moments", [](const py::tuple& given) {
    Inputs inputs(given);
    return inputs.run([&] { return moments(inputs.X, inputs.y, inputs.options); });
  });
}

}  // namespace gramfit::bindings
