// Starting a thread takes as long as a fit of 10,000 rows, so helpers stay for the next call:
// spinning for a moment, then asleep, and gone after a second without work.
#include "support/workers.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>

#include "gramfit/build_info.hpp"
#include "support/system.hpp"

namespace gramfit::detail {
namespace {

using std::size_t;
using namespace std::chrono_literals;

/// No pass has work for more, so a huge `threads` starts no more.
constexpr size_t most_threads = 256;

/// Waits for `done()` without sleeping, but not for long. Returns whether it came.
template <class Done>
bool spin_until(Done done) {
  const auto start = std::chrono::steady_clock::now();
  while (!done()) {
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > 100us) return false;
    // Yielding takes a microsecond, which is much of a short job.
    if (waited > 10us) std::this_thread::yield();
  }
  return true;
}

/// Tasks are claimed from a counter, so a helper that comes late or never holds nothing up.
struct Job {
  Job(Workers& workers, size_t count, Callback<size_t, size_t> function, size_t helpers)
      : owner(workers), tasks(count), task(function), seats(helpers) {}

  void work(size_t worker) noexcept {
    for (size_t index = next++; index < tasks; index = next++) {
      attempt(index, [&] {
        task(index, worker);
        owner.checkpoint(worker);
      });
    }
  }

  template <class Step>
  void attempt(size_t index, Step step) noexcept {
    try {
      step();
    } catch (const Cancelled&) {
      next = tasks;
    } catch (...) {
      next = tasks;
      const std::scoped_lock lock(failure_mutex);
      if (!failure || index < failed_index) {
        failure = std::current_exception();
        failed_index = index;
      }
    }
  }

  Workers& owner;
  size_t tasks;
  Callback<size_t, size_t> task;
  size_t seats, seated = 0;  // Guarded by the pool's mutex.
  std::atomic<size_t> next{0}, active{0};
  std::mutex failure_mutex;
  std::exception_ptr failure;
  size_t failed_index = 0;
};

class Pool {
 public:
  /// Never destroyed, since helpers are detached. A forked child, which has none of them and may
  /// have inherited a held lock, starts a new one.
  static Pool& instance() {
    static std::atomic<Pool*> current{nullptr};
    static std::atomic<bool> registered{false};
    if (Pool* pool = current.load()) return *pool;
    if (!registered.exchange(true)) {
      call_after_fork([] { current = nullptr; });
      stay_loaded();  // Idle helpers run the library's code.
    }
    auto fresh = std::make_unique<Pool>();
    Pool* existing = nullptr;
    return current.compare_exchange_strong(existing, fresh.get()) ? *fresh.release() : *existing;
  }

  /// One job at a time has the helpers. The caller of another works alone.
  void run(Job& job) {
    const bool offered = offer(job);
    job.work(0);
    if (!offered) return;
    std::unique_lock lock = acquire();
    job_ = nullptr;
    lock.unlock();
    const auto finished = [&] { return job.active == 0; };
    if (spin_until(finished)) return;
    lock.lock();
    while (!finished_.wait_for(lock, 20ms, finished)) {
      lock.unlock();
      job.attempt(job.tasks, [&] { job.owner.checkpoint(0); });
      lock.lock();
    }
  }

 private:
  /// The lock is held for nanoseconds, and sleeping on it costs tens of microseconds.
  std::unique_lock<std::mutex> acquire() {
    std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock && !spin_until([&] { return lock.try_lock(); })) lock.lock();
    return lock;
  }

  bool offer(Job& job) {
    const std::unique_lock lock = acquire();
    if (job_) return false;
    try {
      for (; helpers_ < job.seats; ++helpers_) std::thread([this] { help(); }).detach();
    } catch (const std::system_error&) {
      job.seats = helpers_;  // The system has no more threads to give.
    }
    job_ = &job;
    ++offers_;
    offered_.notify_all();
    return true;
  }

  void help() {
    size_t seen = 0;
    const auto fresh = [&] { return offers_ != seen; };
    while (true) {
      spin_until(fresh);
      std::unique_lock lock = acquire();
      if (!offered_.wait_for(lock, 1s, fresh)) {
        --helpers_;
        return;
      }
      seen = offers_;
      Job* job = job_;
      if (!job || job->seated == job->seats) continue;
      const size_t worker = ++job->seated;
      ++job->active;
      lock.unlock();
      job->work(worker);
      --job->active;  // The job may be gone after this.
      lock = acquire();
      finished_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable offered_, finished_;
  std::atomic<size_t> offers_{0};
  Job* job_ = nullptr;
  size_t helpers_ = 0;
};

}  // namespace

size_t Workers::count(size_t tasks) {
  if (tasks <= 1) return 1;
  if (threads_ == 0) threads_ = default_threads();
  return std::min({tasks, size_t{threads_}, most_threads});
}

void Workers::run(size_t tasks, Callback<size_t, size_t> task, size_t most) {
  const size_t threads = count(std::min(tasks, most));
  if (threads == 1) {
    for (size_t index = 0; index < tasks; ++index) {
      if (index > 0) poll();
      task(index, 0);
    }
    return;
  }
  Job job(*this, tasks, task, threads - 1);
  Pool::instance().run(job);
  if (job.failure) std::rethrow_exception(job.failure);
}

void Workers::checkpoint(size_t worker) {
  if (worker != 0) {
    if (cancelled_) throw Cancelled();
    return;
  }
  try {
    poll();
  } catch (...) {
    cancelled_ = true;
    throw;
  }
}

Parallel Workers::for_solver(size_t columns) {
  constexpr size_t least_shared_columns = 192;  // A narrower panel is done before a thread wakes.
  if (columns < least_shared_columns) return {};
  const auto run = [](void* self, size_t tasks, void (*task)(void*, size_t), void* argument) {
    static_cast<Workers*>(self)->run(tasks, [&](size_t index, size_t) { task(argument, index); });
  };
  return {run, this};
}

}  // namespace gramfit::detail
