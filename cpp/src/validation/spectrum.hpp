#pragma once

#include <vector>

#include "lineal/validation.hpp"

namespace lineal {

/// The inverse of gram + alpha diag(roots)^2 for a band of alphas, as basis diag(gains) basis'.
///
/// The matrix at the middle alpha is factored as R'R, and the rest follows from the singular values
/// of diag(roots) / R. Those lie in [0, 1] whatever the scales and conditioning of the columns, so
/// nothing is lost to either.
struct Spectrum {
  /// `roots` and `basis` are in the problem's units.
  Spectrum(const Problem& problem, const VectorXd& roots, const VectorXd& alphas,
           const Execution& execution);

  /// The covariance of each target (columns) with each vector of the basis (rows).
  [[nodiscard]] MatrixXd loads(const Problem& problem) const;

  /// The solutions in the basis, given the right sides' products with it. They have a column per
  /// alpha for each side in turn.
  [[nodiscard]] MatrixXd coordinates(const MatrixView& loads) const;

  MatrixXd basis;
  MatrixXd gains;  ///< A column per alpha.
};

/// How many targets to take at once, so that their solutions at these alphas fill whole tiles.
[[nodiscard]] inline Index targets_together(Index alphas) {
  return std::max<Index>(1, 96 / alphas);
}

/// Groups the positions of the alphas. `rows` are those that each band's basis must multiply.
[[nodiscard]] std::vector<std::vector<Index>> bands_of(const VectorXd& alphas, Index size,
                                                       Index rows);

/// What the penalty multiplies each coefficient by before squaring it. Checks the factors.
[[nodiscard]] VectorXd penalty_scales(const LeaveOneOutOptions& options,
                                      const ColumnSummary& summary, bool fit_intercept);

/// The square roots of the penalties at alpha = 1, in the problem's units.
[[nodiscard]] VectorXd penalty_roots(const Problem& problem, const VectorXd& scales);

}  // namespace lineal
