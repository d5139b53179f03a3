#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <thread>

namespace lineal {

/// The threads that help one calling thread.
///
/// A helper waits a millisecond for more work and then ends. So a run of short loops pays to start
/// it once, and an idle program has no threads. Nothing ever waits for a helper that has not begun,
/// and there are no locks, which makes a Crew safe across `fork`.
class Crew {
 public:
  [[nodiscard]] static Crew& of_this_thread();

  Crew();
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew();

  /// How many helpers could begin at once.
  [[nodiscard]] int waiting() const;

  /// Runs work(0) here, and work(1), ..., work(workers - 1) on those helpers that begin before it
  /// returns. Calls meanwhile() now and then until they finish. Neither function may throw.
  void run(int workers, const std::function<void(int)>& work,
           const std::function<void()>& meanwhile);

 private:
  enum class State : std::uint8_t { gone, waiting, invited, working };

  struct alignas(64) Helper {
    [[nodiscard]] bool change(State from, State to) {
      return state.compare_exchange_strong(from, to);
    }

    std::atomic<State> state{State::gone};
    std::thread thread;
  };

  void invite(int worker);
  void serve(Helper& helper, int worker) const;
  void forget_parents_helpers();

  int process_;
  std::deque<Helper> helpers_;  // Growing a deque does not move them.
  const std::function<void(int)>* work_ = nullptr;
};

}  // namespace lineal
