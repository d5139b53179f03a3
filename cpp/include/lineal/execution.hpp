#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <new>
#include <string>
#include <string_view>
#include <thread>

#include "lineal/types.hpp"

namespace lineal {

/// `OMP_NUM_THREADS` as it was when the library was loaded, else the cores this process may use.
[[nodiscard]] int default_thread_count();

/// How one call may use the machine. It lives on the calling thread for the length of that call.
///
/// Its threads end a millisecond after their last loop, and calls work on both sides of a `fork`.
/// Callers split a sum by its size alone, so that results never depend on the thread count.
class Execution {
 public:
  /// `threads` = 0 means default_thread_count(). During long work `poll` runs on the calling
  /// thread many times a second, and may throw to abandon the call.
  explicit Execution(int threads = 0, std::function<void()> poll = {});

  /// How many workers a loop gets whose tasks together take about `flops` operations.
  /// A loop inside another threaded loop gets one.
  [[nodiscard]] int workers(Index tasks, double flops) const;

  /// Runs body(task, worker) for each task in [0, tasks), where worker < workers.
  /// If tasks throw, the first of them in task order is rethrown.
  void for_each(Index tasks, int workers, const std::function<void(Index, int)>& body) const;

  /// Runs body(range) over pieces of [0, size), each at most `piece` long.
  void for_ranges(Index size, Index piece, double flops,
                  const std::function<void(Range)>& body) const;

  /// Runs compute(task, worker, slot) in parallel and then fold(slot), in task order and never two
  /// at once. The caller keeps one partial result for each slot < reduction_slots(workers).
  void reduce(Index tasks, int workers, const std::function<void(Index, int, int)>& compute,
              const std::function<void(int)>& fold) const;

  [[nodiscard]] static int reduction_slots(int workers) { return 2 * workers - 1; }

  /// Throws if the call was interrupted. Any thread may call it; it takes about 30 ns.
  void checkpoint() const;

 private:
  void run_poll() const;

  int threads_;
  std::function<void()> poll_;
  std::thread::id owner_ = std::this_thread::get_id();
  mutable std::chrono::steady_clock::time_point last_poll_{};
  mutable std::atomic<bool> interrupted_{false};
};

/// A std::bad_alloc that says what was asked for.
class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(const std::string& message) : message_(message) {}
  [[nodiscard]] const char* what() const noexcept override { return message_.what(); }

 private:
  std::runtime_error message_;  // Unlike a string, it copies without throwing.
};

/// The least of physical memory, the control group's limit and the address space left, in bytes.
[[nodiscard]] double memory_limit();

/// Throws OutOfMemory, naming `purpose` and the size, if `bytes` is above memory_limit().
void require_memory(double bytes, std::string_view purpose);

}  // namespace lineal
