#include <pybind11/stl.h>

#include "module.hpp"
#include "views.hpp"

namespace gramfit::bindings {

using namespace py::literals;

void bind_noise(py::module_& module) {
  module.def("fit_student_t", [](const py::tuple& given, Intercept intercept,
                                 std::optional<double> df) {
    Inputs inputs(given, intercept);
    return inputs.run([&] { return fit_student_t(inputs.X, inputs.target(), df, inputs.options); },
                      passes::iterations);
  });
  module.def("fit_laplace", [](const py::tuple& given, Intercept intercept) {
    Inputs inputs(given, intercept);
    return inputs.run([&] { return fit_laplace(inputs.X, inputs.target(), inputs.options); },
                      passes::iterations);
  });
  module.def("noise_statistics", [](const Fit& fit, const py::tuple& given) {
    Inputs inputs(given);
    NoiseStatistics s = inputs.run(
        [&] { return noise_statistics(fit, inputs.X, inputs.target(), inputs.options); }, 1000);
    return py::dict(
        "skewness"_a = s.skewness, "kurtosis"_a = s.kurtosis, "jarque_bera"_a = s.jarque_bera,
        "normality_p_value"_a = s.normality_p_value, "breusch_pagan"_a = s.breusch_pagan,
        "variance_p_value"_a = s.variance_p_value, "variance_spread"_a = s.variance_spread,
        "autocorrelation"_a = s.autocorrelation, "durbin_watson"_a = s.durbin_watson,
        "serial_p_value"_a = s.serial_p_value,
        "expected_autocorrelation"_a = s.expected_autocorrelation, "binary"_a = s.binary,
        "ordered"_a = s.ordered, "response_skewness"_a = s.response_skewness,
        "log_response_aic"_a = s.log_response_aic,
        "log_response_p_value"_a = s.log_response_p_value, "nobs"_a = s.nobs, "sigma"_a = s.sigma,
        "aic"_a = s.aic, "fitted"_a = frozen(std::move(s.fitted)),
        "residuals"_a = frozen(std::move(s.residuals)), "counts"_a = frozen(std::move(s.counts)));
  });
}

}  // namespace gramfit::bindings
