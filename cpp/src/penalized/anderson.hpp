#pragma once

#include <span>

#include "lineal/types.hpp"

namespace lineal {

/// Anderson's extrapolation of the points that an iteration has passed through: the step from the
/// last to the blend of them whose own steps most nearly cancel. It is zero if that is implausible.
[[nodiscard]] MatrixXd anderson_step(std::span<const MatrixXd> trail);

}  // namespace lineal
