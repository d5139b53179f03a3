#pragma once

#include <map>

#include "lineal/validation.hpp"

namespace lineal {

/// The positions of the alphas at which a row all but alone determines some direction, as an
/// outlier or a category of one does.
using LoneRows = std::map<Index, std::vector<Index>>;

/// Calls report(row, position of the alpha, target, error) from a fit to all other rows. `scales`
/// are those of penalty_scales().
void refit_without(const LoneRows& lone, const Matrix& x, const Matrix& y, const Weights& weights,
                   bool fit_intercept, const VectorXd& alphas, const VectorXd& scales,
                   const Execution& execution,
                   const std::function<void(Index, Index, Index, double)>& report);

}  // namespace lineal
