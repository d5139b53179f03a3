#include "solvers/quadratic.hpp"

#include <random>

#include "kernels/pair_ops.hpp"
#include "runtime/message.hpp"

namespace lineal {
namespace {

/// The largest eigenvalue of a symmetric tridiagonal matrix, by bisection on its pivots.
double largest_eigenvalue(const std::vector<double>& diagonal, const std::vector<double>& beside) {
  double low = std::ranges::max(diagonal);
  double high = low + 2 * std::ranges::max(beside);
  while (high - low > 0x1p-50 * high) {
    const double middle = (low + high) / 2;
    double pivot = 1;
    for (std::size_t i = 0; i < diagonal.size() && pivot > 0; ++i) {
      pivot = middle - diagonal[i] - beside[i] * (beside[i] / pivot);
    }
    (pivot > 0 ? high : low) = middle;
  }
  return high;
}

}  // namespace

DescentSpace::DescentSpace(const ColumnSummary& features, Scaling scaling, bool fit_intercept)
    : origins(features.origins(scaling, fit_intercept)),
      scales(features.scales(scaling, fit_intercept)),
      means(VectorXd::Zero(scales.size() + 1)),
      squares(means) {
  if (fit_intercept) means << (features.mean - origins).cwiseQuotient(scales), 1;
  squares << features.norms(fit_intercept).cwiseQuotient(scales).cwiseAbs2(), 0;
  squares += means.cwiseAbs2();
  require(squares.allFinite(), "X is too large to square in float64; use scaling='zscore'");
}

VectorXd DescentSpace::to_parameters(const LinearFunction& function, Index target, double centre,
                                     double unit) const {
  const auto coef = function.coef.col(target);
  VectorXd parameters(features() + 1);
  parameters << coef.cwiseProduct(scales),
      means[features()] * (function.intercept[target] + origins.dot(coef) - centre);
  return parameters / unit;
}

void DescentSpace::store(const VectorXd& parameters, double centre, double unit, Index target,
                         LinearFunction& function) const {
  function.coef.col(target) = (parameters.head(features()) * unit).cwiseQuotient(scales);
  function.intercept[target] =
      centre + parameters[features()] * unit - origins.dot(function.coef.col(target));
}

Hessian hessian_of(const Problem& problem, const DescentSpace& space) {
  const Index size = space.features() + 1;
  MatrixXd matrix = MatrixXd::Zero(round_up(size, lanes), size);
  matrix.topLeftCorner(size - 1, size - 1) = problem.dense_gram(space.scales);
  for (Index j = 0; j < size; ++j) matrix.col(j).head(size) += space.means * space.means[j];
  return [matrix = std::move(matrix), size](const VectorXd& parameters, VectorXd& out) {
    if (size > 128) {
      out.noalias() = matrix.topRows(size).transpose() * parameters;
      return;
    }
    // A small matrix is in cache, and Eigen's set-up would cost more than the product.
    for_vectors(size, [&](Index i, Index count) {
      const auto term = [&](Index j, Vec sum) {
        return multiply_add(load(&matrix.coeffRef(i, j)), broadcast(parameters[j]), sum);
      };
      std::array<Vec, 4> sums{};
      Index j = 0;
      for (; j + 4 <= size; j += 4) {
        unroll<4>([&](std::size_t k) { sums[k] = term(j + static_cast<Index>(k), sums[k]); });
      }
      for (; j < size; ++j) sums[0] = term(j, sums[0]);
      store_first(&out[i], (sums[0] + sums[1]) + (sums[2] + sums[3]), count);
    });
  };
}

Hessian hessian_of(const Design& design, const DescentSpace& space) {
  return [&](const VectorXd& parameters, VectorXd& out) {
    const Index p = space.features();
    const VectorXd coef = parameters.head(p).cwiseQuotient(space.scales);
    out = space.means * space.means.dot(parameters);
    out.head(p) += design.transposed_times(design.times(coef)).cwiseQuotient(space.scales);
  };
}

double largest_curvature(const Hessian& hessian, Index size, double tolerance,
                         const Execution& execution) {
  constexpr Index max_steps = 200;
  std::minstd_rand generator;  // NOLINT(bugprone-random-generator-seed): results must repeat.
  VectorXd current(size);
  for (double& value : current) value = static_cast<double>(generator()) - 0x1p30;
  current.normalize();
  VectorXd previous = VectorXd::Zero(size);
  VectorXd next(size);
  std::vector<double> diagonal;
  std::vector<double> beside{0};
  double estimate = 0;
  for (Index step = 0; step < max_steps; ++step) {
    execution.checkpoint();
    hessian(current, next);
    diagonal.push_back(current.dot(next));
    next -= diagonal.back() * current + beside.back() * previous;
    const double norm = next.stableNorm();
    const bool exhausted = norm <= 1e-12 * std::ranges::max(diagonal);
    if (exhausted || step % 4 == 3) {
      const double before = std::exchange(estimate, largest_eigenvalue(diagonal, beside));
      if (exhausted || estimate - before <= tolerance * estimate) break;
    }
    beside.push_back(norm);
    previous = std::exchange(current, next / norm);
  }
  return estimate;
}

void validate_start(const LinearFunction& start, Index features, Index targets) {
  require(start.coef.rows() == features && start.coef.cols() == targets &&
              start.intercept.size() == targets,
          "the starting point must have ", features, " coefficients for each of ", targets,
          " targets");
  require(start.coef.allFinite() && start.intercept.allFinite(),
          "the starting point must be finite");
}

void require_stable(double learning_rate, double limit) {
  require(learning_rate > 0, "learning_rate must be positive");
  require(learning_rate < limit, "learning_rate=", learning_rate,
          " diverges on this data: the largest stable one is ", limit,
          ". Lower it, scale the features, or use learning_rate='auto'");
}

}  // namespace lineal
