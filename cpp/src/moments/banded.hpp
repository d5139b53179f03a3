#pragma once

#include <optional>

#include "lineal/moments.hpp"

namespace lineal {

/// The moments of splines of one input, or nothing if `x` is anything else or has few rows.
///
/// Between two knots only a few splines are not zero. The rows are dealt out by knot, and each
/// interval sums just its own splines, so the cost per row does not grow with their number.
[[nodiscard]] std::optional<Moments> banded_moments(const RowSource& x, const RowSource& y,
                                                    const Weights& weights,
                                                    const Execution& execution);

}  // namespace lineal
