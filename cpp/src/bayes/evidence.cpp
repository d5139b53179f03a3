#include "bayes/evidence.hpp"

#include <limits>
#include <numbers>

#include "runtime/message.hpp"

namespace lineal {
namespace {

/// std::lgamma writes a global, so threads cannot share it.
double log_gamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

/// The evidence as a function of the logarithm of the penalty's size.
struct Profile {
  Profile(const Reduced& problem, const Noise& noise, double log_size) {
    const double size = std::exp(log_size);
    double error = problem.residual;
    double error_slope = 0;
    double effective = 0;
    double log_determinant = 0;
    // B'B + size I = L D L' is found without a subtraction, and L y = explained is solved on the
    // way. A slope is a derivative by the logarithm of the size.
    double carried = 0;
    double carried_slope = 0;
    double y = 0;
    double y_slope = 0;
    for (Index i = 0; i < problem.explained.size(); ++i) {
      const double diagonal = problem.root.diagonal[i];
      const double beside = problem.root.beside[i];
      const double data = diagonal * diagonal + carried;
      const double inverse_pivot = 1 / (data + size);
      const double determined = (data - carried_slope) * inverse_pivot;
      const double pivot_slope = (size + carried_slope) * inverse_pivot;
      y += problem.explained[i];
      const double shrunk = y * (size * inverse_pivot);
      error += shrunk * y;
      error_slope += shrunk * (y * determined + 2 * y_slope);
      effective += determined;
      log_determinant += std::log1p(data / size);

      const double multiplier = diagonal * inverse_pivot * beside;
      carried = beside * beside * ((carried + size) * inverse_pivot);
      carried_slope = multiplier * diagonal * beside * pivot_slope;
      y_slope = multiplier * (y * pivot_slope - y_slope);
      y *= -multiplier;
    }
    const double spread = noise.spread(size, error);
    value = noise.log_evidence(size, error, log_determinant);
    slope = effective - error_slope / spread;
    if (noise.kind == Noise::Kind::tied) {
      slope += (error + noise.least_error) / spread - noise.count;
    }
  }

  double value;
  double slope;  // Twice the derivative.
};

}  // namespace

double Noise::spread(double size, double error) const {
  error += least_error;
  if (kind == Kind::known) return given;
  if (kind == Kind::tied) return given * size;
  if (kind == Kind::learnt) return error / count;
  return (2 * prior.rate + error) / (2 * prior.shape + count);
}

double Noise::log_evidence(double size, double error, double log_determinant) const {
  const double variance = spread(size, error);
  error += least_error;
  const double shared =
      -(log_determinant + count * std::log(2 * std::numbers::pi * weight * variance)) / 2;
  if (kind != Kind::averaged) return shared - error / variance / 2;
  const double shape = prior.shape + count / 2;
  return shared + log_gamma(shape) - log_gamma(prior.shape) - count / 2 * std::log(shape) -
         prior.shape * std::log1p(error / 2 / prior.rate);
}

double best_size(const Reduced& problem, const Noise& noise) {
  // A maximum is at least a few steps wide. Where the evidence levels off, as it does when the
  // features explain nothing or everything, the scan keeps the first size on the plateau.
  constexpr double step = 1;
  constexpr double least_gain = 1e-7;
  double top = 0;
  double bottom = 0;
  if (noise.kind == Noise::Kind::tied) {
    // The spread is no more than the whole mean square, and no less than its rounding.
    const double total = problem.residual + problem.explained.squaredNorm() + noise.least_error;
    top = std::log(total / noise.given) + 2 * step;
    bottom = std::log(noise.least_error / noise.given / noise.count) - step;
  } else if (problem.explained.size() > 0) {
    top = std::log(problem.root.eigenvalue_ceiling() * 1e12);
    bottom = std::log(problem.root.eigenvalue_floor() * 1e-36 / noise.weight);
  }
  bottom = std::max({bottom, std::log(problem.least_size), -700.0});
  top = std::max(top, bottom);
  require(top > -650 && top < 700,
          "the prior's precision is out of float64's range at the scale of X and y");

  double best = top;
  double best_value = -std::numeric_limits<double>::infinity();
  for (int steps = 0; top - steps * step >= bottom; ++steps) {
    const double value = Profile(problem, noise, top - steps * step).value;
    if (value > best_value + least_gain) {
      best = top - steps * step;
      best_value = value;
    }
  }

  double low = std::max(bottom, best - step);
  double high = best + step;
  if (Profile(problem, noise, low).slope > 0 && Profile(problem, noise, high).slope < 0) {
    for (int halving = 0; halving < 50; ++halving) {
      best = (low + high) / 2;
      (Profile(problem, noise, best).slope > 0 ? low : high) = best;
    }
  }
  return std::exp(best);
}

}  // namespace lineal
