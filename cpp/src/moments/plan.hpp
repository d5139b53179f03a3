#pragma once

// Choosing scales and shifts from a sample of rows, and checking the choice afterwards.

#include "moments/sums.hpp"

namespace lineal {

/// A plan from a few evenly spaced rows of positive weight.
[[nodiscard]] Plan plan_from_sample(const Table& table, bool compensated);

/// The plan for columns known to span `extent`.
[[nodiscard]] Plan make_plan(const Table& table, bool compensated, Eigen::ArrayXd typical,
                             Extent extent);

/// Whether a pass that found this extent was free of overflow, underflow and harmful shifts.
[[nodiscard]] bool plan_held(const Table& table, const Plan& plan, const Extent& extent);

}  // namespace lineal
