#pragma once

#include "lineal/execution.hpp"

namespace lineal {

/// The upper bidiagonal matrix B in A = U B V', where U and V are orthogonal.
struct Bidiagonal {
  /// A has at least as many rows as columns. Replaces `vectors` with V' vectors.
  Bidiagonal(MatrixXd a, MatrixXd& vectors, const Execution& execution);

  /// Bounds on the eigenvalues of B'B that do not depend on U and V.
  [[nodiscard]] double eigenvalue_floor() const;
  [[nodiscard]] double eigenvalue_ceiling() const {
    return diagonal.squaredNorm() + beside.squaredNorm();
  }

  VectorXd diagonal;
  VectorXd beside;  ///< To the right of each diagonal entry, so the last is zero.
};

}  // namespace lineal
