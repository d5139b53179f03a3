// With M = gram + P at the least alpha of a band, each other alpha's equations are
// (I + shift M^-1 P) x = M^-1 b. One factor of M and one Lanczos sequence solve them all.

#include <utility>

#include "linalg/cholesky.hpp"
#include "linalg/decompositions.hpp"
#include "lineal/penalized.hpp"
#include "penalized/alpha_bands.hpp"
#include "runtime/message.hpp"
#include "solvers/target_groups.hpp"

namespace lineal {
namespace {

// A band of this ratio takes up to about 75 steps, which cost less than this many factors.
constexpr double widest_ridge_band = 16;
constexpr Index max_lanczos_steps = 100;
constexpr Index least_band_size = 4;

// With fewer features, a factor costs no more than a few steps.
constexpr Index least_band_features = 32;

// The relative error of a float64 solution above which each alpha is solved and refined alone.
constexpr double most_band_error = 0x1p-45;

/// A basis that is orthonormal under M, in which M^-1 P is tridiagonal.
class Lanczos {
 public:
  /// Runs until the largest shift has converged. `solution` is M^-1 times `side`.
  Lanczos(const Cholesky& factor, const VectorXd& penalty, VectorXd side, VectorXd solution,
          double largest_shift, const Execution& execution)
      : basis_(side.size(), max_lanczos_steps),
        diagonal_(max_lanczos_steps),
        beside_(max_lanczos_steps) {
    VectorXd image = VectorXd::Zero(side.size());  // M times the last vector of the basis.
    double pivot = Eigen::NumTraits<double>::infinity();
    for (double residual = 1; size_ < max_lanczos_steps; ++size_) {
      execution.checkpoint();
      const double length = std::sqrt(std::max(0.0, side.dot(solution)));
      const double link = largest_shift * length;
      if (size_ > 0) residual *= link / pivot;
      if (length == 0 || residual < 0x1p-54) break;
      beside_[size_] = length;
      basis_.col(size_) = solution / length;
      const VectorXd earlier = std::exchange(image, side / length);
      side = penalty.cwiseProduct(basis_.col(size_));
      diagonal_[size_] = side.dot(basis_.col(size_));
      pivot = 1 + largest_shift * diagonal_[size_] - link * (link / pivot);
      side -= diagonal_[size_] * image + length * earlier;
      solution = side;
      factor.solve(solution);
    }
  }

  [[nodiscard]] bool converged() const { return size_ < max_lanczos_steps; }

  /// The solutions, with a column per shift.
  [[nodiscard]] MatrixXd solve(const VectorXd& shifts) const {
    MatrixXd loads(size_, shifts.size());
    VectorXd pivots(size_);
    for (Index a = 0; a < shifts.size(); ++a) {
      const VectorXd links = shifts[a] * beside_.head(size_);
      for (Index i = 0; i < size_; ++i) {
        pivots[i] =
            1 + shifts[a] * diagonal_[i] - (i > 0 ? links[i] * links[i] / pivots[i - 1] : 0);
        loads(i, a) = (i > 0 ? -links[i] * loads(i - 1, a) : beside_[0]) / pivots[i];
      }
      for (Index i = size_ - 1; i > 0; --i)
        loads(i - 1, a) -= links[i] / pivots[i - 1] * loads(i, a);
    }
    return product(basis_.leftCols(size_), loads);
  }

