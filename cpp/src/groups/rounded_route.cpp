// SmallSolver's route for well-conditioned lanes: a factor in float64, and a step of refinement.

#include "groups/small_solver.hpp"

namespace lineal {

/// Returns the lanes in which this costs few digits, and no column comes near the rank rule even
/// if its sum of squares grows by this factor.
[[gnu::flatten]] Bits SmallSolver::factor_rounded(double growth) {
  const Index low = layout_.low_words();
  for (Index i = 0; i < p_; ++i) {
    Vec* row = rounded_.row(i);
    const Vec offset = -offsets_[i].hi;
    const auto entry = [&](Index place, Index j) {
      return multiply_add(offset, sums_[j].hi, field(place)) + field(place + low);
    };
    for (Index j = 0, first = layout_.product(i, 0); j < i; ++j) row[j] = entry(first + j, j);
    row[i] = entry(layout_.square(i), i) + penalty(i);
  }
  rounded_.factor(execution_);
  rounded_.find_inverse_diagonal(variances_.data(), execution_);
  for (Index j = 0; j < p_; ++j) estimate_[j] = means_[j].hi;
  rounded_.solve_lower(estimate_.data());

  Vec inflation{};
  Vec closeness{};
  variances_[p_] = inverse_weight_;
  for (Index j = 0; j < p_; ++j) {
    inflation += variances_[j] * (field(layout_.square(j)) + penalty(j));
    closeness += variances_[j] * noise_[j] * noise_[j];
    variances_[p_] += estimate_[j] * estimate_[j];
  }
  rank_ = broadcast(size_product(p_));
  return (inflation <= largest_mean_inflation * rank_) & (4 * growth * rank_ * closeness < 1);
}

/// Puts a target's centred cross products in partial_, and their high words in estimate_.
[[gnu::flatten]] void SmallSolver::centre_target(Index column) {
  for (Index j = 0; j < p_; ++j) {
    partial_[j] = carried(centred(layout_.product(column, j), column, j));
    estimate_[j] = partial_[j].hi;
  }
}

/// Puts in residuals_ what the slopes in estimate_ leave of partial_, and returns their objective.
[[gnu::flatten]] Pair<Vec> SmallSolver::find_residuals(Index column) {
  const Vec* slopes = estimate_.data();
  const Index low = layout_.low_words();
  // No sum of products exceeds the product of its columns' norms.
  Vec* bounds = correction_.data();
  Vec reach{};
  Pair<Vec> along_offsets;
  for (Index j = 0; j < p_; ++j) {
    bounds[j] = square_root(field(layout_.square(j)));
    reach += bounds[j] * magnitude(slopes[j]);
    subtract_product(along_offsets, offsets_[j], {slopes[j], Vec{}});
  }
  along_offsets = carried(along_offsets);
  BiasedSum* products = products_.data();
  for (Index j = 0; j < p_; ++j) bounds[j] *= reach;
  const auto entries_from = [&](Index place) {
    return [low, first = fields_.get() + place * lanes](Index j) {
      return Pair<Vec>{load(first + j * lanes), load(first + (j + low) * lanes)};
    };
  };
  multiply_symmetric(
      p_, entries_from(layout_.square(0)),
      [&](Index i) { return entries_from(layout_.product(i, 0)); }, slopes, bounds, products);
  // At b, the objective is total - b' (cross + residuals).
  Pair<Vec> objective = centred(layout_.square(column), column, column);
  for (Index j = 0; j < p_; ++j) {
    Pair<Vec> rest = partial_[j] - products[j].total(bounds[j]);
    subtract_product(rest, along_offsets, sums_[j]);
    subtract_product(rest, {penalty(j), Vec{}}, {slopes[j], Vec{}});
    residuals_[j] = carried(rest);
    subtract_product(objective, partial_[j] + residuals_[j], {slopes[j], Vec{}});
  }
  return objective;
}

/// One step squares the error, which the check in factor_rounded() has already made small.
[[gnu::flatten]] SmallSolver::Squares SmallSolver::refine(Index column) {
  centre_target(column);
  rounded_.solve_lower(estimate_.data());
  rounded_.solve_upper(estimate_.data());
  Pair<Vec> rest = find_residuals(column);
  for (Index j = 0; j < p_; ++j) correction_[j] = residuals_[j].hi;
  // The step takes its own square off the objective.
  rounded_.solve_lower(correction_.data());
  for (Index j = 0; j < p_; ++j) rest.lo -= correction_[j] * correction_[j];
  rounded_.solve_upper(correction_.data());
  for (Index j = 0; j < p_; ++j) lower_row(p_)[j] = exact_sum(estimate_[j], correction_[j]);
  return {total_squares(column), rest.hi + rest.lo};
}

}  // namespace lineal
