#pragma once

#include "lineal/matrix.hpp"
#include "lineal/weights.hpp"

namespace lineal {

enum class Scaling : std::uint8_t { none, zscore, minmax };

/// Weighted statistics of each column, over the rows of positive weight.
struct ColumnSummary {
  VectorXd mean;
  VectorXd deviation;  ///< The population standard deviation; exactly 0 for a constant column.
  VectorXd min;
  VectorXd max;
  VectorXd precision;  ///< The relative rounding error that the input carries.

  /// The root mean square about the mean if `centred`, else about zero.
  [[nodiscard]] VectorXd norms(bool centred) const;

  /// What `scaling` divides each column by; never zero. Without an intercept nothing may be
  /// subtracted, so the z-score divides by the root mean square and min-max by the largest size.
  [[nodiscard]] VectorXd scales(Scaling scaling, bool fit_intercept) const;

  /// What `scaling` subtracts from each column.
  [[nodiscard]] VectorXd origins(Scaling scaling, bool fit_intercept) const;

  /// The rank rule's allowance for input rounding: 8 x precision x the uncentred norm.
  [[nodiscard]] VectorXd rounding_noise() const;
};

/// Throws std::invalid_argument, naming the place, if `x` holds a NaN or an infinity.
[[nodiscard]] ColumnSummary summarize(const Matrix& x, const Weights& weights,
                                      const Execution& execution);

/// A power of two above `magnitude`, kept to where its inverse is a normal number too. 1 for 0.
[[nodiscard]] double unit_above(double magnitude);

}  // namespace lineal
