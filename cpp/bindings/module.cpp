#include "module.hpp"

#include <pybind11/native_enum.h>
#include <pybind11/stl.h>

#include "views.hpp"

using namespace gramfit;
using namespace gramfit::bindings;

// For threadpoolctl, which finds them in the loaded library.
extern "C" {
PYBIND11_EXPORT int gramfit_get_threads() { return static_cast<int>(default_threads()); }
PYBIND11_EXPORT void gramfit_set_threads(int threads) {
  set_default_threads(threads > 0 ? static_cast<unsigned>(threads) : 0);
}
}

// No call changes an object that Python can see, and the core's own shared state is atomic or
// locked, so the module needs no GIL.
PYBIND11_MODULE(_gramfit, module, py::mod_gil_not_used()) {
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const Error& error) {
      py::set_error(PyExc_ValueError, error.what());
    }
  });
  py::register_local_exception<ConvergenceError>(module, "ConvergenceError", PyExc_RuntimeError);

  py::native_enum<Statistic>(module, "Statistic", "enum.Enum")
      .value("nobs", Statistic::nobs)
      .value("rank", Statistic::rank)
      .value("df_resid", Statistic::df_resid)
      .value("df_model", Statistic::df_model)
      .value("condition", Statistic::condition)
      .value("rss", Statistic::rss)
      .value("sigma", Statistic::sigma)
      .value("residual_std", Statistic::residual_std)
      .value("log_likelihood", Statistic::log_likelihood)
      .value("r2", Statistic::r2)
      .value("adj_r2", Statistic::adj_r2)
      .value("aic", Statistic::aic)
      .value("bic", Statistic::bic)
      .value("f_statistic", Statistic::f_statistic)
      .value("within_r2", Statistic::within_r2)
      .finalize();
  py::native_enum<Covariance>(module, "Covariance", "enum.Enum")
      .value("classical", Covariance::classical)
      .value("HC0", Covariance::hc0)
      .value("HC1", Covariance::hc1)
      .value("HC2", Covariance::hc2)
      .value("HC3", Covariance::hc3)
      .value("cluster", Covariance::cluster)
      .value("HAC", Covariance::hac)
      .finalize();

  module.attr("max_columns") = max_columns;
  module.def("build_info", [] {
    const BuildInfo info = build_info();
    return py::dict(py::arg("version") = info.version, py::arg("isa") = info.isa,
                    py::arg("available_isas") = info.available_isas,
                    py::arg("threads") = info.threads);
  });

  bind_sparse(module);
  bind_columns(module);
  bind_texts(module);
  bind_estimates(module);
  bind_moments(module);
  bind_noise(module);
  bind_fits(module);
  bind_shortcuts(module);
  bind_coefficients(module);
  bind_nesting(module);
  bind_choice(module);
}
