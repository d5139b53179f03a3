#pragma once

#include <span>
#include <vector>

#include "linalg/cholesky.hpp"
#include "lineal/problem.hpp"

namespace lineal {

/// gram + diag(penalty) in double-double, and a float64 factor of its `kept` rows and columns.
struct RoundedSystem {
  PackedSymmetric gram;
  const VectorXd& penalty;  ///< May be empty.
  const std::vector<Index>& kept;
  const Cholesky& factor;
};

/// Solves for up to `lanes` right-hand sides at the cost of one, correcting each solution by its
/// residual in double-double. The entries of columns that are not kept are zero.
void solve_by_refinement(const RoundedSystem& system, std::span<const PairView> sides,
                         std::span<PairVector> solutions);

}  // namespace lineal
