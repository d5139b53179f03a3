#include "linalg/decompositions.hpp"

#include <Eigen/QR>
#include <Eigen/SVD>
#include <numeric>

#include "runtime/message.hpp"

namespace lineal {
namespace {

/// b = Q b, or Q' b.
void reflect(const MatrixXd& vectors, const VectorXd& scalars, bool transposed, MatrixSlice b) {
  const auto reflections = Eigen::householderSequence(vectors, scalars);
  transposed ? reflections.transpose().applyThisOnTheLeft(b) : reflections.applyThisOnTheLeft(b);
}

}  // namespace

MatrixXd product(const MatrixView& a, const MatrixView& b) { return a * b; }

MatrixXd transposed_product(const MatrixView& a, const MatrixView& b) { return a.transpose() * b; }

void solve_upper(const MatrixView& upper, MatrixSlice b) {
  if (b.size() > 0) upper.triangularView<Eigen::Upper>().solveInPlace(b);
}

void solve_upper_transposed(const MatrixView& upper, MatrixSlice b) {
  if (b.size() > 0) upper.transpose().triangularView<Eigen::Lower>().solveInPlace(b);
}

Qr::Qr(MatrixXd a, Pivoting pivoting, const Execution& execution)
    : packed_(std::move(a)), scalars_(packed_.diagonalSize()), order_(packed_.cols()) {
  std::iota(order_.begin(), order_.end(), Index{0});
  if (packed_.size() == 0) return;
  if (pivoting == Pivoting::columns) {
    const Eigen::ColPivHouseholderQR<MatrixXd> qr(packed_);
    packed_ = qr.matrixQR();
    scalars_ = qr.hCoeffs();
    std::copy_n(qr.colsPermutation().indices().data(), order_.size(), order_.begin());
    return;
  }
  // Eigen reflects a block at a time from this width on. Between blocks, Ctrl-C gets its turn.
  constexpr Index width = 48;
  for (Index first = 0; first < scalars_.size(); first += width) {
    auto rest = packed_.bottomRightCorner(packed_.rows() - first, packed_.cols() - first);
    const Index count = std::min(width, scalars_.size() - first);
    const Eigen::HouseholderQR<MatrixXd> qr(MatrixXd(rest.leftCols(count)));
    rest.leftCols(count) = qr.matrixQR();
    scalars_.segment(first, count) = qr.hCoeffs();
    const Index later = rest.cols() - count;
    const Index piece =
        ceil_divide(later + 1, round_up(later / 512 + 1, later > 4 * width ? 2 : 1));
    execution.for_ranges(later, piece, 4 * size_product(rest.rows(), count, later),
                         [&](Range cols) {
                           reflect(qr.matrixQR(), qr.hCoeffs(), true,
                                   rest.middleCols(count + cols.first, cols.count));
                         });
    execution.checkpoint();
  }
}

MatrixXd Qr::upper() const {
  return packed_.topRows(scalars_.size()).triangularView<Eigen::Upper>();
}

void Qr::apply_q(MatrixXd& b) const { reflect(packed_, scalars_, false, b); }

void Qr::apply_q_transposed(MatrixXd& b) const { reflect(packed_, scalars_, true, b); }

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
