#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "values/centre_view.hpp"
#include "values/solution.hpp"

namespace gramfit::detail {

/// What a Fits holds: a record for each fit, and perhaps a factor and its centre.
///
/// A fit of fewer rows than columns has a *short* factor: that of its kept columns alone, padded
/// with zeros. So the factors never take more memory than the rows did.
class Solutions : public Shape {
 public:
  /// Throws TooLarge if there is no room for the records.
  Solutions(const Shape& shape, size_t fits);

  /// Makes room for a factor of `columns(fit)` columns for each fit, or throws TooLarge.
  void make_factors(const std::function<size_t(size_t)>& columns, std::string_view advice);

  RecordView record(size_t fit) { return RecordView(records_.data(), *this) + fit; }
  ConstRecordView record(size_t fit) const { return ConstRecordView(records_.data(), *this) + fit; }
  bool has_factors() const { return factors_.data() != nullptr; }
  size_t factor_columns(size_t fit) const { return places_.empty() ? p : places_[fit].columns; }
  /// As it is stored, so perhaps short.
  FactorView factor(size_t fit) { return {factor_memory(fit), factor_columns(fit)}; }
  ConstFactorView factor(size_t fit) const { return {factor_memory(fit), factor_columns(fit)}; }

  /// Stores a whole factor and its centre, if the fit's is short. Its record must be written.
  void keep_factor(size_t fit, ConstFactorView whole);
  /// The reverse, but for the aliased columns. Returns the stored factor or `space`.
  ConstFactorView whole_factor(size_t fit, std::vector<double>& space) const;

  /// One fit, which must have been made, as a value of its own.
  std::shared_ptr<Solution> alone(size_t fit) const;

  size_t count, dropped = 0;
  std::vector<std::int64_t> keys;

 private:
  struct Place {
    size_t start, columns;
  };

  double* factor_memory(size_t fit) const {
    return factors_.data() +
           (places_.empty() ? fit * centred_factor_size(p, *this) : places_[fit].start);
  }
  /// Calls `visit(number of the whole factor, that of the short one)`.
  template <class Whole, class Part, class Visit>
  void each_kept(size_t fit, Whole whole, Part part, Visit visit) const;

  Buffer records_, factors_;
  std::vector<Place> places_;  ///< Empty if no factor is short.
};

}  // namespace gramfit::detail
