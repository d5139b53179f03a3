// Fong and Saunders' LSMR on scaled columns, then a correction to the least norm in the input's
// units.

#include <algorithm>
#include <utility>

#include "solvers/target_groups.hpp"

namespace lineal {
namespace {

constexpr double tolerance = 1e-13;

/// The matrix [A diag(scales); diag(damping)].
struct Operator {
  const Design* design;
  VectorXd scales;
  VectorXd damping;  // Empty without a penalty.

  [[nodiscard]] Index rows() const { return design->rows() + damping.size(); }

  [[nodiscard]] VectorXd times(const VectorXd& v) const {
    VectorXd out(rows());
    out.head(design->rows()) = design->times(scales.cwiseProduct(v));
    out.tail(damping.size()) = damping.cwiseProduct(v.head(damping.size()));
    return out;
  }

  [[nodiscard]] VectorXd transposed_times(const VectorXd& u) const {
    VectorXd out = scales.cwiseProduct(design->transposed_times(u.head(design->rows())));
    out.head(damping.size()) += damping.cwiseProduct(u.tail(damping.size()));
    return out;
  }
};

double normalise(VectorXd& values) {
  const double norm = values.norm();
  if (norm > 0) values /= norm;
  return norm;
}

/// The shortest x that minimises |op x - b|. Clears `converged` if it runs out of iterations.
VectorXd lsmr(const Operator& op, VectorXd u, bool& converged) {
  const double unit = unit_above(u.cwiseAbs().maxCoeff());
  u /= unit;
  double beta = normalise(u);
  VectorXd v = op.transposed_times(u);
  double alpha = normalise(v);
  VectorXd x = VectorXd::Zero(v.size());
  VectorXd h = v;
  VectorXd h_bar = x;
  double alpha_bar = alpha;
  double zeta_bar = alpha * beta;  // Its size is that of the gradient.
  double rho = 1;
  double rho_bar = 1;
  double cos_bar = 1;
  double sin_bar = 0;
  double operator_norm = alpha;
  const double target_norm = beta;

  const Index limit = 1000 + 20 * std::min(op.rows(), v.size());
  for (Index iteration = 0; iteration < limit; ++iteration) {
    // Every column has a norm near one, so this is a bound on each one's correlation.
    if (std::abs(zeta_bar) <= tolerance * operator_norm * target_norm) return x * unit;
    op.design->execution().checkpoint();
    u = op.times(v) - alpha * u;
    beta = normalise(u);
    v = op.transposed_times(u) - beta * v;
    alpha = normalise(v);
    operator_norm = std::max({operator_norm, alpha, beta});

    const double rho_before = std::exchange(rho, std::hypot(alpha_bar, beta));
    const double theta = beta / rho * alpha;
    alpha_bar *= alpha / rho;
    const double theta_bar = sin_bar * rho;
    const double rho_bar_before = std::exchange(rho_bar, std::hypot(cos_bar * rho, theta));
    cos_bar *= rho / rho_bar;
    sin_bar = theta / rho_bar;
    const double zeta = cos_bar * zeta_bar;
    zeta_bar *= -sin_bar;

    h_bar = h - (theta_bar * rho / (rho_before * rho_bar_before)) * h_bar;
    x += (zeta / (rho * rho_bar)) * h_bar;
    h = v - (theta / rho) * h;
  }
  converged = false;
  return x * unit;
}

/// Moves x along the null space of `op` to where |scales x| is least, by conjugate gradients.
void shorten(const Operator& op, VectorXd& x, bool& converged) {
  constexpr int limit = 500;
  constexpr double noise = 1e-9;
  const auto null_part = [&](const VectorXd& v) -> VectorXd {
    return v - lsmr(op, op.times(v), converged);
  };
  const VectorXd metric = (op.scales / op.scales.maxCoeff()).cwiseAbs2();
  const double unit = unit_above(x.cwiseAbs().maxCoeff());
  x /= unit;
  VectorXd direction = VectorXd::Zero(x.size());
  double previous = 1;
  for (int iteration = 0; converged; ++iteration) {
    const VectorXd full = metric.cwiseProduct(x);
    const VectorXd gradient = null_part(full);
    if (gradient.norm() <= noise * full.norm()) break;
    // Projecting again keeps the first projection's error from growing into a change of the fit.
    direction = null_part(gradient.squaredNorm() / previous * direction - gradient);
    if (direction.norm() < gradient.norm() / 2) break;
    previous = gradient.squaredNorm();
    x -= full.dot(direction) / direction.dot(metric.cwiseProduct(direction)) * direction;
    if (iteration == limit) converged = false;
  }
  x *= unit;
}

/// Scales that give each column a norm near one. Columns near the median share one, since a uniform
/// scaling already leads to the least norm. That matters most in a wide problem.
VectorXd column_scales(const VectorXd& norms, bool wide) {
  std::vector<double> sizes;
  std::ranges::copy_if(norms, std::back_inserter(sizes), [](double norm) { return norm > 0; });
  if (sizes.empty()) return VectorXd::Zero(norms.size());
  const auto middle = sizes.begin() + std::ssize(sizes) / 2;
  std::ranges::nth_element(sizes, middle);
  const double median = *middle;
  const auto [least, most] = std::ranges::minmax(sizes);
  const double reach = wide ? 1000 : (most < 8 * least ? 8 : 1);
  return norms.unaryExpr([&](double norm) {
    if (norm == 0) return 0.0;
    return 1 / (norm > median * reach || norm < median / reach ? norm : median);
  });
}

}  // namespace

LeastSquaresFit solve_lsmr(const Design& design, const LeastSquaresOptions& options) {
  LeastSquaresFit fit = start_fit(design, options);
  const VectorXd norms = design.summary().norms(design.fit_intercept());
  const VectorXd factors = penalty_factors(options, design.features());
  for (Index k = 0; k < fit.coef.cols(); ++k) {
    const double alpha = options.alpha_of(k);
    const VectorXd roots = (factors * (alpha / design.weights().sum().hi)).cwiseSqrt();
    const VectorXd damped =
        norms.binaryExpr(roots, [](double a, double b) { return std::hypot(a, b); });
    Operator op{&design, column_scales(damped, design.features() > design.rows()), {}};
    if (alpha > 0) op.damping = roots.cwiseProduct(op.scales);

    VectorXd target = VectorXd::Zero(op.rows());
    target.head(design.rows()) = design.targets().col(k);
    VectorXd x = lsmr(op, target, fit.converged);
    const bool uniform =
        (op.scales.array() == 0 || op.scales.array() == op.scales.maxCoeff()).all();
    if (alpha == 0 && !uniform) shorten(op, x, fit.converged);
    fit.coef.col(k) = op.scales.cwiseProduct(x);
  }
  finish_fit(design, fit);
  return fit;
}

}  // namespace lineal
