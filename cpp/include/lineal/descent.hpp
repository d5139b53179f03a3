#pragma once

#include <optional>
#include <vector>

#include "lineal/design.hpp"
#include "lineal/problem.hpp"

// Descent minimises half the mean squared error over the intercept and the coefficients of the
// scaled features. Starting points and results are in the input's units.

namespace lineal {

enum class StopRule : std::uint8_t {
  gradient,  ///< No column's correlation with the residual is above tol x the target's deviation.
  step       ///< |step| < tol x |parameters before the step|.
};

struct DescentOptions {
  bool accelerated = true;
  std::optional<double> learning_rate;  ///< Multiplies the mean gradient; else 1 / curvature.
  Scaling scaling = Scaling::zscore;
  StopRule stop = StopRule::gradient;
  double tol = 1e-12;
  Index max_iterations = 100'000;
};

struct StochasticOptions {
  Index batch_size = 1;
  std::optional<double> learning_rate;  ///< Constant if given; else it starts stable and falls.
  Scaling scaling = Scaling::zscore;
  double tol = 1e-3;  ///< The relative fall in an epoch's loss that counts as progress.
  Index max_epochs = 10'000;
  std::optional<std::uint64_t> shuffle_seed;  ///< Rows are taken in order without one.
};

struct LinearFunction {
  MatrixXd coef;  ///< Features x targets.
  VectorXd intercept;
};

struct DescentFit {
  LinearFunction function;
  std::vector<double> loss_curve;  ///< After each iteration or during each epoch, over all targets.
  double learning_rate = 0;
  bool converged = false;
};

/// Batch descent. A learning rate that would diverge throws std::invalid_argument, which gives the
/// largest stable one. Running out of iterations does not throw.
[[nodiscard]] DescentFit descend(const Problem& problem, const DescentOptions& options,
                                 const LinearFunction& start, const Execution& execution);
[[nodiscard]] DescentFit descend(const Design& design, const DescentOptions& options,
                                 const LinearFunction& start);

/// What stochastic descent remembers of a stream: its weight and the statistics of its features.
struct StreamHistory {
  double rows = 0;
  double weight = 0;
  ColumnSummary summary;
};

/// Stochastic descent on one target, until the loss settles. Divergence throws as above.
/// Every epoch is added to `history`, so that a stream can go on from here.
[[nodiscard]] DescentFit descend_stochastic(const Design& design, const StochasticOptions& options,
                                            const LinearFunction& start, StreamHistory& history);

/// One epoch on the next batch of a stream, which is added to `history`.
[[nodiscard]] DescentFit descend_stream(const Design& batch, const StochasticOptions& options,
                                        const LinearFunction& start, StreamHistory& history);

}  // namespace lineal
