#include "validation/spectrum.hpp"

#include "linalg/decompositions.hpp"
#include "lineal/gram_factor.hpp"
#include "lineal/least_squares.hpp"
#include "penalized/alpha_bands.hpp"
#include "solvers/target_groups.hpp"

namespace lineal {
namespace {

// One spectrum serves alphas that are at most this far apart, to about ten digits.
constexpr double widest_band = 1e12;

}  // namespace

Spectrum::Spectrum(const Problem& problem, const VectorXd& roots, const VectorXd& alphas,
                   const Execution& execution) {
  const double middle = std::sqrt(alphas.minCoeff()) * std::sqrt(alphas.maxCoeff());
  const VectorXd middle_roots = (roots * std::sqrt(middle)).cwiseMin(0x1p200);
  // Past a moderate size, double-double would cost far more than its digits are worth to a score.
  const auto goal =
      problem.features() <= 600 ? GramFactor::Goal::inverse : GramFactor::Goal::solutions;
  const GramFactor factor(problem.gram(), middle_roots.cwiseAbs2(), problem.noise(),
                          problem.least_eigenvalue(), execution, goal);
  const Index rank = factor.rank();
  require_memory(32 * size_product(rank, problem.features()), "leave-one-out");
  MatrixXd inverse = factor.inverse_lower(execution).transpose();
  // The penalty's share of the curvature along each column of the basis.
  VectorXd shares = VectorXd::Zero(rank);
  if (alphas.size() > 1) {
    MatrixXd weighted = inverse;
    for (Index i = 0; i < rank; ++i) weighted.row(i) *= middle_roots[factor.kept()[i]];
    const Svd svd(weighted, false);
    shares = svd.values.cwiseAbs2().cwiseMin(1.0);
    inverse = product(inverse, svd.v);
  }
  basis = MatrixXd::Zero(problem.features(), rank);
  for (Index k = 0; k < rank; ++k) {
    for (Index i = 0; i < rank; ++i) basis(factor.kept()[i], k) = inverse(i, k);
  }
  gains.resize(rank, alphas.size());
  for (Index a = 0; a < alphas.size(); ++a) {
    gains.col(a) = (1 - shares.array() + alphas[a] / middle * shares.array()).inverse();
  }
}

MatrixXd Spectrum::loads(const Problem& problem) const {
  MatrixXd cross(problem.features(), problem.targets());
  for (Index k = 0; k < cross.cols(); ++k) {
    std::copy_n(problem.cross(k).hi, cross.rows(), cross.col(k).data());
  }
  return transposed_product(basis, cross);
}

MatrixXd Spectrum::coordinates(const MatrixView& loads) const {
  const Index count = gains.cols();
  MatrixXd result(gains.rows(), loads.cols() * count);
  for (Index k = 0; k < loads.cols(); ++k) {
    result.middleCols(k * count, count) = loads.col(k).asDiagonal() * gains;
  }
  return result;
}

std::vector<std::vector<Index>> bands_of(const VectorXd& alphas, Index size, Index rows) {
  // These are in the time to multiply a row by a triangle. A shared basis is full, so it costs two.
  const double each_alpha = size_product(3 * size + 750 + rows + rows * 75 / size);
  const double svd = size <= 8 ? 0 : size_product(40 * size + 20'000);
  const bool share = size_product(alphas.size() - 2) * each_alpha >= svd;
  return alpha_bands(alphas, share ? widest_band : 0);
}

VectorXd penalty_scales(const LeaveOneOutOptions& options, const ColumnSummary& summary,
                        bool fit_intercept) {
  const Index features = summary.mean.size();
  const LeastSquaresOptions ridge{{}, options.penalty_factor, {}, {}};
  ridge.validate(features, 1);
  return penalty_factors(ridge, features)
      .cwiseSqrt()
      .cwiseProduct(summary.scales(options.scaling, fit_intercept));
}

VectorXd penalty_roots(const Problem& problem, const VectorXd& scales) {
  const Moments& moments = problem.moments();
  VectorXd roots(scales.size());
  for (Index j = 0; j < roots.size(); ++j) {
    roots[j] = scales[j] / moments.unit(j) / std::sqrt(moments.weight().hi);
  }
  return roots;
}

}  // namespace lineal
