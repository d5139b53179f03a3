#include "groups/block_solver.hpp"

namespace lineal {
namespace {

constexpr Index least_block_features = 14;

// A variance is the core's less a correction, which can cancel by as much as the rows' leverage.
constexpr double largest_leverage = 256;

Vec dot(const Vec* a, const Vec* b, Index size) {
  Vec sum{};
  for (Index i = 0; i < size; ++i) sum = multiply_add(a[i], b[i], sum);
  return sum;
}

void add_multiple(Vec* target, Vec factor, const Vec* source, Index size) {
  for (Index i = 0; i < size; ++i) target[i] = multiply_add(factor, source[i], target[i]);
}

}  // namespace

Index BlockSolver::block_size(Index features, Index window) {
  // A window's share of the factor falls with the size, and its own work grows with the square.
  const Index extra =
      round_up(static_cast<Index>(std::sqrt(size_product(features))), dot_tile_side);
  // In a core with few rows to spare, every new row has a high leverage.
  return features >= least_block_features && window >= features + features / 2 + extra ? extra + 1
                                                                                       : 1;
}

BlockSolver::BlockSolver(SmallSums& sums, const GroupedData& data, const SmallFitOptions& options,
                         const SmallFits& out, const Execution& execution, RowReader& read,
                         SmallSolver& single, Index size)
    : SmallSolver(sums, data, options, out, execution, true),
      adder_(sums),
      read_(read),
      single_(single),
      extra_(size - 1),
      slots_(2 * extra_ * sums.columns()),
      weights_(2 * extra_),
      roots_(2 * extra_),
      whitened_(2 * extra_, p_),
      leverage_(2 * extra_, 2 * extra_),
      pulls_(p_ + 2, 2 * extra_),
      windows_(size, {LaneCholesky(extra_), variances_, Vec{}, estimate_, estimate_, {}, Vec{}}),
      core_errors_(2 * extra_),
      amounts_(extra_),
      window_pulls_(p_ + 1, extra_),
      residual_rows_(size, p_),
      core_steps_(p_, size) {}

void BlockSolver::submit(const WindowBlock& block, Index first_wanted) {
  if (block.ends.first < first_wanted || record()[SmallSums::count] < size_product(least_rows_)) {
    submit_singly(block, record(), first_wanted);
    return;
  }
  blocks_[held_] = block;
  if (++held_ == lanes) flush();
}

void BlockSolver::flush() {
  if (held_ == 0) return;
  transpose_records();
  find_means();
  gather_slots();
  Bits easy = factor_rounded(1 + largest_leverage);
  easy &= centre_slots();
  easy &= relate_slots();
  if (!all_lanes(~easy)) {
    prepare_windows();
    for (Index column = p_; column < layout_.columns(); ++column) fit_target(column, easy);
  }
  for (Index lane = 0; lane < held_; ++lane) {
    if (easy[lane] == 0) submit_singly(blocks_[lane], records_.get() + lane * layout_.size(), 0);
  }
  held_ = 0;
}

void BlockSolver::submit_singly(const WindowBlock& block, double* core, Index first_wanted) {
  for (Index end = block.ends.first; end < block.ends.end(); ++end) {
    if (end > block.ends.first) adder_.add(core, read_(end), core);
    const Index start = block.start_of(end);
    adder_.add(core, read_, {start, block.core_start() - start}, single_.record());
    single_.submit(data_.grouping.order[end], end >= first_wanted);
  }
}

void BlockSolver::gather_slots() {
  std::ranges::fill(slots_, Pair<Vec>{});
  std::ranges::fill(weights_, Vec{});
  for (Index lane = 0; lane < held_; ++lane) {
    const WindowBlock& block = blocks_[lane];
    const auto place = [&](Index position, Index s) {
      if (position < block.series_start) return;
      const Row row = read_(position);
      weights_[s][lane] = row.weight;
      for (Index j = 0; j < layout_.columns() && row.weight > 0; ++j) slot(s)[j].hi[lane] = row[j];
    };
    for (Index s = 0; s + 1 < block.ends.count; ++s) {
      place(block.ends.first + 1 - block.length + s, s);
      place(block.ends.first + 1 + s, extra_ + s);
    }
  }
}

/// Returns the lanes whose weights and targets are within range on the core's scales.
[[gnu::flatten]] Bits BlockSolver::centre_slots() {
  Bits in_range = ~Bits{};
  for (Index s = 0; s < 2 * extra_; ++s) {
    const Bits present = weights_[s] > 0;
    weights_[s] *= field(SmallSums::weight_scale);
    in_range &= ~present | (weights_[s] > 0);
    roots_[s] = square_root(weights_[s]);
    for (Index j = 0; j < layout_.columns(); ++j) {
      const Vec scale = present ? field(SmallSums::scale(j)) : Vec{};
      Pair<Vec>& value = slot(s)[j];
      value = exact_sum(value.hi * scale, -(field(layout_.shift(j)) * scale)) - offsets_[j];
      if (j < p_) {
        whitened_.row(s)[j] = value.hi * roots_[s];
      } else {
        in_range &= magnitude(value.hi) * (1 + roots_[s]) < 0x1p200;
      }
    }
  }
  return in_range;
}

/// Returns the lanes in which the rows have little leverage.
Bits BlockSolver::relate_slots() {
  const Index slots = 2 * extra_;
  rounded_.solve_lower(whitened_);
  whitened_.multiply_by_own(leverage_);
  rounded_.solve_upper_transposed(whitened_, pulls_);
  Vec total{};
  Vec* on_intercept = pulls_.row(p_ + 1);
  for (Index s = 0; s < slots; ++s) {
    const Vec on_mean = roots_[s] * mean_variance();
    for (Index r = 0; r <= s; ++r) leverage_.row(s)[r] += on_mean * roots_[r];
    total += leverage_.row(s)[s];
    pulls_.row(p_)[s] = on_intercept[s] = on_mean;
  }
  for (Index j = 0; j < p_; ++j) {
    for (Index s = 0; s < slots; ++s) on_intercept[s] -= means_[j].hi * pulls_.row(j)[s];
  }
  return total <= largest_leverage;
}

/// Finds what the targets have in common.
[[gnu::flatten]] void BlockSolver::prepare_windows() {
  for (Index t = 0; t <= extra_; ++t) {
    Window& window = windows_[t];
    window.rows = field(SmallSums::count);
    for (Index s = 0; s < extra_; ++s) {
      std::copy_n(leverage_.row(t + s) + t, s + 1, window.capacitance.row(s));
      window.capacitance.row(s)[s] += 1;
      window.rows += weights_[t + s] > 0 ? broadcast(1.0) : Vec{};
    }
    window.capacitance.factor(execution_);
    for (Index j = 0; j <= p_; ++j) {
      const Vec* pulls = pulls_.row(j < p_ ? j : p_ + 1) + t;
      for (Index s = 0; s < extra_; ++s) window_pulls_.row(j)[s] = pulls[s];
    }
    window.capacitance.solve_lower(window_pulls_);
    for (Index j = 0; j <= p_; ++j) {
      window.variances[j] = variances_[j] - dot(window_pulls_.row(j), window_pulls_.row(j), extra_);
    }
  }
}

void BlockSolver::fit_target(Index column, Bits easy) {
  centre_target(column);
  rounded_.solve_lower(estimate_.data());
  rounded_.solve_upper(estimate_.data());
  estimate_[p_] = Vec{};
  core_slopes_ = estimate_;
  for (Index s = 0; s < 2 * extra_; ++s) {
    Vec error = slot(s)[column].hi;
    for (Index j = 0; j < p_; ++j) error = multiply_add(-slot(s)[j].hi, estimate_[j], error);
    core_errors_[s] = error * roots_[s];
  }
  for (Index t = 0; t <= extra_; ++t) {
    estimate(t, column);
    find_window_residuals(t, column);
  }
  rounded_.solve_lower(residual_rows_);
  rounded_.solve_upper_transposed(residual_rows_, core_steps_);
  for (Index t = 0; t <= extra_; ++t) {
    for (Index lane = 0; lane < held_; ++lane) {
      if (t >= blocks_[lane].ends.count) easy[lane] = 0;
      if (easy[lane] == 0) continue;
      fits_[lane] = data_.grouping.order[blocks_[lane].ends.first + t];
      out_.rows[fits_[lane]] = static_cast<Index>(windows_[t].rows[lane]);
    }
    choose(easy);
    if (column == p_) write_status();
    correct(t, column);
  }
}

/// Moves the unknowns by what window t's slots make of the errors in amounts_.
void BlockSolver::add_pulls(Index t, Vec* unknowns) {
  windows_[t].capacitance.solve_lower(amounts_.data());
  windows_[t].capacitance.solve_upper(amounts_.data());
  for (Index j = 0; j <= p_; ++j) unknowns[j] += dot(pulls_.row(j) + t, amounts_.data(), extra_);
}

/// Puts window t's fit in estimate_, in float64.
void BlockSolver::estimate(Index t, Index column) {
  estimate_ = core_slopes_;
  std::copy_n(core_errors_.begin() + t, extra_, amounts_.begin());
  add_pulls(t, estimate_.data());
  windows_[t].estimate = estimate_;

  Vec weight = pair(layout_.weight()).hi;
  Vec sum{};
  Vec squares = total_squares(column);
  for (Index s = t; s < t + extra_; ++s) {
    weight += weights_[s];
    sum += weights_[s] * slot(s)[column].hi;
    squares += weights_[s] * slot(s)[column].hi * slot(s)[column].hi;
  }
  windows_[t].total_squares = options_.fit_intercept ? squares - sum * (sum / weight) : squares;
}

/// What estimate_ leaves of window t's equations, and its objective, in double-double.
[[gnu::flatten]] void BlockSolver::find_window_residuals(Index t, Index column) {
  const Vec height = estimate_[p_];
  Pair<Vec> objective = find_residuals(column);
  residuals_[p_] = pair(layout_.weight()) * -height;
  subtract_product(objective, residuals_[p_], {height, Vec{}});
  for (Index s = t; s < t + extra_; ++s) {
    const Pair<Vec>* row = slot(s);
    Pair<Vec> error = row[column] + -height;
    for (Index j = 0; j < p_; ++j) subtract_product(error, row[j], {estimate_[j], Vec{}});
    error = carried(error);
    const Pair<Vec> term = error * -weights_[s];
    for (Index j = 0; j < p_; ++j) subtract_product(residuals_[j], term, row[j]);
    residuals_[p_] = residuals_[p_] - term;
    subtract_product(objective, term, error);
  }
  Window& window = windows_[t];
  window.objective = objective;
  for (Index j = 0; j <= p_; ++j) window.residuals[j] = carried(residuals_[j]).hi;
  std::copy_n(window.residuals.begin(), p_, residual_rows_.row(t));
}

/// Takes window t's step of refinement, and reports the fit.
[[gnu::flatten]] void BlockSolver::correct(Index t, Index column) {
  Window& window = windows_[t];
  std::ranges::fill(amounts_, Vec{});
  for (Index j = 0; j <= p_; ++j) {
    correction_[j] = j < p_ ? core_steps_.row(j)[t] : window.residuals[j] * mean_variance();
    add_multiple(amounts_.data(), -window.residuals[j], pulls_.row(j) + t, extra_);
  }
  add_pulls(t, correction_.data());
  for (Index j = 0; j <= p_; ++j) lower_row(p_)[j] = exact_sum(window.estimate[j], correction_[j]);
  const Vec gain = dot(correction_.data(), window.residuals.data(), p_ + 1);
  const Pair<Vec> intercept = carried(find_intercept(column)) + lower_row(p_)[p_];
  variances_ = window.variances;
  report_target(column, intercept.hi,
                {window.total_squares, window.objective.hi + (window.objective.lo - gain)},
                window.rows);
}

}  // namespace lineal
