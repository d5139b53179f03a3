#pragma once

#include "lineal/validation.hpp"

namespace lineal {

/// Collects the errors of leave-one-out as sqrt(w_i / sum(w)) r_i, in each target's unit.
class Tally {
 public:
  /// Checks the alphas. It borrows the weights.
  Tally(const LeaveOneOutOptions& options, const Weights& weights, VectorXd units);

  /// Sums of squares and of fourth powers, with a column per alpha for each target in turn.
  [[nodiscard]] MatrixXd blank() const { return MatrixXd::Zero(2, alphas_ * units_.size()); }

  /// Threads may add different targets at once, or different rows to different sums.
  void add(Index first_row, const VectorView& errors, Index alpha, Index target, MatrixXd& sums);

  void fold(const MatrixXd& sums) { totals_ += sums; }

  [[nodiscard]] LeaveOneOut finish();

 private:
  const Weights* weights_;
  VectorXd units_;
  Index alphas_;
  MatrixXd totals_;
  MatrixXd residuals_;
};

}  // namespace lineal
