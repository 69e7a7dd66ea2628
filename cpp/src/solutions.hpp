#pragma once

#include <cstdint>
#include <vector>

#include "solution.hpp"

namespace gramfit::detail {

/// What a Fits holds: a Record for each fit, and perhaps a Factor.
struct Solutions : Shape {
  Solutions(const Shape& shape, size_t fits, bool keep_factors)
      : Shape(shape),
        count(fits),
        records(fits * record().size()),
        factors(keep_factors ? fits * factor().size() : 0) {}

  double* record_of(size_t fit) const { return records.data() + fit * record().size(); }
  double* factor_of(size_t fit) const { return factors.data() + fit * factor().size(); }

  size_t count, dropped = 0;
  Buffer records, factors;
  std::vector<std::int64_t> keys;
};

}  // namespace gramfit::detail
