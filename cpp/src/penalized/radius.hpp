#pragma once

#include <functional>

namespace lineal {

/// Searches for the alpha at which a constraint on the power q of the coefficients is just met, or
/// for 0 if it does not bind: a bracket from `guess`, then the Illinois method.
///
/// excess_at(alpha) fits, and returns by what share the coefficients are too large. Its last call
/// is at the alpha found, and the excess there is returned.
[[nodiscard]] double meet_radius(const std::function<double(double)>& excess_at, double guess,
                                 double q);

}  // namespace lineal
