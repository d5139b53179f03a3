#include "bayes/evidence.hpp"

#include <limits>
#include <numbers>

#include "kernels/pair_ops.hpp"

namespace lineal {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// std::lgamma writes a global, so threads cannot share it.
double log_gamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

/// The evidence as a function of the logarithm of the penalty's size.
struct Profile {
  Profile(const Diagonalised& problem, const Noise& noise, double log_size) {
    const double size = std::exp(log_size);
    double error = problem.residual;
    double error_slope = 0;
    double effective = 0;
    double log_determinant = 0;
    for (Index i = 0; i < problem.eigenvalues.size(); ++i) {
      const double ratio = problem.eigenvalues[i] / size;
      const double shrunk = 1 / (1 + ratio);
      error += problem.explained[i] * shrunk;
      error_slope += problem.explained[i] * shrunk * (ratio * shrunk);
      effective += ratio * shrunk;
      log_determinant += std::log1p(ratio);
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

/// The gram bordered by the target, with the features in the model swept out, in double-double.
///
/// For a feature in the model, the diagonal holds minus its entry of (G + P)^-1 and the border its
/// coefficient. For one outside, they hold what the model leaves of its square and of its product
/// with the target. The corner is the error. Each change to a penalty is one update of rank one.
class SweptGram {
 public:
  SweptGram(PackedSymmetric gram, PairView cross, DoubleDouble square)
      : features_(gram.size),
        entries_((features_ + 1) * (features_ + 2) / 2),
        column_(features_ + 1),
        penalty_(VectorXd::Constant(features_, infinity)) {
    for (Index i = 0; i < features_; ++i) {
      for (Index j = 0; j <= i; ++j) set(i, j, gram(i, j));
      set(features_, i, cross[i]);
    }
    set(features_, features_, square);
  }

  [[nodiscard]] const VectorXd& penalty() const { return penalty_; }
  [[nodiscard]] double error() const { return std::max(0.0, at(features_, features_).hi); }

  /// What the other features leave of this one's square, and of its product with the target.
  [[nodiscard]] std::pair<double, double> left_over(Index j) const {
    if (penalty_[j] == infinity) return {at(j, j).hi, at(features_, j).hi};
    const DoubleDouble pivot = DoubleDouble{-1} / at(j, j);
    return {(pivot + -penalty_[j]).hi, at(features_, j).hi * pivot.hi};
  }

  void set_penalty(Index j, double penalty) {
    for (Index i = 0; i <= features_; ++i) column_.set(i, at(i, j));
    const double before = std::exchange(penalty_[j], penalty);
    const DoubleDouble one{1};
    // The rest gains factor x column column', and the column is multiplied by `scale`.
    DoubleDouble factor;
    DoubleDouble scale;
    DoubleDouble diagonal;
    if (before == infinity) {
      scale = one / (column_[j] + penalty);
      factor = diagonal = -scale;
    } else if (penalty == infinity) {
      factor = scale = -one / column_[j];
      diagonal = scale + -before;
    } else {
      const DoubleDouble change = exact_sum(penalty, -before);
      scale = one / (one - change * column_[j]);
      factor = change * scale;
      diagonal = column_[j] * scale;
    }
    for (Index i = 0; i <= features_; ++i) {
      add_multiple(entries_.slice() + place(i, 0), factor * column_[i], column_.view(), i + 1);
    }
    for (Index i = 0; i <= features_; ++i) set(i, j, i == j ? diagonal : column_[i] * scale);
  }

 private:
  static Index place(Index i, Index j) {
    return std::max(i, j) * (std::max(i, j) + 1) / 2 + std::min(i, j);
  }
  [[nodiscard]] DoubleDouble at(Index i, Index j) const { return entries_[place(i, j)]; }
  void set(Index i, Index j, DoubleDouble value) { entries_.set(place(i, j), value); }

  Index features_;
  PairVector entries_;
  PairVector column_;
  VectorXd penalty_;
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

double best_size(const Diagonalised& problem, const Noise& noise) {
  // A maximum is at least a few steps wide. Where the evidence levels off, as it does when the
  // features explain nothing or everything, the scan keeps the first size on the plateau.
  constexpr double step = 1;
  constexpr double least_gain = 1e-7;
  const Eigen::ArrayXd& eigenvalues = problem.eigenvalues;
  double top = 0;
  double bottom = 0;
  if (noise.kind == Noise::Kind::tied) {
    // The spread is no more than the whole mean square, and no less than its rounding.
    const double total = problem.residual + problem.explained.sum() + noise.least_error;
    top = std::log(total / noise.given) + 2 * step;
    bottom = std::log(noise.least_error / noise.given / noise.count) - step;
  } else if (eigenvalues.size() > 0) {
    top = std::log(eigenvalues.maxCoeff() * 1e12);
    bottom = std::log(eigenvalues.minCoeff() * 1e-36 / noise.weight);
  }
  bottom = std::max({bottom, std::log(problem.least_size), -600.0});
  top = std::max(std::min(top, 600.0), bottom);

  double best = top;
  double best_value = -infinity;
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

// Tipping and Faul (2003) give the best penalty for one feature in closed form. Each step makes the
// change that gains most, so the order of the columns does not matter.
bool determine_relevance(PackedSymmetric gram, PairView cross, DoubleDouble square,
                         const Noise& noise, VectorSlice penalty, const Execution& execution) {
  // The least shares of a feature's square that its penalty may be. Collinear features start in the
  // model together, so the first is the larger.
  constexpr double starting_share = 1e-10;
  constexpr double least_share = 1e-18;
  const Index features = gram.size;
  require_memory(8 * size_product(features, features), "relevance determination");
  SweptGram swept(gram, cross, square);
  for (Index j = 0; j < features; ++j) {
    execution.checkpoint();
    const double least = starting_share * gram(j, j).hi;
    if (least > 0) swept.set_penalty(j, std::max(penalty[j], least));
  }

  bool converged = false;
  for (Index steps = 0; !converged && steps < 10'000 + 200 * features; ++steps) {
    execution.checkpoint();
    // With as many features as rows, the evidence can creep up for ever as the noise shrinks.
    const double least_gain = steps < 300 + 30 * features ? 1e-10 : 1e-5;
    // The error is a difference here, so it has half the digits that it has elsewhere.
    const double spread = noise.spread(1, swept.error() + 1e-24 * square.hi);
    Index chosen = 0;
    double chosen_penalty = infinity;
    double chosen_gain = 0;
    for (Index j = 0; j < features; ++j) {
      const auto [rest, product] = swept.left_over(j);
      const double least = least_share * gram(j, j).hi;
      const double signal = product * product / spread;
      const double best = rest > 1e-8 * least && signal > rest
                              ? std::max(least, rest * rest / (signal - rest))
                              : infinity;
      if (best == swept.penalty()[j]) continue;
      const double before = 1 / swept.penalty()[j];
      const double after = 1 / best;
      const double change = (after - before) / (1 + before * rest);
      const double gain =
          signal * change / (1 + after * rest) - std::log((1 + after * rest) / (1 + before * rest));
      // A feature that should go does so however little that gains, which makes its zero exact.
      if (const double worth = best == infinity ? std::max(gain, 2 * least_gain) : gain;
          worth > chosen_gain) {
        chosen = j;
        chosen_penalty = best;
        chosen_gain = worth;
      }
    }
    converged = chosen_gain < least_gain;
    if (!converged) swept.set_penalty(chosen, chosen_penalty);
  }
  penalty = swept.penalty();
  return converged;
}

}  // namespace lineal
