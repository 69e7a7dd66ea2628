#pragma once

#include <pybind11/pybind11.h>

namespace gramfit::bindings {

void bind_columns(pybind11::module_& module);
void bind_sparse(pybind11::module_& module);
void bind_texts(pybind11::module_& module);
void bind_estimates(pybind11::module_& module);
void bind_moments(pybind11::module_& module);
void bind_noise(pybind11::module_& module);
void bind_shortcuts(pybind11::module_& module);
void bind_fits(pybind11::module_& module);
void bind_coefficients(pybind11::module_& module);
void bind_choice(pybind11::module_& module);
void bind_nesting(pybind11::module_& module);

}  // namespace gramfit::bindings
