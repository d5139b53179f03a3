#pragma once

#include "lineal/column_summary.hpp"
#include "lineal/matrix.hpp"
#include "lineal/weights.hpp"

namespace lineal {

/// A regression read from the rows, for when a p x p matrix is too large or not enough.
///
/// It stands for the matrix A with entries sqrt(w_i / sum(w)) (x_ij - centre_j), without forming
/// it. The centre is the weighted mean if there is an intercept and zero otherwise. So |targets() -
/// A b|^2 is the mean squared error of b with its best intercept, and A'A is the Problem's gram. It
/// borrows `x`, the weights' values and `execution`.
class Design {
 public:
  /// Throws std::invalid_argument for unequal lengths, non-finite values or no weight.
  Design(const Matrix& x, const Matrix& y, const Weights& weights, bool fit_intercept,
         const Execution& execution);

  [[nodiscard]] Index rows() const { return x_->rows(); }
  [[nodiscard]] Index features() const { return x_->cols(); }
  [[nodiscard]] bool fit_intercept() const { return fit_intercept_; }
  [[nodiscard]] const Matrix& x() const { return *x_; }
  [[nodiscard]] const Weights& weights() const { return weights_; }
  [[nodiscard]] const Execution& execution() const { return *execution_; }
  [[nodiscard]] const ColumnSummary& summary() const { return summary_; }
  [[nodiscard]] const VectorXd& centre() const { return centre_; }
  [[nodiscard]] const VectorXd& target_centre() const { return target_centre_; }

  /// sqrt(w_i / sum(w)), a unit vector.
  [[nodiscard]] const VectorXd& root_weights() const { return root_weights_; }

  /// The targets, centred and weighted like the columns of A.
  [[nodiscard]] const MatrixXd& targets() const { return targets_; }

  /// A v and A' r.
  [[nodiscard]] MatrixXd times(const MatrixView& v) const;
  [[nodiscard]] MatrixXd transposed_times(const MatrixView& r) const;

  /// Copies out the block of A whose corner is (row, col) and whose shape is that of `out`.
  void read(Index row, Index col, MatrixSlice out) const;

  /// The best intercept for each column of `coef`; zeros without fit_intercept.
  [[nodiscard]] VectorXd intercepts(const MatrixView& coef) const;

  /// The weighted sum of squared residuals for each column of `coef`.
  [[nodiscard]] VectorXd residual_sums_of_squares(const MatrixView& coef) const;

 private:
  const Matrix* x_;
  const Execution* execution_;
  Weights weights_;
  bool fit_intercept_;
  ColumnSummary summary_;
  VectorXd centre_;
  VectorXd target_centre_;
  VectorXd root_weights_;
  MatrixXd targets_;
};

}  // namespace lineal
