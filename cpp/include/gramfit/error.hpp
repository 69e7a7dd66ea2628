#pragma once

#include <new>
#include <stdexcept>
#include <string>

#include "gramfit/export.hpp"

namespace gramfit {

/// Bad input, or a fit that failed. The message says what was wrong,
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

/// A result would not fit in memory. The message gives its size and how to shrink it.
class GRAMFIT_API TooLarge : public std::bad_alloc {
 public:
  explicit TooLarge(const std::string& reason) : reason_(reason) {}
  const char* what() const noexcept override { return reason_.what(); }

 private:
  std::runtime_error reason_;
};

}  // namespace gramfit
