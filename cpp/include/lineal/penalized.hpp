#pragma once

#include <optional>

#include "lineal/design.hpp"
#include "lineal/least_squares.hpp"
#include "lineal/problem.hpp"

namespace lineal {

/// The objective is half the mean squared error plus, within the bounds,
///
///     alpha sum_j penalty_factor_j (l1_ratio t_j^q / q + (1 - l1_ratio) t_j^2 / 2),
///
/// where t_j is the size of coefficient j after `scaling`. Either q or l1_ratio must be 1.
struct PenalizedOptions {
  double l1_ratio = 1;
  double q = 1;
  bool joint = false;       ///< Whether t_j is the length of feature j's row over all targets.
  VectorXd penalty_factor;  ///< One per feature; empty for all ones.
  VectorXd lower;           ///< One per feature, like `upper`; both empty for no bounds.
  VectorXd upper;
  Scaling scaling = Scaling::none;
  double tol = 1e-5;        ///< The violation of optimality allowed, as a share of the L1 penalty.
  Index max_rounds = 1000;  ///< For each alpha. A round is some sweeps, or a Newton step.
  MatrixXd start;           ///< Features x targets; empty to start from zero.

  /// On rows, stop before more columns than this are in play. The fits that are left then have an
  /// infinite violation, and coefficients from which the moments can go on.
  std::optional<Index> most_held;
};

/// Which alphas to solve for.
struct Schedule {
  enum class Kind : std::uint8_t {
    alphas,
    /// Multiples of the least alpha that leaves every penalised coefficient at zero or, for a
    /// penalty that makes no zeros, at about a hundredth of its size.
    shares,
    /// One value. Finds the alpha at which sum_j penalty_factor_j t_j^q falls to it, for q >= 1 and
    /// one target.
    radius
  };

  Kind kind = Kind::alphas;
  VectorXd values;  ///< Best in falling order.
};

/// All but `alphas` have a column for each target at the first alpha, then at the second, and so
/// on.
struct PenalizedPath {
  VectorXd alphas;
  MatrixXd coef;
  VectorXd intercept;
  VectorXd gap;  ///< Bounds the excess objective, which joint targets share. NaN if q < 1.
  VectorXd rounds;
  VectorXd violation;  ///< As a multiple of what `tol` allows; 0 if the fit converged.
};

/// Coordinate descent with Newton steps on the support. Every column is checked at every alpha, so
/// screening cannot hide a wrong answer. Bad options throw std::invalid_argument; running out of
/// rounds does not.
[[nodiscard]] PenalizedPath solve_path(const Problem& problem, const PenalizedOptions& options,
                                       const Schedule& schedule, const Execution& execution);

/// Holds no features x features matrix.
[[nodiscard]] PenalizedPath solve_path(const Design& design, const PenalizedOptions& options,
                                       const Schedule& schedule);

/// Laid out like a PenalizedPath.
struct RidgePath {
  MatrixXd coef;
  VectorXd intercept;
};

/// What solve_cholesky() gives with each of these positive alphas in place of the options' own, to
/// about 13 digits. Neighbouring alphas share a factor where it is well conditioned.
[[nodiscard]] RidgePath solve_ridge_path(const Problem& problem, const LeastSquaresOptions& options,
                                         const VectorXd& alphas, const Execution& execution);

}  // namespace lineal
