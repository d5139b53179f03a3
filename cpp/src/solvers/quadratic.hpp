#pragma once

// The loss that descent minimises, in the coordinates that it moves in.

#include <functional>

#include "lineal/descent.hpp"

namespace lineal {

/// The features z = (x - origin) / scale, followed by a constant 1 (or 0 without an intercept).
/// The target is measured from its centre, in a unit near its deviation.
class DescentSpace {
 public:
  DescentSpace(const ColumnSummary& features, Scaling scaling, bool fit_intercept);

  [[nodiscard]] Index features() const { return scales.size(); }

  /// Between a function in the input's units and the parameters of (f - centre) / unit.
  [[nodiscard]] VectorXd to_parameters(const LinearFunction& function, Index target, double centre,
                                       double unit) const;
  void store(const VectorXd& parameters, double centre, double unit, Index target,
             LinearFunction& function) const;

  VectorXd origins;
  VectorXd scales;
  VectorXd means;    ///< Of all columns of z; zeros without an intercept.
  VectorXd squares;  ///< Their mean squares.
};

/// Sets `out` to the mean of z z' times `parameters`.
using Hessian = std::function<void(const VectorXd& parameters, VectorXd& out)>;

/// These borrow their arguments.
[[nodiscard]] Hessian hessian_of(const Problem& problem, const DescentSpace& space);
[[nodiscard]] Hessian hessian_of(const Design& design, const DescentSpace& space);

/// The largest eigenvalue, by the Lanczos method, to within about `tolerance` of itself.
[[nodiscard]] double largest_curvature(const Hessian& hessian, Index size, double tolerance,
                                       const Execution& execution);

/// Throws std::invalid_argument unless `start` is finite and of this shape.
void validate_start(const LinearFunction& start, Index features, Index targets);

/// Throws std::invalid_argument, giving the limit, unless the rate is positive and below it.
void require_stable(double learning_rate, double limit);

}  // namespace lineal
