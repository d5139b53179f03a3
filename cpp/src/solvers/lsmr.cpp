#include "solvers/lsmr.hpp"

#include <array>
#include <utility>

namespace lineal {
namespace {

double inverse_or_zero(double norm) { return norm > 0 ? 1 / norm : 0; }

/// Golub and Kahan's process on [A; damping], with one pass over A for each step:
/// beta u = A v - alpha u, then alpha v = A' u - beta v.
///
/// Whichever of u and v has an entry per line is left unnormalised, so that the pass that makes it
/// can also multiply it by the matrix.
class Bidiagonalisation {
 public:
  Bidiagonalisation(const SlicedDesign& matrix, const VectorXd& damping, const VectorXd& target)
      : matrix_(matrix), damping_(damping), damped_(VectorXd::Zero(damping.size())) {
    if (matrix.by_row()) {
      along_ = matrix.to_lines(target);
      across_.setZero(matrix.width());
      beta = sweep(-1);
      alpha = turn(beta);
    } else {
      beta = target.norm();
      along_.setZero(matrix.lines());
      across_ = target * inverse_or_zero(beta);
      alpha = sweep(0);
    }
  }

  void step() {
    if (matrix_.by_row()) {
      beta = sweep(alpha * inverse_or_zero(beta));
      alpha = turn(beta);
    } else {
      beta = turn(alpha);
      alpha = sweep(beta * inverse_or_zero(alpha));
    }
  }

  /// v is direction() x direction_scale().
  [[nodiscard]] const VectorXd& direction() const { return matrix_.by_row() ? across_ : along_; }
  [[nodiscard]] double direction_scale() const {
    return matrix_.by_row() ? 1 : inverse_or_zero(alpha);
  }

  double alpha;
  double beta;

 private:
  /// These two each update one vector, and return its norm.
  double sweep(double carry) {
    const double squares = matrix_.sweep(across_, carry, along_, sums_);
    if (damping_.size() == 0) return std::sqrt(squares);
    damped_ = damping_.cwiseProduct(across_) - carry * damped_;
    sums_.col(0).head(damped_.size()) += damping_.cwiseProduct(damped_);
    return std::sqrt(squares + damped_.squaredNorm());
  }

  double turn(double along_norm) {
    across_ =
        sums_.col(0).head(across_.size()) * inverse_or_zero(along_norm) - along_norm * across_;
    const double norm = across_.norm();
    across_ *= inverse_or_zero(norm);
    return norm;
  }

  const SlicedDesign& matrix_;
  const VectorXd& damping_;
  VectorXd along_;
  VectorXd across_;
  VectorXd damped_;  // The rest of u.
  MatrixXd sums_;
};

/// The solution for one penalty, in the notation of the paper.
class Iterate {
 public:
  Iterate(const Bidiagonalisation& process, double root)
      : x(VectorXd::Zero(process.direction().size())),
        h_(process.direction() * process.direction_scale()),
        h_bar_(x),
        root_(root),
        alpha_bar_(process.alpha),
        zeta_bar_(process.alpha * process.beta) {}

  [[nodiscard]] double gradient_norm() const { return std::abs(zeta_bar_); }

  void rotate(double alpha, double beta) {
    const double alpha_hat = std::hypot(alpha_bar_, root_);
    const double rho_before = std::exchange(rho_, std::hypot(alpha_hat, beta));
    const double theta = beta / rho_ * alpha;
    alpha_bar_ = alpha_hat / rho_ * alpha;
    const double theta_bar = sin_bar_ * rho_;
    const double rho_bar_before = std::exchange(rho_bar_, std::hypot(cos_bar_ * rho_, theta));
    cos_bar_ *= rho_ / rho_bar_;
    sin_bar_ = theta / rho_bar_;
    const double zeta = cos_bar_ * zeta_bar_;
    zeta_bar_ *= -sin_bar_;
    steps_ = {theta_bar * rho_ / (rho_before * rho_bar_before), zeta / (rho_ * rho_bar_),
              theta / rho_};
  }

  /// Applies the last rotation to a piece of the vectors.
  void move(const Bidiagonalisation& process, Range piece) {
    const auto [h_bar_step, x_step, h_step] = steps_;
    const double scale = process.direction_scale();
    const double* v = process.direction().data();
    double* h = h_.data();
    double* h_bar = h_bar_.data();
    double* solution = x.data();
    for (Index j = piece.first; j < piece.end(); ++j) {
      h_bar[j] = h[j] - h_bar_step * h_bar[j];
      solution[j] += x_step * h_bar[j];
      h[j] = v[j] * scale - h_step * h[j];
    }
  }

  VectorXd x;

 private:
  VectorXd h_;
  VectorXd h_bar_;
  double root_;
  double alpha_bar_;
  double zeta_bar_;
  double rho_ = 1;
  double rho_bar_ = 1;
  double cos_bar_ = 1;
  double sin_bar_ = 0;
  std::array<double, 3> steps_{};
};

}  // namespace

MatrixXd Lsmr::solve(const VectorView& target, const VectorXd& roots, bool& converged) const {
  const Execution& execution = matrix.execution();
  const double unit = unit_above(target.cwiseAbs().maxCoeff());
  Bidiagonalisation process(matrix, damping, target / unit);
  const Index size = process.direction().size();
  require_memory(32 * size_product(size, roots.size()), "the sparse solver");
  std::vector<Iterate> iterates;
  std::vector<Iterate*> moving;
  iterates.reserve(roots.size());
  for (const double root : roots) moving.push_back(&iterates.emplace_back(process, root));

  const double target_norm = process.beta;
  double matrix_norm = process.alpha;
  for (Index iteration = 0;; ++iteration) {
    // Every column has a norm near one, so this is a bound on each one's correlation.
    std::erase_if(moving, [&](const Iterate* iterate) {
      return iterate->gradient_norm() <= limits.tolerance * matrix_norm * target_norm;
    });
    if (moving.empty() || iteration == limits.iterations) break;
    execution.checkpoint();
    process.step();
    matrix_norm = std::max({matrix_norm, process.alpha, process.beta});
    for (Iterate* iterate : moving) iterate->rotate(process.alpha, process.beta);
    const auto move = [&](Range piece) {
      for (Iterate* iterate : moving) iterate->move(process, piece);
    };
    if (matrix.by_row()) {
      execution.for_ranges(size, size / 8 + 1, 32 * size_product(size, moving.size()), move);
    } else {
      matrix.for_parts([&](Index /*part*/, Range lines) { move(lines); });
    }
  }
  if (!moving.empty()) converged = false;

  MatrixXd solutions;
  for (Index k = 0; k < roots.size(); ++k) {
    const VectorXd& x = iterates[k].x;
    const VectorXd solution = matrix.by_row() ? x : matrix.from_lines(x);
    solutions.resize(solution.size(), roots.size());
    solutions.col(k) = solution * unit;
  }
  return solutions;
}

}  // namespace lineal
