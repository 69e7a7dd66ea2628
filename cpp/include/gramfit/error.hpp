#pragma once

#include <stdexcept>

#include "gramfit/export.hpp"

namespace gramfit {

/// The root of every exception that the library raises itself. The message says what was wrong,
/// where, and what to do. Running out of memory is a `std::bad_alloc`.
class GRAMFIT_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An iterative fit did not reach its optimum.
class GRAMFIT_API ConvergenceError : public Error {
 public:
  using Error::Error;
};

}  // namespace gramfit
