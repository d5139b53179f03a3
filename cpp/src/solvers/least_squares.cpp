#include "lineal/least_squares.hpp"

#include "lineal/gram_factor.hpp"
#include "runtime/message.hpp"
#include "solvers/bounded.hpp"
#include "solvers/target_groups.hpp"

namespace lineal {
namespace {

/// The ridge penalty on the scaled coefficients.
///
/// On a column of tiny scale it would overflow. Such a column has no effect on the others, so the
/// penalty is capped, and its coefficient is corrected afterwards.
struct ScaledPenalty {
  static constexpr double cap = 0x1p400;

  ScaledPenalty(const Problem& problem, const LeastSquaresOptions& options, double alpha) {
    if (alpha == 0) return;
    const Moments& moments = problem.moments();
    unscaled = penalty_factors(options, problem.features()) * (alpha / moments.weight().hi);
    values.resize(problem.features());
    for (Index j = 0; j < values.size(); ++j) {
      values[j] = std::min(cap, unscaled[j] / moments.unit(j) / moments.unit(j));
    }
  }

  void correct(const Problem& problem, Index target, const PairVector& scaled,
               VectorSlice coef) const {
    const Moments& moments = problem.moments();
    for (Index j = 0; j < values.size(); ++j) {
      if (values[j] < cap) continue;
      coef[j] = scaled[j].hi * cap * moments.unit(j) / unscaled[j] *
                moments.unit(problem.features() + target);
    }
  }

  VectorXd unscaled;
  VectorXd values;
};

}  // namespace

void LeastSquaresOptions::validate(Index features, Index targets) const {
  require(alpha.size() == 0 || alpha.size() == targets, "alpha has ", alpha.size(), " values for ",
          targets, " targets");
  require(penalty_factor.size() == 0 || penalty_factor.size() == features, "penalty_factor has ",
          penalty_factor.size(), " values for ", features, " features");
  require(lower.size() == upper.size() && (lower.size() == 0 || lower.size() == features),
          "bounds must have one value per feature");
  require(alpha.allFinite() && (alpha.array() >= 0).all(), "alpha must be finite and not negative");
  require(penalty_factor.allFinite() && (penalty_factor.array() >= 0).all(),
          "penalty_factor must be finite and not negative");
  require((lower.array() <= upper.array()).all(), "bounds must have each lower <= upper");
}

LeastSquaresFit start_fit(const Design& design, const LeastSquaresOptions& options) {
  options.validate(design.features(), design.targets().cols());
  require(options.lower.size() == 0, "this solver takes no bounds");
  require_memory(8 * size_product(design.features(), design.targets().cols()), "the coefficients");
  LeastSquaresFit fit;
  fit.coef = MatrixXd::Zero(design.features(), design.targets().cols());
  return fit;
}

void finish_fit(const Design& design, LeastSquaresFit& fit) {
  fit.intercept = design.intercepts(fit.coef);
  fit.rss = design.residual_sums_of_squares(fit.coef);
}

LeastSquaresFit solve_cholesky(const Problem& problem, const LeastSquaresOptions& options,
                               const Execution& execution) {
  const Index p = problem.features();
  options.validate(p, problem.targets());
  LeastSquaresFit fit;
  fit.coef.resize(p, problem.targets());
  fit.intercept.resize(problem.targets());
  fit.rss.resize(problem.targets());
  const VectorXd noise = problem.noise();

  for (const auto& group : targets_by_alpha(options, problem.targets())) {
    const std::vector<Index>& targets = group.second;
    const ScaledPenalty penalty(problem, options, group.first);
    const GramFactor factor(
        problem.gram(), penalty.values, noise, problem.least_eigenvalue(), execution,
        targets.size() > 3 ? GramFactor::Goal::many_solutions : GramFactor::Goal::solutions);
    std::optional<NullSpace> null_space;
    if (options.collinear == Collinear::min_norm && factor.rank() < p) {
      null_space.emplace(factor, problem.units().cwiseInverse(), execution);
    }
    const bool bounded = options.lower.size() > 0;
    const auto finish_target = [&](Index k, PairVector& scaled) {
      if (null_space) null_space->shorten(scaled.slice());
      if (bounded) {
        solve_bounded(problem, k, penalty.values, problem.to_scaled(options.lower, k).hi(),
                      problem.to_scaled(options.upper, k).hi(), scaled, execution);
      }
      fit.coef.col(k) = problem.from_scaled(scaled.view(), k);
      penalty.correct(problem, k, scaled, fit.coef.col(k));
      fit.intercept[k] = problem.intercept(scaled.view(), k);
      fit.rss[k] = problem.residual_sum_of_squares(
          null_space || bounded ? problem.scaled_error(scaled.view(), k)
                                : problem.scaled_error_at_minimum(scaled.view(), penalty.values, k),
          k);
    };
    const Index count = std::ssize(targets);
    execution.for_ranges(count, 8, 16 * size_product(count, p + 8, p + 32), [&](Range range) {
      std::vector<PairView> sides(range.count);
      for (Index i = 0; i < range.count; ++i) sides[i] = problem.cross(targets[range.first + i]);
      std::vector<PairVector> solutions = factor.solve(sides);
      for (Index i = 0; i < range.count; ++i) finish_target(targets[range.first + i], solutions[i]);
    });
    fit.rank = factor.rank();
    fit.dependent = factor.dependent();
    fit.borderline = factor.borderline();
  }
  return fit;
}

}  // namespace lineal
