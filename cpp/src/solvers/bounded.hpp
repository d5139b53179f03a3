#pragma once

#include "lineal/problem.hpp"

namespace lineal {

/// Minimises the Problem's quadratic plus sum_j penalty_j b_j^2 within bounds, by an active-set
/// method. Everything is scaled; `penalty` may be empty. `coef` comes in as the free minimum.
void solve_bounded(const Problem& problem, Index target, const VectorXd& penalty,
                   const VectorXd& lower, const VectorXd& upper, PairVector& coef,
                   const Execution& execution);

}  // namespace lineal
