#include "penalized/anderson.hpp"

#include "linalg/cholesky.hpp"

namespace lineal {
namespace {

// An iteration that is worth going on with is never this many of its last steps from its limit.
constexpr double longest_leap = 32;

}  // namespace

MatrixXd anderson_step(std::span<const MatrixXd> trail) {
  const Index count = std::ssize(trail) - 1;
  const MatrixXd& last = trail.back();
  MatrixXd steps(last.size(), count);
  for (Index i = 0; i < count; ++i) {
    Eigen::Map<MatrixXd>(steps.col(i).data(), last.rows(), last.cols()) = trail[i + 1] - trail[i];
  }
  const auto products = [&](Index j, double* out) {
    for (Index i = 0; i <= j; ++i) out[i] = steps.col(i).dot(steps.col(j));
    out[j] *= 1 + 0x1p-36;
  };
  MatrixXd leap = MatrixXd::Zero(last.rows(), last.cols());
  const auto factor = Cholesky::factor(count, products, Execution(1));
  if (!factor) return leap;
  VectorXd shares = VectorXd::Ones(count);
  factor->solve(shares);
  shares /= shares.sum();
  for (Index i = 0; i + 1 < count; ++i) leap += shares[i] * (trail[i + 1] - last);
  if (!(leap.norm() < longest_leap * steps.col(count - 1).norm())) leap.setZero();
  return leap;
}

}  // namespace lineal
