#pragma once

// Fong and Saunders' LSMR, for several penalties at once.

#include "solvers/sliced_design.hpp"

namespace lineal {

struct LsmrLimits {
  double tolerance;  ///< On the gradient, over the norms of the matrix and the target.
  Index iterations;
};

/// Least squares in the scaled design A, whose columns should have norms near one.
struct Lsmr {
  /// A column for each of `roots`: the shortest x that minimises |A x - target|^2 + |damping x|^2 +
  /// |root x|^2. All share the passes over A. Clears `converged` if it runs out of iterations.
  [[nodiscard]] MatrixXd solve(const VectorView& target, const VectorXd& roots,
                               bool& converged) const;

  SlicedDesign matrix;
  VectorXd damping;  ///< A diagonal, or empty. It needs a matrix that is sliced by row.
  LsmrLimits limits;
};

}  // namespace lineal
