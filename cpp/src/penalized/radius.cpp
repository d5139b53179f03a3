#include "penalized/radius.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/message.hpp"

namespace lineal {

double meet_radius(const std::function<double(double)>& excess_at, double guess, double q) {
  double high = std::max(guess, std::numeric_limits<double>::min());
  double high_excess = excess_at(high);
  double low = high;
  double low_excess = high_excess;
  while (high_excess > 0) {
    require(high < 0x1p1000, "radius is too small: no coefficients within the bounds meet it");
    low = high;
    low_excess = high_excess;
    high_excess = excess_at(high *= 64);
  }
  for (int steps = 0; low_excess <= 0; ++steps) {
    if (low == 0) return low_excess;
    high = low;
    high_excess = low_excess;
    low_excess = excess_at(low = steps < 40 ? low / std::pow(3, q) : 0);
  }
  for (int steps = 0, last_side = 0; steps < 100 && high - low > 0x1p-44 * high; ++steps) {
    const double alpha = low + (high - low) * low_excess / (low_excess - high_excess);
    const double excess = excess_at(alpha);
    if (excess > -0x1p-40 && excess < 0x1p-46) return excess;
    const int side = excess > 0 ? 1 : -1;
    if (side == last_side) (side > 0 ? high_excess : low_excess) /= 2;
    (side > 0 ? low : high) = alpha;
    (side > 0 ? low_excess : high_excess) = excess;
    last_side = side;
  }
  return excess_at(high);
}

}  // namespace lineal
