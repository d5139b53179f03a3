#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "lineal/penalized.hpp"

namespace lineal {

/// The penalty and bounds in the solver's coordinates, where columns and targets have unit length.
///
/// Each feature has a *row* of width() coefficients, and its penalty is a function of the row's
/// length. A row is *free* where the penalty is smooth and no bound is met. Wide rows have no
/// bounds.
class Penalty {
 public:
  static constexpr double infinity = std::numeric_limits<double>::infinity();

  /// `ratios` are the features' scales over their lengths, and `unit` is the targets' length.
  Penalty(const PenalizedOptions& options, const VectorXd& ratios, const VectorXd& lengths,
          double unit, Index width);

  void set_alpha(double alpha) { alpha_ = alpha; }

  [[nodiscard]] double tol() const { return tol_; }
  [[nodiscard]] Index width() const { return width_; }
  [[nodiscard]] bool makes_zeros() const { return q_ <= 1 && l1_ratio_ > 0; }
  [[nodiscard]] bool keeps_all() const { return !makes_zeros() && alpha_ > 0; }
  [[nodiscard]] bool is_convex() const { return q_ >= 1; }

  /// Whether shrink() has a closed form.
  [[nodiscard]] bool has_quick_shrink() const { return q_ == 1; }

  /// Whether the penalty is a quadratic in the free rows, so that one Newton step is exact.
  [[nodiscard]] bool is_quadratic() const { return q_ == 1 && width_ == 1; }
  [[nodiscard]] bool is_lasso() const { return is_quadratic() && l1_ratio_ == 1; }

  [[nodiscard]] double length(const double* row) const {
    return width_ == 1 ? std::abs(*row) : std::sqrt(dot(row, row));
  }
  [[nodiscard]] double lower(Index j) const { return lower_.size() > 0 ? lower_[j] : -infinity; }
  [[nodiscard]] double upper(Index j) const { return upper_.size() > 0 ? upper_[j] : infinity; }
  [[nodiscard]] double clamp(Index j, double value) const {
    return std::clamp(value, lower(j), upper(j));
  }

  [[nodiscard]] double value(Index j, double t) const {
    return q_ == 1 ? (weight(j) + ridge(j) * t / 2) * t : weight(j) * std::pow(t, q_) / q_;
  }
  [[nodiscard]] double slope(Index j, double t) const {
    if (q_ == 1) return weight(j) + ridge(j) * t;
    return t > 0 ? weight(j) * std::pow(t, q_ - 1) : 0;
  }

  /// The second derivative; for a wide row, the one across it, since there is none along it.
  [[nodiscard]] double curvature(Index j, double t) const {
    if (is_quadratic()) return ridge(j);
    return t > 0 ? (width_ > 1 ? 1 : q_ - 1) * slope(j, t) / t : 0;
  }

  /// The strongest pull under which a row stays at zero.
  [[nodiscard]] double threshold(Index j) const {
    return q_ == 1 ? weight(j) : q_ > 1 ? 0 : jump_ * std::pow(weight(j), 1 / (2 - q_));
  }

  /// The size of a pull on a row of zeros, or 0 if a bound holds against it.
  [[nodiscard]] double force_on_zero(Index j, const double* pull) const {
    return is_held(j, 0, *pull) ? 0 : length(pull);
  }

  /// The largest violation() that counts as none, rounding apart.
  [[nodiscard]] double tolerance(Index j) const {
    return tol_ * std::min(alpha_ > 0 ? alpha_ * scales_[j] : 1,
                           q_ == 1 && l1_ratio_ > 0 && alpha_ > 0 ? 1 : tol_);
  }

  /// The distance from the pull to those that the penalty and bounds can balance.
  [[nodiscard]] double violation(Index j, const double* row, const double* pull) const {
    if (!is_quadratic()) return curved_violation(j, row, pull);
    return net_pull(j, *row, *pull);
  }

