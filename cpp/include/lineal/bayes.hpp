#pragma once

#include <optional>
#include <vector>

#include "lineal/execution.hpp"
#include "lineal/problem.hpp"

namespace lineal {

/// A Gamma distribution over the noise's precision.
struct Gamma {
  double shape = 0;
  double rate = 0;
};

/// A Gaussian prior on the slopes, and what is known of the noise. The intercept's prior is flat.
struct BayesOptions {
  enum class Learn : std::uint8_t {
    nothing,    ///< `precision` is the prior's.
    shared,     ///< One precision for all slopes, by maximum evidence.
    relevance,  ///< One for each slope, by maximum evidence.
  };

  Learn learn = Learn::shared;
  MatrixXd precision;  ///< Of the slopes of the scaled features: a diagonal as one column, or all.
  Scaling scaling = Scaling::none;
  MatrixXd mean;             ///< Features x targets, in the input's units.
  VectorXd noise_precision;  ///< One per target. If empty and without noise_prior, it is learnt.
  std::optional<Gamma> noise_prior;  ///< Makes `precision` a multiple of the noise's precision.

  /// Throws std::invalid_argument for shapes that do not suit the problem.
  void validate(Index features, Index targets) const;
};

/// What the rows say of one target's coefficients, in the input's units.
struct Posterior {
  VectorXd coef;
  double intercept = 0;
  MatrixXd root;  ///< Lower triangular, with root' root the slopes' covariance (or Student scale).
  VectorXd prior_precision;  ///< The diagonal of the prior's; infinite for a pruned feature.
  double noise_deviation = 0;
  double log_evidence = 0;
  double effective_parameters = 0;  ///< How many slopes the data, and not the prior, determine.
  bool converged = true;
};

/// One Posterior per target, each with its own precisions. A weight counts as repeats of its row.
[[nodiscard]] std::vector<Posterior> solve_bayes(const Problem& problem,
                                                 const BayesOptions& options,
                                                 const Execution& execution);

/// |root (x - centre) / unit|^2 for each row x, where `upper` is the transpose of a lower
/// triangular root like a Posterior's. Throws std::invalid_argument if `x` holds a NaN or an
/// infinity.
[[nodiscard]] VectorXd variances_along(const Matrix& x, const VectorView& centre,
                                       const MatrixView& upper, double unit,
                                       const Execution& execution);

}  // namespace lineal
