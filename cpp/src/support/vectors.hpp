// Plain operations on short vectors.
#pragma once

#include <span>
#include <vector>

namespace gramfit::detail {

/// F' a, for a row-major F.
std::vector<double> times(std::span<const double> matrix, std::span<const double> a);

double dot(std::span<const double> a, std::span<const double> b);
/// Safe from overflow and underflow.
double norm(std::span<const double> a);

}  // namespace gramfit::detail
