#pragma once

#include <map>
#include <vector>

#include "lineal/least_squares.hpp"

namespace lineal {

/// The targets that share each alpha, and so a factorisation. The largest alpha comes first, so
/// that what is left of the rank at the end is that of the least penalised fit.
[[nodiscard]] inline std::map<double, std::vector<Index>, std::greater<>> targets_by_alpha(
    const LeastSquaresOptions& options, Index targets) {
  std::map<double, std::vector<Index>, std::greater<>> groups;
  for (Index k = 0; k < targets; ++k) groups[options.alpha_of(k)].push_back(k);
  return groups;
}

[[nodiscard]] inline VectorXd penalty_factors(const LeastSquaresOptions& options, Index features) {
  return options.penalty_factor.size() > 0 ? options.penalty_factor : VectorXd::Ones(features);
}

/// Checks the options of a solver that reads the rows, and starts its result at zero.
[[nodiscard]] LeastSquaresFit start_fit(const Design& design, const LeastSquaresOptions& options);

/// Fills in the intercepts and residuals that go with the coefficients.
void finish_fit(const Design& design, LeastSquaresFit& fit);

}  // namespace lineal
