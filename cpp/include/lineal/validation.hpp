#pragma once

#include <optional>
#include <span>
#include <vector>

#include "lineal/design.hpp"
#include "lineal/problem.hpp"

// What cross-validation needs: the moments of folds, their errors, and ridge's leave-one-out.

namespace lineal {

/// The moments of the rows with each label in [0, count), from one reading of every row.
[[nodiscard]] std::vector<Moments> moments_by_label(const Matrix& x, const Matrix& y,
                                                    const Weights& weights,
                                                    std::span<const Index> labels, Index count,
                                                    const Execution& execution);

/// The root mean squared error on these rows of each column of `coef`. The columns take the targets
/// in turn, as often as there are columns.
[[nodiscard]] VectorXd held_out_errors(const Moments& moments, const MatrixView& coef,
                                       const VectorView& intercept, const Execution& execution);

/// Ridge's objective is sum_i w_i r_i^2 + alpha sum_j penalty_factor_j (scale_j b_j)^2.
struct LeaveOneOutOptions {
  VectorXd alphas;                  ///< Positive, in any order.
  VectorXd penalty_factor;          ///< One per feature; empty for all ones.
  Scaling scaling = Scaling::none;  ///< The scales are those of all the rows.
  bool keep_residuals = false;
};

/// With r_i the error of row i under the fit to the others. Each matrix is alphas x targets.
struct LeaveOneOut {
  MatrixXd error;      ///< The square root of the mean of w_i r_i^2 over rows of positive weight.
  MatrixXd spread;     ///< The standard error of that mean, as a share of it.
  MatrixXd residuals;  ///< If kept, r_i with a column per alpha for each target in turn.
  std::optional<Moments> dual;  ///< The rows x rows matrix, if it was made.
};

/// For tall data, given its moments too. It reads the rows once for every 12 decades of alphas.
[[nodiscard]] LeaveOneOut leave_one_out(const Problem& problem, const Matrix& x, const Matrix& y,
                                        const Weights& weights, const LeaveOneOutOptions& options,
                                        const Execution& execution);

/// For wide data, through the rows x rows matrix. Penalty factors must be positive.
[[nodiscard]] LeaveOneOut leave_one_out(const Design& design, const LeaveOneOutOptions& options);

}  // namespace lineal
