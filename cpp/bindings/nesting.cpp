#include <pybind11/stl.h>

#include <cmath>

#include "module.hpp"
#include "views.hpp"

namespace gramfit::bindings {

void bind_nesting(py::module_& module) {
  module.def("columns_not_shown_nested", [](const Fit& small, const Fit& large) {
    constexpr double solves = 30;
    Options options;
    const std::vector<Nesting> verdicts =
        run(solves * work_per_cube * std::pow(large.columns(), 3), options,
            [&] { return nesting(small, large, options); });
    std::vector<std::size_t> columns;
    for (std::size_t j = 0; j < verdicts.size(); ++j) {
      if (verdicts[j] == Nesting::not_shown) columns.push_back(j);
    }
    return columns;
  });
}

}  // namespace gramfit::bindings
