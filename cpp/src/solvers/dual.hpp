#pragma once

#include <optional>

#include "lineal/design.hpp"
#include "lineal/problem.hpp"

namespace lineal {

/// A wide problem with the columns of A, times `scales`, taken as rows: their count times their
/// gram is A diag(scales)^2 A'.
///
/// Centring leaves that singular along the root weights. One more row along them mends it, and
/// changes nothing else, because the targets are centred too.
struct Dual {
  /// The penalty is on the coefficients times `penalty_scales`, which must be positive. `known` are
  /// the moments that the same two arguments gave before.
  Dual(const Design& design, const VectorXd& penalty_scales, const std::optional<Moments>& known);

  double unit;      ///< Brings the longest column near one.
  VectorXd scales;  ///< One over the unit and the penalty's scale; zero for a constant column.
  Problem problem;
};

}  // namespace lineal
