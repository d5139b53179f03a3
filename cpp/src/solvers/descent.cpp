#include "lineal/descent.hpp"

#include "solvers/quadratic.hpp"

namespace lineal {
namespace {

/// The targets' side of the loss, in the input's units.
struct Targets {
  VectorXd centre;
  VectorXd norm;   ///< The root mean square about the centre.
  MatrixXd cross;  ///< The mean products with the scaled features.
};

struct Run {
  std::vector<double> losses;
  bool converged = false;
};

/// Nesterov's method, restarted whenever the momentum points uphill. Without momentum it is plain
/// gradient descent. The gradient is linear, so one product per iteration serves both.
Run iterate(const Hessian& hessian, const DescentSpace& space, const Targets& targets, Index k,
            double rate, const DescentOptions& options, LinearFunction& function,
            const Execution& execution) {
  const Index size = space.features() + 1;
  const double unit = unit_above(targets.norm[k]);
  const double norm = targets.norm[k] / unit;
  const double centre = targets.centre[k] / unit;
  VectorXd cross(size);
  cross << targets.cross.col(k) / unit, 0;
  const VectorXd inverse_norms =
      (space.squares.array() > 0).select(space.squares.cwiseSqrt().cwiseInverse(), 0.0);

  VectorXd theta = space.to_parameters(function, k, targets.centre[k], unit);
  const double gradient_limit = options.tol * (norm > 0 ? norm : theta.norm());
  VectorXd gradient(size);
  hessian(theta, gradient);
  gradient -= cross;
  VectorXd step = VectorXd::Zero(size);
  VectorXd earlier_gradient = gradient;
  VectorXd reached(size);
  double since_restart = 0;

  Run run;
  for (Index iteration = 1; iteration <= options.max_iterations && !run.converged; ++iteration) {
    if (size > 64 || iteration % 1024 == 0) execution.checkpoint();
    const double momentum = options.accelerated ? since_restart / (since_restart + 3) : 0;
    double uphill = 0;
    if (momentum == 0) {
      step = -rate * gradient;
    } else {
      earlier_gradient = gradient + momentum * (gradient - earlier_gradient);
      step = momentum * step - rate * earlier_gradient;
      uphill = earlier_gradient.dot(step);
    }
    since_restart = uphill > 0 ? 0 : since_restart + 1;
    if (options.stop == StopRule::step) {
      const double intercept = theta[size - 1] + centre;
      const double length = theta.head(size - 1).squaredNorm() + intercept * intercept;
      const double moved = step.squaredNorm();
      run.converged = moved == 0 || moved < options.tol * options.tol * length;
    }
    theta += step;

    hessian(theta, reached);
    earlier_gradient.swap(gradient);
    gradient = reached - cross;
    run.losses.push_back(std::max(0.0, theta.dot(gradient - cross) + norm * norm) / 2 * unit *
                         unit);
    if (options.stop == StopRule::gradient) {
      run.converged = gradient.cwiseProduct(inverse_norms).cwiseAbs().maxCoeff() <= gradient_limit;
    }
  }
  space.store(theta, targets.centre[k], unit, k, function);
  return run;
}

DescentFit descend(const Hessian& hessian, const DescentSpace& space, const Targets& targets,
                   const DescentOptions& options, const LinearFunction& start,
                   const Execution& execution) {
  const Index count = targets.centre.size();
  const Index size = space.features() + 1;
  validate_start(start, space.features(), count);
  const double curvature =
      largest_curvature(hessian, size, options.learning_rate ? 1e-7 : 1e-3, execution);
  DescentFit fit{
      start, {}, options.learning_rate.value_or(curvature > 0 ? 1 / curvature : 1), true};
  // Momentum near one narrows the range of stable steps.
  require_stable(fit.learning_rate, (options.accelerated ? 4.0 / 3 : 2.0) / curvature);

  const int workers = execution.workers(count, 1000 * size_product(count, size, size));
  std::vector<Run> runs(Execution::reduction_slots(workers));
  double finished_loss = 0;
  execution.reduce(
      count, workers,
      [&](Index k, int /*worker*/, int slot) {
        runs[slot] = iterate(hessian, space, targets, k, fit.learning_rate, options, fit.function,
                             execution);
      },
      [&](int slot) {
        // A target that has stopped keeps its last loss.
        const Run& run = runs[slot];
        fit.converged = fit.converged && run.converged;
        if (run.losses.empty()) return;
        fit.loss_curve.resize(std::max(fit.loss_curve.size(), run.losses.size()), finished_loss);
        for (std::size_t i = 0; i < fit.loss_curve.size(); ++i) {
          fit.loss_curve[i] += run.losses[std::min(i, run.losses.size() - 1)];
        }
        finished_loss += run.losses.back();
      });
  return fit;
}

}  // namespace

DescentFit descend(const Problem& problem, const DescentOptions& options,
                   const LinearFunction& start, const Execution& execution) {
  const bool centred = problem.fit_intercept();
  const DescentSpace space(problem.summary(), options.scaling, centred);
  const ColumnSummary y = problem.moments().summary({problem.features(), problem.targets()});
  const Targets targets{y.origins(Scaling::zscore, centred), y.norms(centred),
                        problem.dense_cross(space.scales)};
  return descend(hessian_of(problem, space), space, targets, options, start, execution);
}

DescentFit descend(const Design& design, const DescentOptions& options,
                   const LinearFunction& start) {
  const DescentSpace space(design.summary(), options.scaling, design.fit_intercept());
  const Targets targets{
      design.target_centre(), design.targets().colwise().stableNorm(),
      space.scales.cwiseInverse().asDiagonal() * design.transposed_times(design.targets())};
  return descend(hessian_of(design, space), space, targets, options, start, design.execution());
}

}  // namespace lineal
