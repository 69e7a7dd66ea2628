#pragma once

#include <memory>

#include "passes/accumulator.hpp"
#include "solve/plain_error.hpp"
#include "solve/solver.hpp"
#include "solve/stages.hpp"
#include "values/solution.hpp"

namespace gramfit::detail {

enum class Purpose : std::uint8_t {
  /// This fit alone. A column whose squares float64 cannot hold is rescaled.
  fit,
  /// The moments too, which must keep the promise for any later fit. Such a column is refused.
  moments,
};

/// Fits rows by the cheapest pass that keeps the accuracy promise. Keeps its memory for the next.
class Fitter {
 public:
  Fitter(const Shape& shape, const kernels::Problem& problem, Purpose purpose = Purpose::fit)
      : shape_(shape), problem_(problem), purpose_(purpose), accumulator_(shape.p, shape.k) {
    problem_.mark_weak = false;
  }

  /// Writes a record and a factor. The accumulator's moments say which pass made them.
  void fit(const Rows& rows, Workers& workers, RecordView record, FactorView factor);
  /// The same as a value. Throws Error if no row is present.
  std::shared_ptr<Solution> fit(const Rows& rows, Workers& workers);

  Accumulator& accumulator() { return accumulator_; }
  /// Of each target that the last fit repaired.
  const std::vector<Stages>& stages() const { return stages_; }

 private:
  bool try_plain(const Rows& rows, double growth, Workers& workers, RecordView record,
                 FactorView factor);
  bool try_quickly(const Rows& rows, Workers& workers, RecordView record, FactorView factor);
  bool try_repaired(const Rows& rows, Workers& workers, RecordView record, FactorView factor);
  bool solve_plain(const PlainResult& result, RecordView record, FactorView factor,
                   Workers& workers);
  Buffer& space() { return accumulator_.spare_memory(); }
  void fit_extended(const Rows& rows, Workers& workers, RecordView record, FactorView factor);
  bool sample_needs_extended(const Rows& rows, RecordView record, FactorView factor);

  Shape shape_;
  kernels::Problem problem_;
  Purpose purpose_;
  Accumulator accumulator_;
  std::vector<Stages> stages_;
};

/// The shape of a fit to a table. Throws Error if there is nothing to fit.
Shape fit_shape(const Table& table, const Options& options);

/// Throws Error if the moments hold no row.
void require_present(ConstMomentsView sums);

}  // namespace gramfit::detail
