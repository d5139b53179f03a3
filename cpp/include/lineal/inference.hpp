#pragma once

#include <span>
#include <vector>

#include "lineal/problem.hpp"

namespace lineal {

/// A least-squares fit in coordinates where its design is orthonormal, which makes every statistic
/// a short sum of squares.
///
/// The parameters are the intercept, if there is one, and then the slopes, in the Moments' units.
/// A row with regressors a (a leading one, then x) has coordinates z = basis' a, and the weighted
/// mean of z z' is the identity. Columns that depend on earlier ones get a slope of zero.
struct Estimate {
  /// Borrows `source`.
  Estimate(const Problem& source, const Execution& execution);

  [[nodiscard]] Index dimensions() const { return basis.cols(); }

  const Problem* problem;
  std::vector<Index> kept;       ///< Features.
  std::vector<Index> dependent;  ///< Features.
  MatrixXd basis;                ///< Parameters x dimensions.
  MatrixXd root;                 ///< The inverse of the rows of `basis` that are not zero.
  MatrixXd effects;              ///< Dimensions x targets: the weighted mean of z y'.
  MatrixXd parameters;           ///< Parameters x targets: basis x effects, rounded once.
  VectorXd error;                ///< The mean squared residual of each target.

  /// For each dependent column, a change of the parameters that leaves the fit as it is. It is
  /// scaled so that a row is estimable if its product with this is at most |z| in size.
  MatrixXd null_vectors;
};

/// |z|^2 for each row of `x`, or NaN for a row whose mean cannot be estimated.
[[nodiscard]] VectorXd squared_distances(const Estimate& estimate, const Matrix& x,
                                         const Execution& execution);

/// The residuals, in the input's units, without the cancellation of y minus a prediction.
[[nodiscard]] MatrixXd residuals(const Estimate& estimate, const Matrix& x, const Matrix& y,
                                 const Execution& execution);

/// One way of dividing the rows into clusters.
struct ClusterSums {
  /// For each row, its cluster's column of `sums`; -1 if the row is a cluster by itself.
  std::span<const std::int64_t> slots;
  Eigen::Map<MatrixXd> sums;  ///< Scores x clusters.
};

/// Sums of the scores w e z of some rows, from which robust covariances are made. A row's scores
/// are those of each target in turn, and w is its share of the fit's total weight.
///
/// Everything is added to what is there already, so that the rows can come in batches.
struct ScoreSums {
  /// A score is divided by (1 - leverage)^(power / 2): 1 for HC2 and 2 for HC3.
  int leverage_power = 0;

  /// Whether a weight counts repeats of its row.
  bool frequency = false;

  /// Empty, or what absorbed effects add to the |z|^2 of each row.
  std::span<const double> absorbed_distances;

  std::vector<ClusterSums> clusterings;

  /// Scores x lags, or empty. It holds the latest scores, that of row t in column t mod lags.
  Eigen::Map<MatrixXd> recent{nullptr, 0, 0};

  /// The number of rows of positive weight so far.
  Index rows = 0;

  /// Dimensions x dimensions for each target and then each clustering, side by side: the sum of
  /// s s'. With clusterings, s runs over the rows that are clusters by themselves; with lags, over
  /// the sums of the lags + 1 scores up to each row; else over all rows.
  Eigen::Map<MatrixXd> squares{nullptr, 0, 0};

  /// The sum of w e^2 for each target.
  Eigen::Map<VectorXd> error{nullptr, 0};
};

/// Throws std::invalid_argument if a shape is wrong or a value is not finite.
void add_scores(const Estimate& estimate, const Matrix& x, const Matrix& y, const Weights& weights,
                ScoreSums& sums, const Execution& execution);

}  // namespace lineal
