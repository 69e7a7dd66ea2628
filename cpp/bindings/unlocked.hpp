#pragma once

#include <pybind11/pybind11.h>

#include <chrono>
#include <thread>

namespace gramfit::bindings {

/// Releases the GIL while it lives.
class Unlocked {
 public:
  Unlocked() = default;
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() { lock(); }

  /// Throws if Ctrl-C has been pressed. Taking the GIL can mean a wait, so it looks only now and
  /// then.
  void check_signals() {
    if (Clock::now() - checked_ < std::chrono::milliseconds(100)) return;
    lock();
    const std::exception_ptr raised = PyErr_CheckSignals() == 0
                                          ? nullptr
                                          : std::make_exception_ptr(pybind11::error_already_set());
    state_ = PyEval_SaveThread();
    checked_ = Clock::now();
    if (raised) std::rethrow_exception(raised);
  }

 private:
  using Clock = std::chrono::steady_clock;

  /// At exit, Python ends a daemon thread that asks for the GIL by unwinding its stack, which C++
  /// frames do not survive. Such a thread stops here instead, as it does from Python 3.14 on.
  [[gnu::noinline]] void lock() const {
    struct Stop {
      bool unwinding = true;
      ~Stop() {
        while (unwinding) std::this_thread::sleep_for(std::chrono::hours(1));
      }
    } stop;
    PyEval_RestoreThread(state_);
    stop.unwinding = false;
  }

  PyThreadState* state_ = PyEval_SaveThread();
  Clock::time_point checked_ = Clock::now();
};

}  // namespace gramfit::bindings
