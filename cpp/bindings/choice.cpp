#include <pybind11/native_enum.h>
#include <pybind11/stl.h>

#include "module.hpp"
#include "views.hpp"

namespace gramfit::bindings {
namespace {

using std::size_t;
using namespace py::literals;

/// Of a tuple: a count, a seed, and keys or None.
Folds folds_of(const py::tuple& given) {
  return {given[0].cast<size_t>(), given[1].cast<std::uint64_t>(),
          given[2].is_none() ? Keys() : keys_of(py::make_tuple(given[2])).front()};
}

py::dict fields_of(Validation found) {
  return py::dict("mse"_a = frozen(std::move(found.mse)),
                  "std_errors"_a = frozen(std::move(found.std_errors)),
                  "fold_mse"_a = frozen(std::move(found.fold_mse)),
                  "fold_variance"_a = frozen(std::move(found.fold_variance)),
                  "keys"_a = frozen(std::move(found.keys)), "unseen"_a = found.unseen,
                  "nobs"_a = found.nobs, "weight"_a = found.weight, "dropped"_a = found.dropped);
}

/// `source` is Moments or the rows. Each term is its columns and what it needs.
py::tuple select_terms(py::handle source, Intercept intercept, unsigned threads, Criterion by,
                       bool best, const std::vector<std::array<std::vector<size_t>, 2>>& given,
                       const std::vector<size_t>& keep, const py::tuple& folds) {
  std::vector<Term> terms;
  terms.reserve(given.size());
  for (const auto& [columns, needs] : given) terms.push_back({columns, needs});
  const SelectionOptions selection{by, best, terms, keep, folds_of(folds)};
  Selection found;
  if (py::isinstance<Moments>(source)) {
    Options options{.intercept = intercept, .threads = threads};
    found = run(least_long_work, options, [&, &moments = source.cast<const Moments&>()] {
      return select_columns(moments, selection, options);
    });
  } else {
    Inputs inputs(source.cast<py::tuple>(), intercept);
    found = run(least_long_work, inputs.options,
                [&] { return select_columns(inputs.X, inputs.y, selection, inputs.options); });
  }
  py::list path;
  for (const auto& [term, added, score] : found.path)
    path.append(py::make_tuple(term, added, score));
  return py::make_tuple(found.terms, found.columns, found.start, path, found.fit);
}

}  // namespace

void bind_choice(py::module_& module) {
  py::native_enum<Criterion>(module, "Criterion", "enum.Enum")
      .value("bic", Criterion::bic)
      .value("aic", Criterion::aic)
      .value("cv", Criterion::cv)
      .finalize();
  module.def("cross_validate", [](const py::tuple& given, Intercept intercept,
                                  const py::tuple& folds, const std::vector<double>& alphas) {
    Inputs inputs(given, intercept);
    return fields_of(inputs.run(
        [&, own = folds_of(folds)] {
          return cross_validate(inputs.X, inputs.y, own, alphas, inputs.options);
        },
        passes::iterations));
  });
  module.def("leave_one_out", [](const py::tuple& given, Intercept intercept,
                                 const std::vector<double>& alphas, bool keep_residuals) {
    Inputs inputs(given, intercept);
    Doubles residuals({alphas.size(), inputs.y.cols(), keep_residuals ? inputs.X.rows() : 0});
    const py::dict fields = fields_of(inputs.run(
        [&, out = writable(residuals)] {
          return leave_one_out(inputs.X, inputs.y, alphas, out, inputs.options);
        },
        passes::iterations));
    fields["residuals"] = residuals;
    return fields;
  });
  module.def("select_columns", select_terms);
}

}  // namespace gramfit::bindings
