// SmallSolver's route for any lane: elimination in double-double, with the rank rule.

#include "groups/small_solver.hpp"

namespace lineal {

/// Finds the column's row of L and returns its pivot. `total` gets its centred sum of squares.
[[gnu::flatten]] Pair<Vec> SmallSolver::eliminate(Index column, Vec* total) {
  const Index count = std::min(column, p_);
  Pair<Vec>* row = lower_row(count);
  Pair<Vec>* partial = partial_.data();
  Pair<Vec> pivot = centred(layout_.square(column), column, column);
  *total = pivot.hi + pivot.lo;
  for (Index k = 0; k < count; ++k) {
    const Pair<Vec>* earlier = lower_row(k);
    Pair<Vec> value = centred(layout_.product(column, k), column, k);
    for (Index m = 0; m < k; ++m) subtract_product(value, partial[m], earlier[m]);
    value = carried(value);
    partial[k] = value;
    row[k] = value * earlier[k];
    subtract_product(pivot, value, row[k]);
  }
  return carried(pivot);
}

[[gnu::flatten]] void SmallSolver::factor() {
  rank_ = Vec{};
  variances_[p_] = inverse_weight_;
  for (Index j = 0; j < p_; ++j) {
    if (j > 64) execution_.checkpoint();
    Vec total;
    Pair<Vec> pivot = eliminate(j, &total);
    if (options_.alpha > 0) pivot = pivot + penalty(j);

    // This row holds minus the column's coefficients on the earlier ones. Float64 will do for them.
    Vec* inverse = inverse_row(j);
    const Pair<Vec>* row = lower_row(j);
    for (Index k = 0; k < j; ++k) {
      const Vec* earlier = inverse_row(k);
      const Vec multiple = -row[k].hi;
      for (Index m = 0; m < k; ++m) inverse[m] = multiply_add(multiple, earlier[m], inverse[m]);
      inverse[k] = multiple;
    }
    Vec threshold = noise_[j];
    Vec origin = means_[j].hi;
    for (Index k = 0; k < j; ++k) {
      threshold = multiply_add(magnitude(inverse[k]), noise_[k], threshold);
      origin = multiply_add(inverse[k], means_[k].hi, origin);
    }
    const Bits kept = pivot.hi > threshold * threshold;
    const Pair<Vec> reciprocal = inverse_where(kept, pivot);
    lower_row(j)[j] = reciprocal;
    rank_ += kept ? broadcast(1.0) : Vec{};
    for (Index k = 0; k < j; ++k) variances_[k] += inverse[k] * reciprocal.hi * inverse[k];
    variances_[j] = kept ? reciprocal.hi : broadcast(not_a_number);
    variances_[p_] += origin * reciprocal.hi * origin;
  }
}

[[gnu::flatten]] SmallSolver::Squares SmallSolver::substitute(Index column) {
  Squares squares;
  squares.unexplained = eliminate(column, &squares.total).hi;
  Pair<Vec>* slopes = lower_row(p_);
  for (Index j = p_ - 1; j >= 0; --j) {
    const Pair<Vec> slope = slopes[j] = carried(slopes[j]);
    const Pair<Vec>* row = lower_row(j);
    for (Index k = 0; k < j; ++k) subtract_product(slopes[k], slope, row[k]);
  }
  return squares;
}

}  // namespace lineal
