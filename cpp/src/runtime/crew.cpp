#include "runtime/crew.hpp"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <utility>

namespace lineal {
namespace {

// Waking from sleep would take as long as many loops do, so threads stay awake this long.
constexpr auto patience = std::chrono::milliseconds(1);
constexpr auto nap = std::chrono::microseconds(100);

/// Gives way to other threads until `done`, or until patience runs out. Returns which.
template <class Condition>
bool stay_awake_until(Condition done) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!done()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

}  // namespace

Crew& Crew::of_this_thread() {
  thread_local Crew crew;
  return crew;
}

Crew::Crew() : process_(getpid()) {}

Crew::~Crew() {
  forget_parents_helpers();
  for (Helper& helper : helpers_) {
    helper.state = State::gone;
    if (helper.thread.joinable()) helper.thread.join();
  }
}

/// The child of a `fork` has the parent's handles but not its threads, and must not touch them.
void Crew::forget_parents_helpers() {
  const int process = getpid();
  if (std::exchange(process_, process) == process) return;
  for (Helper& helper : helpers_) std::construct_at(&helper);
}

int Crew::waiting() const {
  return static_cast<int>(std::ranges::count_if(
      helpers_, [](const Helper& helper) { return helper.state == State::waiting; }));
}

void Crew::run(int workers, const std::function<void(int)>& work,
               const std::function<void()>& meanwhile) {
  forget_parents_helpers();
  while (std::ssize(helpers_) < workers - 1) helpers_.emplace_back();
  work_ = &work;
  for (int worker = 1; worker < workers; ++worker) invite(worker);
  work(0);
  for (Helper& helper : helpers_) {
    if (helper.change(State::invited, State::waiting)) continue;
    const auto finished = [&] { return helper.state != State::working; };
    if (stay_awake_until(finished)) continue;
    while (!finished()) {
      meanwhile();
      std::this_thread::sleep_for(nap);
    }
  }
}

void Crew::invite(int worker) {
  Helper& helper = helpers_[worker - 1];
  if (helper.change(State::waiting, State::invited)) return;
  if (helper.thread.joinable()) helper.thread.join();
  helper.state = State::invited;
  try {
    helper.thread = std::thread([this, &helper, worker] { serve(helper, worker); });
  } catch (const std::exception&) {
    helper.state = State::gone;  // The threads that did start share the work.
  }
}

void Crew::serve(Helper& helper, int worker) const {
  while (helper.state != State::gone) {
    const bool called = stay_awake_until([&] { return helper.state != State::waiting; });
    if (!called && helper.change(State::waiting, State::gone)) return;
    if (helper.change(State::invited, State::working)) {
      (*work_)(worker);
      helper.state = State::waiting;
    }
  }
}

}  // namespace lineal
