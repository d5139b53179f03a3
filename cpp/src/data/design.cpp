#include "lineal/design.hpp"

#include "runtime/message.hpp"

namespace lineal {

Design::Design(const Matrix& x, const Matrix& y, const Weights& weights, bool fit_intercept,
               const Execution& execution)
    : x_(&x),
      execution_(&execution),
      weights_(weights),
      fit_intercept_(fit_intercept),
      summary_(summarize(x, weights, execution)),
      centre_(summary_.origins(Scaling::zscore, fit_intercept)),
      target_centre_(summarize(y, weights, execution).origins(Scaling::zscore, fit_intercept)),
      root_weights_(x.rows()) {
  require_memory(8 * size_product(y.rows(), y.cols()), "the targets");
  for (Index i = 0; i < rows(); ++i) root_weights_[i] = std::sqrt(weights[i] / weights.sum().hi);
  targets_.resize(y.rows(), y.cols());
  y.read(0, 0, targets_);
  targets_ = root_weights_.asDiagonal() * (targets_.rowwise() - target_centre_.transpose());
}

MatrixXd Design::times(const MatrixView& v) const {
  MatrixXd out(rows(), v.cols());
  multiply(*x_, centre_, v, VectorXd(), out, *execution_);
  out.array().colwise() *= root_weights_.array();
  return out;
}

MatrixXd Design::transposed_times(const MatrixView& r) const {
  require(r.rows() == rows(), "the residuals do not match the shape of ", x_->label);
  MatrixXd out(features(), r.cols());
  multiply_transposed(*x_, centre_, MatrixXd(root_weights_.asDiagonal() * r), out, *execution_);
  // Sparse columns are centred after summing, which leaves rounding where there should be nothing.
  for (Index j = 0; fit_intercept_ && x_->is_sparse() && j < features(); ++j) {
    if (summary_.deviation[j] == 0) out.row(j).setZero();
  }
  return out;
}

void Design::read(Index row, Index col, MatrixSlice out) const {
  x_->read(row, col, out);
  for (Index j = 0; j < out.cols(); ++j) {
    out.col(j) =
        (out.col(j).array() - centre_[col + j]) * root_weights_.segment(row, out.rows()).array();
  }
}

VectorXd Design::intercepts(const MatrixView& coef) const {
  VectorXd result = target_centre_;
  for (Index k = 0; k < coef.cols(); ++k) result[k] -= centre_.dot(coef.col(k));
  return result;
}

VectorXd Design::residual_sums_of_squares(const MatrixView& coef) const {
  return (targets_ - times(coef)).colwise().squaredNorm() * weights_.sum().hi;
}

}  // namespace lineal
