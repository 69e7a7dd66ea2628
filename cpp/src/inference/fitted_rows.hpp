#pragma once

#include <optional>

#include "effects/absorption.hpp"
#include "gramfit/fit.hpp"

namespace gramfit::detail {

/// The rows of a fit, passed in again. If it absorbed effects, the table has the variables less
/// theirs, so that its slopes give its residuals either way.
class FittedRows {
 public:
  FittedRows(const Fit& fit, const Matrix& X, const Matrix& y, Options options, Workers& workers) {
    if (fit.dropped() > 0) options.missing = Missing::drop;
    require_absorb(fit.factors(), options.absorb.size());
    given_.assign(X, &y, without_absorb(options));
    check_widths(fit.solution().with_factor(), given_);
    if (fit.factors() > 0) absorption_.emplace(X, y, options, workers);
  }

  const Table& given() const { return given_; }
  const Table& table() const { return absorption_ ? absorption_->table() : given_; }
  /// Null if there are no effects.
  const Absorption* absorption() const { return absorption_ ? &*absorption_ : nullptr; }
  /// What one absorbed factor adds to the leverage of a row of weight 1.
  double own_leverage(size_t row) const { return absorption_ ? absorption_->own_leverage(row) : 0; }

 private:
  Table given_;
  std::optional<Absorption> absorption_;
};

}  // namespace gramfit::detail
