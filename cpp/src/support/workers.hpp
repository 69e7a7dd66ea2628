#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>

#include "gramfit/options.hpp"
#include "support/parallel.hpp"

namespace gramfit::detail {

/// A borrowed callable. Unlike `std::function` it never allocates.
template <class... Arguments>
class Callback {
 public:
  template <class Function>
  Callback(const Function& function)
      : function_(&function), call_([](const void* self, Arguments... arguments) {
          (*static_cast<const Function*>(self))(arguments...);
        }) {}

  void operator()(Arguments... arguments) const { call_(function_, arguments...); }

 private:
  const void* function_;
  void (*call_)(const void*, Arguments...);
};

/// Work is counted in multiply-adds of the plain pass, some 40 to the nanosecond. Less than this
/// is not worth sharing between threads.
inline constexpr double least_shared_work = 1e6;
/// The least that is worth handing to a thread that is already awake.
inline constexpr double least_task_work = least_shared_work / 5;
/// A task of no more than this ends within milliseconds, so that cancelling is prompt.
inline constexpr double most_task_work = 1e8;

/// What `Workers::checkpoint` throws on a helper. It never leaves `Workers::run`.
struct Cancelled : std::exception {};

/// The threads of one call: the caller and helpers borrowed from a pool.
class Workers {
 public:
  /// The calling thread alone.
  explicit Workers(const std::function<void()>* poll = nullptr) : poll_(poll) {}
  explicit Workers(const Options& options) : threads_(options.threads), poll_(&options.poll) {}

  /// How many threads `run` may use for this many tasks.
  std::size_t count(std::size_t tasks);

  /// Calls `task(index, worker)` for each index. `worker` names the thread, and is less than
  /// count(tasks) and than `most`.
  /// If tasks throw, the exception of the lowest index is thrown here.
  void run(std::size_t tasks, Callback<std::size_t, std::size_t> task, std::size_t most = SIZE_MAX);

  /// The calling thread of this call, without helpers.
  Workers alone() const { return Workers(poll_); }

  /// For a public call that this one makes: the same threads, and the same way to cancel.
  Options options(bool intercept) const {
    return {.intercept = intercept, .threads = threads_, .poll = poll_ ? *poll_ : nullptr};
  }

  void poll() const {
    if (poll_ && *poll_) (*poll_)();
  }

  /// For long tasks to call now and then. It polls on the calling thread, and on the others throws
  /// once that has cancelled the job.
  void checkpoint(std::size_t worker);

  /// For the factorisation of so many columns and targets.
  Parallel for_solver(std::size_t columns);

 private:
  unsigned threads_ = 1;
  const std::function<void()>* poll_;
  std::atomic<bool> cancelled_{false};
};

}  // namespace gramfit::detail
