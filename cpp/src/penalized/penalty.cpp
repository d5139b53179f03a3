#include "penalized/penalty.hpp"

namespace lineal {
namespace {

// Under a penalty with q just above 1, coefficients reach this small and then underflow.
constexpr double negligible = 0x1p-500;

double finite(double value) { return std::min(value, std::numeric_limits<double>::max()); }

}  // namespace

Penalty::Penalty(const PenalizedOptions& options, const VectorXd& ratios, const VectorXd& lengths,
                 double unit, Index width)
    : width_(width),
      q_(options.q),
      l1_ratio_(options.l1_ratio),
      tol_(options.tol),
      jump_(q_ < 1 ? (2 - q_) / (2 - 2 * q_) * std::pow(2 * (1 - q_) / q_, 1 / (2 - q_)) : 0),
      scales_(ratios.size()),
      weights_(ratios.size()),
      ridges_(l1_ratio_ < 1 ? ratios.size() : 0),
      lower_(options.lower),
      upper_(options.upper) {
  for (Index j = 0; j < ratios.size(); ++j) {
    const double factor = options.penalty_factor.size() > 0 ? options.penalty_factor[j] : 1;
    const double scale = finite(ratios[j] / unit);
    const double power =
        q_ == 1 ? scale : std::exp(q_ * std::log(ratios[j]) + (q_ - 2) * std::log(unit));
    scales_[j] = scale * (l1_ratio_ > 0 ? l1_ratio_ : 1);
    weights_[j] = finite(finite(power) * l1_ratio_ * factor);
    if (l1_ratio_ < 1)
      ridges_[j] = finite(finite(ratios[j] * ratios[j]) * (1 - l1_ratio_) * factor);
    if (lower_.size() == 0) continue;
    lower_[j] = lower_[j] * lengths[j] / unit;
    upper_[j] = upper_[j] * lengths[j] / unit;
  }
}

/// The largest t with t + slope(t) = distance, or 0 if there is none. In log t the left side is
/// convex, so Newton's method falls straight to it from above.
double Penalty::power_root(Index j, double distance) const {
  double t = distance;
  if (weight(j) == 0) return t;
  if (q_ > 1) t = std::min(t, std::pow(distance / weight(j), 1 / (q_ - 1)));
  for (int steps = 0; steps < 100 && t > negligible; ++steps) {
    const double resistance = slope(j, t);
    const double derivative = t + (q_ - 1) * resistance;
    if (derivative <= 0) return 0;
    const double fall = (t + resistance - distance) / derivative;
    t *= std::exp(-fall);
    if (fall < 0x1p-30) break;
  }
  return t > negligible ? t : 0;
}

void Penalty::curved_shrink(Index j, double* point) const {
  const double distance = length(point);
  if (width_ > 1) {
    const double share = distance > weight(j) ? 1 - weight(j) / distance : 0;
    for (Index k = 0; k < width_; ++k) point[k] = point[k] * share + 0.0;
    return;
  }
  const double least = clamp(j, 0);
  const bool stays = least == 0 && distance <= threshold(j);
  const double root = stays ? 0 : clamp(j, std::copysign(power_root(j, distance), *point) + 0.0);
  const auto cost = [&](double coef) {
    return coef * (coef / 2 - *point) + value(j, std::abs(coef));
  };
  *point = is_convex() || cost(root) < cost(least) ? root : least;
}

double Penalty::curved_violation(Index j, const double* row, const double* pull) const {
  const double t = length(row);
  if (width_ > 1) {
    if (t == 0) return std::max(0.0, length(pull) - weight(j));
    double sum = 0;
    for (Index k = 0; k < width_; ++k) {
      const double net = pull[k] - weight(j) * row[k] / t;
      sum += net * net;
    }
    return std::sqrt(sum);
  }
  if (t == 0 || !is_convex()) {
    double best = *row + *pull;
    curved_shrink(j, &best);
    if (best == *row) return 0;
    // Without convexity a jump to or from zero can pay, even where the slopes balance.
    if (!is_convex() && (best == 0 || t == 0)) return std::abs(best - *row);
  }
  return net_pull(j, *row, *pull);
}

double Penalty::entry_alpha(Index j, const double* pull) const {
  const double force = force_on_zero(j, pull);
  const double weight = l1_ratio_ > 0 ? weights_[j] : ridges_[j];
  if (force == 0 || weight == 0) return 0;
  if (makes_zeros()) return (q_ == 1 ? force : std::pow(force / jump_, 2 - q_)) / weight;
  return 0.99 * force / std::pow(0.01 * force, l1_ratio_ > 0 ? q_ - 1 : 1) / weight;
}

double Penalty::feasible_share(Index j, const double* pull) const {
  const bool linear = q_ == 1 && ridge(j) == 0 && weight(j) > 0;
  const bool bounded = std::isfinite(*pull > 0 ? upper(j) : lower(j));
  return linear && !bounded ? std::min(1.0, weight(j) / length(pull)) : 1;
}

double Penalty::gap(Index j, const double* row, const double* pull, double share) const {
  const double own = value(j, length(row)) - share * dot(row, pull);
  if (width_ > 1) return weight(j) > 0 ? own : 0;
  // The conjugate is the most that pull x coefficient can exceed the penalty by.
  const double force = share * std::abs(*pull);
  double best = 0;
  if (q_ > 1 && force > 0) best = std::pow(force / weight(j), 1 / (q_ - 1));
  if (q_ == 1 && force > weight(j)) best = (force - weight(j)) / ridge(j);
  best = clamp(j, std::copysign(best, *pull));
  // Only rounding, or the last of an unpenalised column's pull, is left to make it unbounded.
  if (std::isinf(best)) return weight(j) > 0 ? own : 0;
  return own + share * *pull * best - value(j, std::abs(best));
}

}  // namespace lineal
