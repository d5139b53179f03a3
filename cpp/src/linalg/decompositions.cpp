#include "linalg/decompositions.hpp"

#include <Eigen/QR>
#include <Eigen/SVD>
#include <numeric>

#include "runtime/message.hpp"

namespace lineal {

MatrixXd product(const MatrixView& a, const MatrixView& b) { return a * b; }

MatrixXd transposed_product(const MatrixView& a, const MatrixView& b) { return a.transpose() * b; }

void solve_upper(const MatrixView& upper, MatrixSlice b) {
  if (b.size() > 0) upper.triangularView<Eigen::Upper>().solveInPlace(b);
}

void solve_upper_transposed(const MatrixView& upper, MatrixSlice b) {
  if (b.size() > 0) upper.transpose().triangularView<Eigen::Lower>().solveInPlace(b);
}

Qr::Qr(MatrixXd a, bool pivoting) : packed_(std::move(a)), order_(packed_.cols()) {
  std::iota(order_.begin(), order_.end(), Index{0});
  if (packed_.size() == 0) return;
  if (pivoting) {
    const Eigen::ColPivHouseholderQR<MatrixXd> qr(packed_);
    packed_ = qr.matrixQR();
    scalars_ = qr.hCoeffs();
    std::copy_n(qr.colsPermutation().indices().data(), order_.size(), order_.begin());
  } else {
    const Eigen::HouseholderQR<MatrixXd> qr(packed_);
    packed_ = qr.matrixQR();
    scalars_ = qr.hCoeffs();
  }
}

MatrixXd Qr::upper() const {
  return packed_.topRows(scalars_.size()).triangularView<Eigen::Upper>();
}

void Qr::apply_q(MatrixXd& b) const {
  Eigen::householderSequence(packed_, scalars_).applyThisOnTheLeft(b);
}

void Qr::apply_q_transposed(MatrixXd& b) const {
  Eigen::householderSequence(packed_, scalars_).transpose().applyThisOnTheLeft(b);
}

MatrixXd Qr::solve(MatrixXd b) const {
  apply_q_transposed(b);
  MatrixXd x = b.topRows(packed_.cols());
  solve_upper(packed_.topRows(packed_.cols()), x);
  return x;
}

Svd::Svd(const MatrixXd& a, bool with_u) : u(a.rows(), 0), v(a.cols(), 0) {
  if (a.size() == 0) return;
  const Eigen::BDCSVD<MatrixXd> svd(a, (with_u ? Eigen::ComputeThinU : 0) | Eigen::ComputeThinV);
  require(svd.info() == Eigen::Success, "the singular value decomposition did not converge");
  if (with_u) u = svd.matrixU();
  values = svd.singularValues();
  v = svd.matrixV();
}

}  // namespace lineal
