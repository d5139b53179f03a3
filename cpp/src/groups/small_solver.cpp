#include "groups/small_solver.hpp"

#include <limits>

#include "kernels/pair_ops.hpp"

namespace lineal {
namespace {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// total -= a b, with the low word left to grow.
[[gnu::always_inline]] inline void subtract_product(Pair<Vec>& total, Pair<Vec> a, Pair<Vec> b) {
  const Pair<Vec> main = exact_product(a.hi, b.hi);
  const Pair<Vec> sum = exact_sum(total.hi, -main.hi);
  total = {sum.hi,
           total.lo + (sum.lo - multiply_add(a.hi, b.lo, multiply_add(a.lo, b.hi, main.lo)))};
}

[[gnu::always_inline]] inline Pair<Vec> carried(Pair<Vec> total) {
  return exact_sum(total.hi, total.lo);
}

/// 1 / value where `wanted`, and else zero.
[[gnu::always_inline]] inline Pair<Vec> inverse_where(Bits wanted, Pair<Vec> value) {
  const Vec estimate = 1 / value.hi;
  const Pair<Vec> one = exact_product(value.hi, estimate);
  const Vec correction = ((1 - one.hi) - multiply_add(value.lo, estimate, one.lo)) * estimate;
  return {wanted ? estimate : Vec{}, wanted ? correction : Vec{}};
}

}  // namespace

SmallSolver::SmallSolver(const SmallSums& layout, const GroupedData& data,
                         const SmallFitOptions& options, const SmallFits& out,
                         const Execution& execution)
    : layout_(layout),
      data_(data),
      options_(options),
      out_(out),
      execution_(execution),
      p_(layout.features()),
      least_rows_(std::max(options.min_rows, options.alpha > 0 || options.drop
                                                 ? 1
                                                 : p_ + static_cast<Index>(options.fit_intercept))),
      records_(allocate(lanes * layout.size())),
      fields_(allocate(lanes * layout.size())),
      offsets_(layout.columns()),
      sums_(layout.columns()),
      means_(layout.columns()),
      lower_((p_ + 1) * (p_ + 2) / 2),
      partial_(p_),
      inverse_(p_ * (p_ + 1) / 2),
      noise_(p_),
      variances_(p_ + 1) {
  std::fill_n(records_.get(), lanes * layout.size(), 0.0);
}

void SmallSolver::submit(Index fit, bool wanted) {
  const auto rows = static_cast<Index>(record()[SmallSums::count]);
  out_.rows[fit] = rows;
  if (wanted && rows >= least_rows_) {
    fits_[held_] = fit;
    if (++held_ == lanes) flush();
    return;
  }
  const Index targets = layout_.columns() - p_;
  out_.status[fit] = FitStatus::too_few_rows;
  for (double* array : {out_.coef, out_.stderrs}) {
    std::fill_n(array + fit * targets * p_, targets * p_, not_a_number);
  }
  for (double* array : {out_.intercept, out_.intercept_stderr, out_.r2}) {
    std::fill_n(array + fit * targets, targets, not_a_number);
  }
}

void SmallSolver::flush() {
  if (held_ == 0) return;
  transpose_records();
  find_means();
  factor();
  const FitStatus deficient = options_.drop ? FitStatus::dropped_columns : FitStatus::collinear;
  const Bits full = rank_ == static_cast<double>(p_);
  for (Index lane = 0; lane < held_; ++lane) {
    out_.status[fits_[lane]] = full[lane] != 0 ? FitStatus::ok : deficient;
  }
  blank_ = full ? Vec{} : broadcast(options_.drop ? 0 : not_a_number);
  for (Index k = 0; k < layout_.columns() - p_; ++k) solve_target(k);
  held_ = 0;
}

void SmallSolver::transpose_records() {
  const Index size = layout_.size();
  const double* records = records_.get();
  double* fields = fields_.get();
  for (Index place = 0; place < size; place += lanes) {
    Square square;
    unroll<lanes>([&](Index lane) { square[lane] = load(records + lane * size + place); });
    transpose(square);
    unroll<lanes>([&](Index i) { store(fields + (place + i) * lanes, square[i]); });
  }
}

[[gnu::flatten]] void SmallSolver::find_means() {
  const Pair<Vec> weight = pair(layout_.weight());
  const Pair<Vec> inverse = inverse_where(weight.hi > 0, weight);
  variances_[p_] = inverse.hi;
  for (Index j = 0; j < layout_.columns() && options_.fit_intercept; ++j) {
    sums_[j] = pair(layout_.sum(j));
    offsets_[j] = sums_[j] * inverse;
    const Pair<Vec> mean =
        exact_sum(field(layout_.shift(j)) * field(SmallSums::scale(j)), offsets_[j].hi);
    means_[j] = exact_sum(mean.hi, mean.lo + offsets_[j].lo);
  }
  for (Index j = 0; j < p_; ++j) {
    const Vec summed = field(layout_.square(j));
    const Vec uncentred =
        magnitude(summed - sums_[j].hi * offsets_[j].hi) + weight.hi * means_[j].hi * means_[j].hi;
    noise_[j] =
        8 * data_.precision[j] * square_root(uncentred) + column_resolution * square_root(summed);
  }
}

Vec SmallSolver::penalty(Index j) const {
  const Vec scale = field(SmallSums::scale(j));
  return options_.alpha * field(SmallSums::weight_scale) * scale * scale;
}

/// Finds the column's row of L and returns its pivot. `total` gets its centred sum of squares.
[[gnu::flatten]] Pair<Vec> SmallSolver::eliminate(Index column, Vec* total) {
  const Index count = std::min(column, p_);
  const Index low = layout_.low_words();
  const Pair<Vec> offset = offsets_[column];
  const auto centred = [&](Index place, Index other) {
    Pair<Vec> value{field(place), field(place + low)};
    subtract_product(value, offset, sums_[other]);
    return value;
  };
  Pair<Vec>* row = lower_row(count);
  Pair<Vec>* partial = partial_.data();
  Pair<Vec> pivot = centred(layout_.square(column), column);
  *total = pivot.hi + pivot.lo;
  for (Index k = 0; k < count; ++k) {
    const Pair<Vec>* earlier = lower_row(k);
    Pair<Vec> value = centred(layout_.product(column, k), k);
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

[[gnu::flatten]] void SmallSolver::solve_target(Index target) {
  const Index column = p_ + target;
  const Index targets = layout_.columns() - p_;
  Vec total;
  Vec rss = eliminate(column, &total).hi;
  Pair<Vec>* slopes = lower_row(p_);
  Pair<Vec> intercept = means_[column];
  for (Index j = p_ - 1; j >= 0; --j) {
    const Pair<Vec> slope = carried(slopes[j]);
    const Pair<Vec>* row = lower_row(j);
    slopes[j] = slope;
    for (Index k = 0; k < j; ++k) subtract_product(slopes[k], slope, row[k]);
    subtract_product(intercept, slope, means_[j]);
    if (options_.alpha > 0) rss -= penalty(j) * slope.hi * slope.hi;
  }
  rss = maximum(Vec{}, rss);

  const Vec df = field(SmallSums::count) - rank_ - (options_.fit_intercept ? 1.0 : 0.0);
  const Vec unit = 1 / field(SmallSums::scale(column));
  const Vec sigma = options_.alpha > 0 ? broadcast(not_a_number)
                                       : square_root(rss / (df > 0 ? df : broadcast(not_a_number)));
  Vec overflow = (intercept.hi + intercept.lo) * unit * 0.0;
  for (Index j = 0; j < p_; ++j) {
    const Vec scale = field(SmallSums::scale(j));
    const Vec coef = slopes[j].hi * unit * scale;
    overflow += coef * 0.0;
    write(out_.coef, targets * p_, target * p_ + j, coef);
    write(out_.stderrs, targets * p_, target * p_ + j,
          square_root(variances_[j]) * sigma * unit * scale);
  }
  write(out_.intercept, targets, target, (intercept.hi + intercept.lo) * unit);
  write(out_.intercept_stderr, targets, target,
        options_.fit_intercept ? square_root(variances_[p_]) * sigma * unit
                               : broadcast(not_a_number));
  write(out_.r2, targets, target, 1 - rss / total);
  for (Index lane = 0; lane < held_; ++lane) {
    if (overflow[lane] != 0) out_.status[fits_[lane]] = FitStatus::failed;
  }
}

/// Stores one value for each queued fit, in an array with `size` values per fit.
[[gnu::always_inline]] inline void SmallSolver::write(double* array, Index size, Index place,
                                                      Vec values) {
  values += blank_;
  for (Index lane = 0; lane < held_; ++lane) array[fits_[lane] * size + place] = values[lane];
}

}  // namespace lineal
