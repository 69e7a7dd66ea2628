#include <pybind11/stl.h>

#include "module.hpp"
#include "views.hpp"

namespace gramfit::bindings {
namespace {

using std::size_t;
using namespace py::literals;

/// A value for each parameter, with a last axis of targets unless `single`.
template <std::span<const double> (Estimate::*get)(size_t) const>
py::array by_param(py::handle self, bool single) {
  const auto& estimate = self.cast<const Estimate&>();
  const std::span<const double> first = (estimate.*get)(0);
  if (single) return frozen(first.data(), {first.size()}, {sizeof(double)}, self);
  const size_t step =
      estimate.targets() > 1 ? static_cast<size_t>((estimate.*get)(1).data() - first.data()) : 1;
  return frozen(first.data(), {first.size(), estimate.targets()},
                {sizeof(double), step * sizeof(double)}, self);
}

/// Binds a job that writes a value for each row and target.
template <class Job>
auto by_row(Job job) {
  return [job](const Estimate& estimate, const py::tuple& given, bool single) {
    Inputs inputs(given);
    Doubles out =
        single ? vector_of(inputs.X.rows()) : Doubles({inputs.X.rows(), estimate.targets()});
    inputs.run([&, values = writable(out)] { job(estimate, inputs, values); });
    return out;
  };
}

/// Runs a job whose work grows with the cube of the columns.
template <class Job>
auto cubic(const Estimate& estimate, Job job) {
  const auto p = static_cast<double>(estimate.columns());
  Options options;
  return run(passes::whitening * work_per_cube * p * p * p, options, [&] { return job(options); });
}

void bind_estimate(py::module_& module) {
  py::class_<Estimate>(module, "Estimate")
      .def("columns", &Estimate::columns)
      .def("targets", &Estimate::targets)
      .def("has_intercept", &Estimate::has_intercept)
      .def("params", by_param<&Estimate::params>)
      .def("std_errors", by_param<&Estimate::std_errors>)
      .def("cov",
           [](const Estimate& self, size_t target) {
             return frozen(
                 cubic(self, [&](const Options& options) { return self.cov(target, options); }));
           })
      .def("aliased",
           [](const Estimate& self) {
             py::array_t<bool> flags(static_cast<py::ssize_t>(self.params().size()));
             for (size_t j = 0; j < self.params().size(); ++j)
               flags.mutable_data()[j] = self.aliased(j);
             return flags;
           })
      .def("dependence",
           [](const Estimate& self, size_t param) { return frozen(self.dependence(param)); })
      .def("rank", &Estimate::rank)
      .def("condition", &Estimate::condition)
      .def("nobs", &Estimate::nobs)
      .def("dropped", &Estimate::dropped)
      .def("predict", by_row([](auto& self, auto& inputs, auto out) {
             self.predict(inputs.X, out, inputs.options);
           }))
      .def("residuals", by_row([](auto& self, auto& inputs, auto out) {
             self.residuals(inputs.X, inputs.y, out, inputs.options);
           }))
      .def("mean_errors", by_row([](auto& self, auto& inputs, auto out) {
             self.mean_errors(inputs.X, out, inputs.options);
           }));

  stored(py::class_<Fit, Estimate>(module, "Fit"))
      .def("statistic",
           [](const Fit& self, Statistic which, size_t target) {
             if (which != Statistic::f_statistic) return self.statistic(which, target);
             return cubic(self, [&](const Options& options) {
               return self.statistic(which, target, options);
             });
           })
      .def("covariance", &Fit::covariance)
      .def("df_test", &Fit::df_test)
      .def("unit_leverage_rows", &Fit::unit_leverage_rows)
      .def("undefined_errors", &Fit::undefined_errors)
      .def("extended", &Fit::extended)
      .def("clusterings", &Fit::clusterings)
      .def("mended", &Fit::mended)
      .def("factors", &Fit::factors)
      .def("rank_is_exact", &Fit::rank_is_exact)
      .def("levels",
           [](const Fit& self, size_t factor) {
             const Keys keys = self.levels(factor);
             return Integers(static_cast<py::ssize_t>(keys.size()), keys.data());
           })
      .def("effects",
           [](const Fit& self, size_t factor, size_t target) {
             const std::span values = self.effects(factor, target);
             return Doubles(static_cast<py::ssize_t>(values.size()), values.data());
           })
      .def("is_sound", is_sound)
      .def("digits", &Fit::digits);
  stored(py::class_<MapFit, Estimate>(module, "MapFit"))
      .def("alpha", &MapFit::alpha)
      .def("sigma", &MapFit::sigma)
      .def("log_evidence", &MapFit::log_evidence)
      .def("rss", &MapFit::rss)
      .def("effective_params", &MapFit::effective_params)
      .def("log_shrinkage", &MapFit::log_shrinkage)
      .def("unit_cov", [](const MapFit& self) { return frozen(self.unit_cov()); });
  stored(py::class_<RobustFit, Estimate>(module, "RobustFit"))
      .def("scale", &RobustFit::scale)
      .def("df", &RobustFit::df)
      .def("log_likelihood", &RobustFit::log_likelihood)
      .def("aic", &RobustFit::aic)
      .def("bic", &RobustFit::bic);
}

void bind_fitting(py::module_& module) {
  module.def("fit", [](const py::tuple& given, Intercept intercept) {
    Inputs inputs(given, intercept);
    return inputs.run([&] { return fit(inputs.X, inputs.y, inputs.options); });
  });
  // `params` has a row for each target. The result has a last axis of targets.
  module.def(
      "log_likelihood", [](const py::tuple& given, Intercept intercept, const Doubles& params,
                           const Doubles& scales, bool is_log, bool pointwise) {
        Inputs inputs(given, intercept);
        std::vector<Sigma> sigmas;
        for (const double scale : span_of(scales))
          sigmas.push_back(is_log ? log_sigma(scale) : scale);
        Doubles totals(scales.size()), terms({pointwise ? inputs.X.rows() : 0, sigmas.size()});
        inputs.run([&, values = span_of(params), out = writable(totals), each = writable(terms)] {
          log_likelihoods(inputs.X, inputs.y, values, sigmas, out, inputs.options, each);
        });
        return pointwise ? terms : totals;
      });
  module.def("fit_map", [](const Moments* moments, const py::tuple& given, Intercept intercept,
                           std::optional<double> alpha) {
    Inputs inputs(given, intercept);
    const auto p = static_cast<double>(inputs.X.cols());
    const double solves = (alpha ? 1 : solves_of_search) * work_per_cube * p * p * p;
    return run(std::max(solves, work_of(inputs.X, inputs.y)), inputs.options, [&] {
      return moments ? fit_map(*moments, inputs.X, inputs.y, alpha, inputs.options)
                     : fit_map(inputs.X, inputs.y, alpha, inputs.options);
    });
  });
  module.def("targets", [](const py::tuple& given) { return Inputs(given).y.cols(); });
}

void bind_inference(py::module_& module) {
  module.def("fit_with_covariance", [](const py::tuple& given, Intercept intercept, Covariance kind,
                                       const py::tuple& clusterings, size_t lags) {
    Inputs inputs(given, intercept);
    const std::vector<Keys> clusters = keys_of(clusterings);
    CovarianceOptions options{.kind = kind, .lags = lags};
    if (!clusters.empty()) options.clusters = clusters.front();
    if (!clusters.empty()) options.more_clusters = std::span(clusters).subspan(1);
    return inputs.run(
        [&] { return fit_with_covariance(inputs.X, inputs.y, options, inputs.options); },
        1 + passes::whitening);
  });
  module.def("test", [](const Fit& fit, const Doubles& R, const Doubles& r, size_t target) {
    const FTest f = cubic(fit, [&, left = span_of(R), right = span_of(r)](const Options& options) {
      return test(fit, left, right, target, options);
    });
    return py::make_tuple(f.statistic, f.df_num, f.df_den);
  });
  module.def("test_term", [](const Fit& fit, const std::vector<size_t>& columns,
                             const std::vector<size_t>& containing, size_t target) {
    const FTest f = cubic(fit, [&](const Options& options) {
      return test_term(fit, columns, containing, target, options);
    });
    return py::make_tuple(f.statistic, f.df_num);
  });
  module.def("variance_inflation", [](const Fit& fit) {
    return frozen(
        cubic(fit, [&](const Options& options) { return variance_inflation(fit, options); }));
  });
  module.def("compare", [](const Fit& small, const Fit& large, size_t target) {
    const Comparison c = compare(small, large, target);
    return py::make_tuple(c.likelihood_ratio, c.f.statistic, c.f.df_num, c.f.df_den, c.delta_aic,
                          c.delta_bic);
  });
  module.def("influence", [](const Fit& fit, const py::tuple& given, size_t target) {
    Inputs inputs(given);
    Influence r =
        inputs.run([&] { return influence(fit, inputs.X, inputs.y, inputs.options, target); },
                   passes::whitening);
    return py::dict("leverage"_a = frozen(std::move(r.leverage)),
                    "standardized"_a = frozen(std::move(r.standardized)),
                    "studentized"_a = frozen(std::move(r.studentized)),
                    "cooks_distance"_a = frozen(std::move(r.cooks_distance)),
                    "loo_residuals"_a = frozen(std::move(r.loo_residuals)),
                    "loo_error"_a = r.loo_error, "unit_leverage_rows"_a = r.unit_leverage_rows);
  });
}

}  // namespace

void bind_estimates(py::module_& module) {
  bind_estimate(module);
  bind_fitting(module);
  bind_inference(module);
}

}  // namespace gramfit::bindings
