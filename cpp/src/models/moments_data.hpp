#pragma once

#include <memory>
#include <string>
#include <vector>

#include "gramfit/moments.hpp"
#include "passes/accumulator.hpp"

namespace gramfit {

struct Moments::Data {
  /// No rows yet.
  Data(std::size_t columns, std::size_t targets);
  Data(const Data& other);
  Data(Data&& other) = default;

  detail::MomentsView sums() { return {memory.data(), p, k, precision}; }
  detail::ConstMomentsView sums() const { return {memory.data(), p, k, precision}; }
  /// Takes other moments of the same size, and their precision.
  void assign(detail::ConstMomentsView other);
  /// Each column carries the most rounding of any part that has rows.
  void note_rounding(const double* of_part, detail::ConstMomentsView part);

  std::size_t p, k;
  detail::Buffer memory;
  std::vector<double> rounding;
  std::vector<std::string> names, target_names;
  bool y_is_vector;
  /// Of the least precise pass that any of the rows went through.
  detail::Precision precision = detail::Precision::extended;

  /// What adding blocks needs.
  struct Intake {
    Intake(std::size_t columns, std::size_t targets);
    detail::Table table;
    detail::Accumulator accumulator;
  };
  std::unique_ptr<Intake> intake;
};

}  // namespace gramfit