  /// Overwrites `point` with the row that minimises its penalty plus half the squared distance.
  void shrink(Index j, double* point) const {
    if (!is_quadratic()) {
      curved_shrink(j, point);
      return;
    }
    const double excess = std::max(0.0, std::abs(*point) - weight(j));
    *point = clamp(j, std::copysign(excess / (1 + ridge(j)), *point) + 0.0);
  }

  [[nodiscard]] bool is_free(Index j, const double* row) const {
    const double t = length(row);
    if (*row == lower(j) || *row == upper(j) || (t == 0 && has_kink(j))) return false;
    // A coefficient this stiff hardly feels the others, and a Newton step would overshoot it.
    return q_ == 1 || curvature(j, t) < 0x1p10;
  }

  /// How far a free row can go along `step`, as a multiple of it, before it stops being free.
  [[nodiscard]] double room(Index j, const double* row, const double* step) const {
    if (width_ == 1) return *step == 0 ? infinity : (stop(j, *row, *step) - *row) / *step;
    const double along = dot(row, step);
    return along < 0 && has_kink(j) ? -dot(row, row) / along : infinity;
  }

  /// Where each coefficient of that row then is.
  [[nodiscard]] double stop(Index j, double coef, double step) const {
    if (width_ > 1) return 0;
    if (step > 0) return coef < 0 && has_kink(j) ? std::min(0.0, upper(j)) : upper(j);
    return coef > 0 && has_kink(j) ? std::max(0.0, lower(j)) : lower(j);
  }

  /// The alpha at which this pull moves a row off zero or, if any does, a hundredth of the way.
  [[nodiscard]] double entry_alpha(Index j, const double* pull) const;

  /// The largest share of the pull for which gap() is finite.
  [[nodiscard]] double feasible_share(Index j, const double* pull) const;

  /// The row's part of the duality gap, at this share of the residual.
  [[nodiscard]] double gap(Index j, const double* row, const double* pull, double share) const;

  [[nodiscard]] double dot(const double* a, const double* b) const {
    double sum = 0;
    for (Index k = 0; k < width_; ++k) sum += a[k] * b[k];
    return sum;
  }

 private:
  // Past this a coefficient is zero for all purposes, and products of weights stay finite.
  static constexpr double heaviest = 0x1p400;

  [[nodiscard]] double weight(Index j) const { return std::min(heaviest, alpha_ * weights_[j]); }
  [[nodiscard]] double ridge(Index j) const {
    return ridges_.size() > 0 ? std::min(heaviest, alpha_ * ridges_[j]) : 0;
  }
  [[nodiscard]] bool has_kink(Index j) const { return q_ < 2 && weight(j) > 0; }
  [[nodiscard]] bool is_held(Index j, double coef, double pull) const {
    return lower_.size() > 0 && (pull > 0 ? coef >= upper_[j] : coef <= lower_[j]);
  }

  /// The violation of one coefficient under a convex penalty.
  [[nodiscard]] double net_pull(Index j, double coef, double pull) const {
    const double resistance = slope(j, std::abs(coef));
    const double net = coef != 0 ? pull - std::copysign(resistance, coef)
                                 : std::copysign(std::max(0.0, std::abs(pull) - resistance), pull);
    return is_held(j, coef, net) ? 0 : std::abs(net);
  }

  [[nodiscard]] double curved_violation(Index j, const double* row, const double* pull) const;
  void curved_shrink(Index j, double* point) const;
  [[nodiscard]] double power_root(Index j, double distance) const;

  Index width_;
  double q_;
  double l1_ratio_;
  double tol_;
  double jump_;  // For q < 1, the threshold at a weight of one.
  double alpha_ = 0;
  VectorXd scales_;   // These three are per unit of alpha; the first has no penalty factor.
  VectorXd weights_;  // Of t^q / q.
  VectorXd ridges_;   // Of t^2 / 2; empty if there is no such term.
  VectorXd lower_;
  VectorXd upper_;
};

}  // namespace lineal
