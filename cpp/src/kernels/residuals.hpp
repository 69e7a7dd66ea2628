// Residuals in double-double, and their products with the columns: what a repair needs.
#pragma once

#include "kernels/double_double.hpp"

namespace gramfit::kernels {
namespace {

GRAMFIT_INLINE Pair<Vec> load_terms(const double* x, const double* low, size_t at) {
  return {load(x + at), low ? load(low + at) : Vec{}};
}

void subtract(const double* x, const double* low, size_t rows, const Linear& model, double* left) {
  const Array<double> out{left, pitch};
  const Pair<Vec> intercept = splat(Pair<double>{model.intercept, model.intercept_low});
  for (size_t i = 0; i < rows; i += lanes) {
    Pair<Vec> rest = out.run(i) - intercept;
    for (size_t j = 0; j < model.p; ++j) {
      const Pair<double> slope{model.slopes[j], model.low[j]};
      rest = madd(splat(-slope), load_terms(x, low, j * pitch + i), rest);
    }
    out.set_run(i, exact_sum(rest.hi, rest.lo));
  }
}

void add_magnitudes(const double* x, size_t p, size_t rows, const double* factors, double* out) {
  for (size_t j = 0; j < p; ++j, x += pitch) {
    const Vec factor = splat(factors[j]);
    for (size_t i = 0; i < rows; i += lanes)
      store(out + i, madd(magnitude(load(x + i)), factor, load(out + i)));
  }
}

void add_products(const double* x, const double* low, size_t p, size_t rows, const double* u,
                  DoubleDouble* totals) {
  for (size_t j = 0; j < p; ++j) {
    Pair<Vec> products;
    for (size_t i = 0; i < rows; i += lanes) {
      const Vec factor = load(u + i);
      const Pair<Vec> value = select(factor != 0.0, load_terms(x, low, j * pitch + i), Pair<Vec>{});
      products = madd(value, widened(factor), products);
    }
    totals[j] = totals[j] + sum(products);
  }
}

}  // namespace
}  // namespace gramfit::kernels
