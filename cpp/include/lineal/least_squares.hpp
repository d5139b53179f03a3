#pragma once

#include <optional>
#include <vector>

#include "lineal/design.hpp"
#include "lineal/problem.hpp"

namespace lineal {

/// Which of the equally good fits to return when columns are linearly dependent.
enum class Collinear : std::uint8_t {
  min_norm,  ///< That of the pseudo-inverse.
  drop       ///< The one that gives zero to each column that depends on earlier ones.
};

/// The objective is sum_i w_i r_i^2 + alpha sum_j penalty_factor_j b_j^2, within the bounds.
struct LeastSquaresOptions {
  VectorXd alpha;           ///< One per target; empty for no penalty.
  VectorXd penalty_factor;  ///< One per feature; empty for all ones.
  VectorXd lower;           ///< One per feature, like `upper`; both empty for no bounds.
  VectorXd upper;
  Collinear collinear = Collinear::min_norm;

  [[nodiscard]] double alpha_of(Index target) const {
    return alpha.size() > 0 ? alpha[target] : 0.0;
  }

  /// Throws std::invalid_argument if a size or a value is wrong.
  void validate(Index features, Index targets) const;
};

struct LeastSquaresFit {
  MatrixXd coef;  ///< Features x targets.
  VectorXd intercept;
  VectorXd rss;                   ///< The weighted sum of squared residuals.
  std::optional<Index> rank;      ///< Of the centred features; unknown to iterative solvers.
  std::vector<Index> dependent;   ///< Columns that depend on earlier ones, where that is known.
  std::vector<Index> borderline;  ///< Columns that nearly do.
  bool converged = true;
};

/// Solves the normal equations, as accurately as the moments allow.
[[nodiscard]] LeastSquaresFit solve_cholesky(const Problem& problem,
                                             const LeastSquaresOptions& options,
                                             const Execution& execution);

// The solvers that read the rows take no bounds.

/// Solves through the n x n matrix AA', for wide data, with the least norm. Penalty factors must be
/// positive. Gives nothing if the columns' scales differ too much for it to tell the rank.
/// `known` is LeaveOneOut::dual for the same design and factors, which saves making that matrix.
[[nodiscard]] std::optional<LeastSquaresFit> solve_dual(const Design& design,
                                                        const LeastSquaresOptions& options,
                                                        const std::optional<Moments>& known = {});

/// Solves iteratively, with the least norm. The features must be a SparseMatrix.
[[nodiscard]] LeastSquaresFit solve_lsmr(const Design& design, const LeastSquaresOptions& options);

/// The same, if that is quicker than solve_dual or solve_cholesky and as accurate.
[[nodiscard]] std::optional<LeastSquaresFit> try_lsmr(const Design& design,
                                                      const LeastSquaresOptions& options);

enum class Decomposition : std::uint8_t { pivoted_qr, svd };

/// Solves by orthogonal transformations of the rows, in float64.
[[nodiscard]] LeastSquaresFit solve_orthogonal(const Design& design, Decomposition decomposition,
                                               const LeastSquaresOptions& options);

}  // namespace lineal
