#pragma once

#include "lineal/design.hpp"
#include "lineal/problem.hpp"

namespace lineal {

/// The moments of the columns of A, times `scales`, taken as rows: their count times their gram is
/// A diag(scales)^2 A'.
///
/// Centring leaves that singular along the root weights. One last row along them mends it, and
/// changes nothing else, because the targets are centred too.
[[nodiscard]] Problem dual_problem(const Design& design, const VectorXd& scales);

}  // namespace lineal
