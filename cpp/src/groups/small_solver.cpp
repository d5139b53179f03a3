#include "groups/small_solver.hpp"

#include <limits>

namespace lineal {
namespace {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// From this many features on, factoring in float64, checking and refining is the quicker.
constexpr Index least_rounded_size = 18;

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
      variances_(p_ + 1),
      rounded_(p_),
      estimate_(p_),
      correction_(p_),
      products_(p_) {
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
  const Bits easy = p_ >= least_rounded_size ? factor_rounded() : Bits{};
  report(easy, &SmallSolver::refine);
  if (reporting_ < held_) {
    factor();
    report(~easy, &SmallSolver::substitute);
  }
  held_ = 0;
}

void SmallSolver::report(Bits chosen, Squares (SmallSolver::*solve)(Index)) {
  const FitStatus deficient = options_.drop ? FitStatus::dropped_columns : FitStatus::collinear;
  const Bits full = rank_ == static_cast<double>(p_);
  reporting_ = 0;
  for (Index lane = 0; lane < held_; ++lane) {
    if (chosen[lane] == 0) continue;
    reported_[reporting_++] = lane;
    out_.status[fits_[lane]] = full[lane] != 0 ? FitStatus::ok : deficient;
  }
  blank_ = full ? Vec{} : broadcast(options_.drop ? 0 : not_a_number);
  for (Index k = 0; k < layout_.columns() - p_ && reporting_ > 0; ++k) {
    report_target(k, (this->*solve)(p_ + k));
  }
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
  inverse_weight_ = inverse.hi;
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

/// The sum at `place`, which is of columns i and j, about their means. Its low word may be large.
[[gnu::always_inline]] inline Pair<Vec> SmallSolver::centred(Index place, Index i, Index j) const {
  Pair<Vec> value{field(place), field(place + layout_.low_words())};
  subtract_product(value, offsets_[i], sums_[j]);
  return value;
}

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

/// Returns the lanes in which this costs few digits, and no column comes near the rank rule.
[[gnu::flatten]] Bits SmallSolver::factor_rounded() {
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
  return (inflation <= largest_mean_inflation * rank_) & (4 * rank_ * closeness < 1);
}

/// Puts in correction_ what these slopes leave of the centred cross products in partial_.
[[gnu::flatten]] void SmallSolver::find_residuals(const Vec* slopes) {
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
  for (Index i = 0; i < p_; ++i) {
    const Vec slope = slopes[i];
    BiasedSum own(bounds[i] *= reach);
    own.add({field(layout_.square(i)), field(layout_.square(i) + low)}, slope);
    const double* entries = fields_.get() + layout_.product(i, 0) * lanes;
    for (Index j = 0; j < i; ++j, entries += lanes) {
      const Pair<Vec> entry{load(entries), load(entries + low * lanes)};
      own.add(entry, slopes[j]);
      products[j].add(entry, slope);
    }
    products[i] = own;
  }
  for (Index j = 0; j < p_; ++j) {
    Pair<Vec> rest = partial_[j] - products[j].total(bounds[j]);
    subtract_product(rest, along_offsets, sums_[j]);
    subtract_product(rest, {penalty(j), Vec{}}, {slopes[j], Vec{}});
    correction_[j] = rest.hi + rest.lo;
  }
}

/// One step squares the error, which the check in factor_rounded() has already made small.
[[gnu::flatten]] SmallSolver::Squares SmallSolver::refine(Index column) {
  for (Index j = 0; j < p_; ++j) {
    partial_[j] = carried(centred(layout_.product(column, j), column, j));
    estimate_[j] = partial_[j].hi;
  }
  rounded_.solve_lower(estimate_.data());
  rounded_.solve_upper(estimate_.data());
  find_residuals(estimate_.data());

  // At b, the objective is total - b' (cross + residuals). The step takes off its own square.
  Pair<Vec> rest = centred(layout_.square(column), column, column);
  const Vec total = rest.hi + rest.lo;
  for (Index j = 0; j < p_; ++j) {
    subtract_product(rest, partial_[j] + correction_[j], {estimate_[j], Vec{}});
  }
  rounded_.solve_lower(correction_.data());
  for (Index j = 0; j < p_; ++j) rest.lo -= correction_[j] * correction_[j];
  rounded_.solve_upper(correction_.data());
  for (Index j = 0; j < p_; ++j) lower_row(p_)[j] = exact_sum(estimate_[j], correction_[j]);
  return {total, rest.hi + rest.lo};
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

[[gnu::flatten]] void SmallSolver::report_target(Index target, Squares squares) {
  const Index column = p_ + target;
  const Index targets = layout_.columns() - p_;
  const Pair<Vec>* slopes = lower_row(p_);
  Pair<Vec> intercept = means_[column];
  Vec rss = squares.unexplained;
  for (Index j = p_ - 1; j >= 0; --j) {
    subtract_product(intercept, slopes[j], means_[j]);
    if (options_.alpha > 0) rss -= penalty(j) * slopes[j].hi * slopes[j].hi;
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
  write(out_.r2, targets, target, 1 - rss / squares.total);
  for (const Index lane : std::span(reported_).first(reporting_)) {
    if (overflow[lane] != 0) out_.status[fits_[lane]] = FitStatus::failed;
  }
}

/// Stores one value for each reported fit, in an array with `size` values per fit.
[[gnu::always_inline]] inline void SmallSolver::write(double* array, Index size, Index place,
                                                      Vec values) {
  values += blank_;
  for (const Index lane : std::span(reported_).first(reporting_)) {
    array[fits_[lane] * size + place] = values[lane];
  }
}

}  // namespace lineal
