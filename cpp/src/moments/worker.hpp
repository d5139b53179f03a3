#pragma once

#include "moments/sums.hpp"

namespace lineal {

/// One thread's working space for a pass. It borrows the table and the plan.
class Worker {
 public:
  Worker() = default;
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  virtual ~Worker() = default;

  virtual void add(Range rows, Sums& sums, const Execution& execution) = 0;
};

/// The worker for any table, with either kernel.
[[nodiscard]] std::unique_ptr<Worker> make_panel_worker(const Table& table, const Plan& plan);

/// The plan for one vector of entries.
struct Preparation {
  Vec scale;
  Vec offset;
  Vec typical;

  /// Returns z times the row's factor, and widens the range to hold x.
  template <bool Weighted>
  [[nodiscard]] Vec apply(Vec x, Vec factor, Vec& least, Vec& most) const {
    // A row of zero weight must not widen the range, but its NaN must still be found.
    if constexpr (Weighted) x = factor > 0 ? x : multiply_add(x, Vec{}, typical);
    least = minimum(least, x);
    most = maximum(most, x);
    return Weighted ? shifted(x) * factor : shifted(x);
  }

  [[nodiscard]] Vec shifted(Vec x) const { return multiply_add(x, scale, offset); }
};

}  // namespace lineal