 private:
  MatrixXd basis_;
  VectorXd diagonal_;
  VectorXd beside_;  // Before each diagonal entry. The first is the length of the solution.
  Index size_ = 0;
};

PairVector widened(const VectorView& values) {
  PairVector pairs(values.size());
  pairs.words.col(0) = values;
  return pairs;
}

/// Whether a step of refinement would change this solution of M x = b by next to nothing.
bool is_accurate(const Problem& problem, const Cholesky& factor, const VectorXd& penalty,
                 Index target, const VectorXd& solution) {
  const PairVector fitted = problem.gram().times(widened(solution).view());
  VectorXd error(solution.size());
  for (Index j = 0; j < error.size(); ++j) {
    error[j] = (problem.cross(target)[j] - fitted[j] - exact_product(penalty[j], solution[j])).hi;
  }
  factor.solve(error);
  return error.norm() <= most_band_error * solution.norm();
}

/// Fills in the path at these positions. Returns false if it cannot do so accurately.
bool solve_band(const Problem& problem, const VectorXd& factors, const VectorXd& alphas,
                const std::vector<Index>& band, RidgePath& path, const Execution& execution) {
  const Index p = problem.features();
  const double least = alphas[band.front()];
  const Moments& moments = problem.moments();
  VectorXd penalty = factors * (least / moments.weight().hi);
  for (Index j = 0; j < p; ++j) penalty[j] = penalty[j] / moments.unit(j) / moments.unit(j);
  if (!(penalty.maxCoeff() < 0x1p200)) return false;
  const auto column = [&](Index j, double* out) {
    std::copy_n(problem.gram().row(j).hi, j + 1, out);
    out[j] += penalty[j];
  };
  const auto factor = Cholesky::factor(p, column, execution);
  if (!factor) return false;

  const VectorXd shifts = (alphas(band).array() - least) / least;
  for (Index k = 0; k < problem.targets(); ++k) {
    const VectorXd side = Eigen::Map<const VectorXd>(problem.cross(k).hi, p);
    VectorXd solution = side;
    factor->solve(solution);
    if (!is_accurate(problem, *factor, penalty, k, solution)) return false;
    const Lanczos lanczos(*factor, penalty, side, solution, shifts.maxCoeff(), execution);
    if (!lanczos.converged()) return false;
    const MatrixXd solutions = lanczos.solve(shifts);
    for (Index a = 0; a < shifts.size(); ++a) {
      const PairVector scaled = widened(solutions.col(a));
      const Index place = band[a] * problem.targets() + k;
      path.coef.col(place) = problem.from_scaled(scaled.view(), k);
      path.intercept[place] = problem.intercept(scaled.view(), k);
    }
  }
  return true;
}

}  // namespace

RidgePath solve_ridge_path(const Problem& problem, const LeastSquaresOptions& options,
                           const VectorXd& alphas, const Execution& execution) {
  const Index p = problem.features();
  const Index targets = problem.targets();
  options.validate(p, targets);
  require(alphas.allFinite() && (alphas.array() > 0).all(), "alphas must be finite and above zero");
  require_memory(8 * size_product(p, alphas.size(), targets), "the path");
  RidgePath path{MatrixXd(p, alphas.size() * targets), VectorXd(alphas.size() * targets)};

  const auto bands = alpha_bands(alphas, widest_ridge_band);
  const bool shares = p >= least_band_features && options.lower.size() == 0;
  // With few bands for each thread, the threads share every factor instead.
  const int threads =
      execution.workers(alphas.size(), size_product(alphas.size(), p + 16, p + 16, 64));
  const int workers = std::ssize(bands) >= Index{2} * threads ? threads : 1;
  execution.for_each(std::ssize(bands), workers, [&](Index task, int /*worker*/) {
    const std::vector<Index>& band = bands[task];
    if (shares && std::ssize(band) >= least_band_size &&
        solve_band(problem, penalty_factors(options, p), alphas, band, path, execution)) {
      return;
    }
    LeastSquaresOptions alone = options;
    for (const Index a : band) {
      execution.checkpoint();
      alone.alpha = VectorXd::Constant(targets, alphas[a]);
      const LeastSquaresFit fit = solve_cholesky(problem, alone, execution);
      path.coef.middleCols(a * targets, targets) = fit.coef;
      path.intercept.segment(a * targets, targets) = fit.intercept;
    }
  });
  return path;
}

}  // namespace lineal
