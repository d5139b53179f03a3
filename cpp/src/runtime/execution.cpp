#include "lineal/execution.hpp"

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <vector>

#ifdef __linux__
#include <sched.h>
#endif

#include "runtime/crew.hpp"

namespace lineal {
namespace {

constexpr auto poll_interval = std::chrono::milliseconds(50);

// The operations that it takes to pay for using a thread that waits, and for starting one.
constexpr double flops_per_worker = 5e5;
constexpr double flops_per_start = 4e6;

// More threads than this only use up memory.
constexpr int max_threads = 1024;

thread_local bool in_threaded_loop = false;

int read_thread_setting() noexcept {
  const char* setting = std::getenv("OMP_NUM_THREADS");
  const long count = setting != nullptr ? std::strtol(setting, nullptr, 10) : 0;
  return static_cast<int>(std::clamp<long>(count, 0, max_threads));
}

// Read on loading, as BLAS reads it. Dask, for one, later sets it to 1 for the sake of its workers.
const int thread_setting = read_thread_setting();

/// Unwinds a worker after another thread's failure, which is the one reported.
struct Abandoned : std::exception {};

/// Keeps the exception of the earliest task, so that errors do not depend on timing.
class FirstFailure {
 public:
  template <class Action>
  void guard(Index task, Action action) {
    try {
      action();
    } catch (const Abandoned&) {
      failed_ = true;
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (!error_ || task < task_) {
        error_ = std::current_exception();
        task_ = task;
      }
      failed_ = true;
    }
  }

  [[nodiscard]] bool failed() const { return failed_; }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  std::mutex mutex_;
  std::exception_ptr error_;
  Index task_ = 0;
  std::atomic<bool> failed_{false};
};

}  // namespace

int default_thread_count() {
  if (thread_setting > 0) return thread_setting;
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

Execution::Execution(int threads, std::function<void()> poll)
    : threads_(std::min(threads, max_threads)), poll_(std::move(poll)) {}

int Execution::workers(Index tasks, double flops) const {
  const double useful = std::min(static_cast<double>(tasks), flops / flops_per_worker);
  if (useful < 2 || in_threaded_loop) return 1;
  // One more than pays in this loop, since loops seldom come alone.
  const double affordable = 2 + Crew::of_this_thread().waiting() + flops / flops_per_start;
  const double allowed = threads_ > 0 ? threads_ : default_thread_count();
  return static_cast<int>(std::min({useful, affordable, allowed}));
}

void Execution::checkpoint() const {
  if (std::this_thread::get_id() == owner_) run_poll();
  if (interrupted_.load(std::memory_order_relaxed)) throw Abandoned();
}

void Execution::run_poll() const {
  if (!poll_ || interrupted_) return;
  const auto now = std::chrono::steady_clock::now();
  // The first call only starts the clock, so that short work never polls.
  if (last_poll_ == decltype(last_poll_){}) last_poll_ = now;
  if (now - last_poll_ < poll_interval) return;
  last_poll_ = now;
  try {
    poll_();
  } catch (...) {
    interrupted_ = true;
    throw;
  }
}

void Execution::for_each(Index tasks, int workers,
                         const std::function<void(Index, int)>& body) const {
  if (workers <= 1 || in_threaded_loop) {
    for (Index task = 0; task < tasks; ++task) {
      if (task > 0) checkpoint();
      body(task, 0);
    }
    return;
  }

  std::atomic<Index> next{0};
  FirstFailure failure;
  const auto work = [&](int worker) {
    in_threaded_loop = true;
    while (!failure.failed()) {
      const Index task = next++;
      if (task >= tasks) break;
      failure.guard(task, [&] {
        body(task, worker);
        checkpoint();
      });
    }
  };
  // Only this thread can poll, so it goes on doing so while others finish long tasks.
  Crew::of_this_thread().run(workers, work, [&] { failure.guard(tasks, [&] { run_poll(); }); });
  in_threaded_loop = false;
  failure.rethrow();
}

void Execution::for_ranges(Index size, Index piece, double flops,
                           const std::function<void(Range)>& body) const {
  const Index tasks = ceil_divide(size, piece);
  for_each(tasks, workers(tasks, flops), [&](Index task, int /*worker*/) {
    body({task * piece, std::min(piece, size - task * piece)});
  });
}

void Execution::reduce(Index tasks, int workers,
                       const std::function<void(Index, int, int)>& compute,
                       const std::function<void(int)>& fold) const {
  if (workers <= 1) {
    for_each(tasks, 1, [&](Index task, int /*worker*/) {
      compute(task, 0, 0);
      fold(0);
    });
    return;
  }

  const int slots = reduction_slots(workers);
  const auto slot_of = [&](Index task) { return static_cast<int>(task % slots); };
  std::vector<char> ready(slots);
  const auto is_ready = [&](Index task) -> char& { return ready[slot_of(task)]; };
  std::mutex mutex;
  std::condition_variable advanced;
  Index folded = 0;
  bool folding = false;
  bool failed = false;

  const auto run = [&](Index task, int worker) {
    std::unique_lock lock(mutex);
    advanced.wait(lock, [&] { return failed || task < folded + slots; });
    if (task >= folded + slots) throw Abandoned();
    lock.unlock();
    compute(task, worker, slot_of(task));
    lock.lock();
    is_ready(task) = 1;
    if (folding) return;
    folding = true;
    while (is_ready(folded) != 0) {
      const int slot = slot_of(folded);
      lock.unlock();
      fold(slot);
      lock.lock();
      is_ready(folded++) = 0;
      advanced.notify_all();
    }
    folding = false;
  };
  for_each(tasks, workers, [&](Index task, int worker) {
    try {
      run(task, worker);
    } catch (...) {
      const std::scoped_lock lock(mutex);
      failed = true;
      advanced.notify_all();
      throw;
    }
  });
}

}  // namespace lineal
