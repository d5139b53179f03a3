#include "groups/small_solver.hpp"

namespace lineal {
namespace {

// From this many features on, factoring in float64, checking and refining is the quicker.
constexpr Index least_rounded_size = 18;

}  // namespace

SmallSolver::SmallSolver(const SmallSums& layout, const GroupedData& data,
                         const SmallFitOptions& options, const SmallFits& out,
                         const Execution& execution, bool keeps_inverse)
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
      rounded_(p_, keeps_inverse),
      estimate_(p_ + 1),
      correction_(p_ + 1),
      residuals_(p_ + 1),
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
  choose(chosen);
  write_status();
  for (Index column = p_; column < layout_.columns() && reporting_ > 0; ++column) {
    const Squares squares = (this->*solve)(column);
    const Pair<Vec> intercept = find_intercept(column);
    report_target(column, intercept.hi + intercept.lo, squares, field(SmallSums::count));
  }
}

/// Picks the lanes whose results are written next.
void SmallSolver::choose(Bits chosen) {
  reporting_ = 0;
  for (Index lane = 0; lane < held_; ++lane) {
    if (chosen[lane] != 0) reported_[reporting_++] = lane;
  }
  blank_ = rank_ == size_product(p_) ? Vec{} : broadcast(options_.drop ? 0 : not_a_number);
}

void SmallSolver::write_status() {
  const FitStatus deficient = options_.drop ? FitStatus::dropped_columns : FitStatus::collinear;
  for (const Index lane : std::span(reported_).first(reporting_)) {
    out_.status[fits_[lane]] = rank_[lane] == size_product(p_) ? FitStatus::ok : deficient;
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

[[gnu::flatten]] Pair<Vec> SmallSolver::find_intercept(Index column) {
  Pair<Vec> intercept = means_[column];
  for (Index j = p_ - 1; j >= 0; --j) subtract_product(intercept, lower_row(p_)[j], means_[j]);
  return intercept;
}

/// Takes the slopes from lower_row(p_).
[[gnu::flatten]] void SmallSolver::report_target(Index column, Vec intercept, Squares squares,
                                                 Vec rows) {
  const Index target = column - p_;
  const Index targets = layout_.columns() - p_;
  const Pair<Vec>* slopes = lower_row(p_);
  Vec rss = squares.unexplained;
  for (Index j = p_ - 1; j >= 0 && options_.alpha > 0; --j) {
    rss -= penalty(j) * slopes[j].hi * slopes[j].hi;
  }
  rss = maximum(Vec{}, rss);

  const Vec df = rows - rank_ - (options_.fit_intercept ? 1.0 : 0.0);
  const Vec unit = 1 / field(SmallSums::scale(column));
  const Vec sigma = options_.alpha > 0 ? broadcast(not_a_number)
                                       : square_root(rss / (df > 0 ? df : broadcast(not_a_number)));
  Vec overflow = intercept * unit * 0.0;
  for (Index j = 0; j < p_; ++j) {
    const Vec scale = field(SmallSums::scale(j));
    const Vec coef = slopes[j].hi * unit * scale;
    overflow += coef * 0.0;
    write(out_.coef, targets * p_, target * p_ + j, coef);
    write(out_.stderrs, targets * p_, target * p_ + j,
          square_root(variances_[j]) * sigma * unit * scale);
  }
  write(out_.intercept, targets, target, intercept * unit);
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
