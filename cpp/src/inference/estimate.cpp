#include "kernels/pair_ops.hpp"
#include "lineal/gram_factor.hpp"
#include "lineal/inference.hpp"

namespace lineal {
namespace {

// How many times the rank rule's allowance a row may stray from the rows that were fitted.
constexpr double estimable_margin = 64;

MatrixXd find_null_vectors(const Problem& problem, const GramFactor& factor,
                           double origin_distance) {
  const Index p = problem.features();
  const Index first = problem.fit_intercept() ? 1 : 0;
  const PairView means = problem.moments().means();
  const VectorXd noise = problem.noise();
  MatrixXd result(first + p, std::ssize(factor.dependent()));
  for (Index i = 0; i < result.cols(); ++i) {
    PairVector change = factor.relation(i);
    change.set(factor.dependent()[i], {-1});
    // Only a column of zeros has no noise.
    const double allowance =
        std::max(0x1p-400, estimable_margin * change.hi().cwiseAbs().dot(noise));
    result.col(i).tail(p) = change.hi() / allowance;
    if (first == 0) continue;
    const double offset = -dot(means, change.view(), p).hi / allowance;
    result(0, i) = std::abs(offset) > origin_distance ? offset : 0;
  }
  return result;
}

}  // namespace

Estimate::Estimate(const Problem& source, const Execution& execution) : problem(&source) {
  const Index p = source.features();
  const Index first = source.fit_intercept() ? 1 : 0;
  const PairView means = source.moments().means();
  require_memory(32 * size_product(p, p), "the covariance of the coefficients");
  const GramFactor factor(source, execution, GramFactor::Goal::inverse);
  const Index rank = factor.rank();
  kept = factor.kept();
  dependent = factor.dependent();

  const MatrixXd inverse = factor.inverse_lower(execution);
  basis.setZero(first + p, first + rank);
  root.setZero(first + rank, first + rank);
  root.bottomRightCorner(rank, rank) = factor.upper();
  for (Index k = 0; k < rank; ++k) {
    basis.row(first + kept[k]).tail(rank) = inverse.col(k).transpose();
    if (first == 1) root(0, 1 + k) = means[kept[k]].hi;
  }
  if (first == 1) {
    basis(0, 0) = root(0, 0) = 1;
    basis.row(0).tail(rank) = -factor.solve_lower(means).transpose();
  }
  null_vectors = find_null_vectors(source, factor, basis.row(0).norm());

  effects.resize(first + rank, source.targets());
  parameters.resize(first + p, source.targets());
  error.resize(source.targets());
  execution.for_ranges(
      source.targets(), 8, 64 * size_product(source.targets(), p, p + 32), [&](Range targets) {
        for (Index k = targets.first; k < targets.end(); ++k) {
          const PairVector slopes = factor.solve(source.cross(k));
          effects.col(k).tail(rank) = factor.solve_lower(source.cross(k));
          parameters.col(k).tail(p) = slopes.hi();
          error[k] = source.scaled_error(slopes.view(), k).hi;
          if (first == 0) continue;
          effects(0, k) = means[p + k].hi;
          parameters(0, k) = source.intercept(slopes.view(), k) / source.moments().unit(p + k);
        }
      });
}

}  // namespace lineal
