#include "penalized/solver.hpp"

namespace lineal {
namespace {

// Longer steps between alphas get waypoints, which keep the support, and so the work, small.
constexpr double waypoint_ratio = 0.3;
constexpr int max_waypoints = 24;
constexpr double waypoint_tol = 0.02;

// One pass over dense data verifies this many solutions almost as quickly as one.
constexpr Index max_batch = 8;

constexpr Index least_candidates = 100;

}  // namespace

Solver::Solver(std::unique_ptr<Columns> columns, Penalty penalty, const PenalizedOptions& options,
               Features varying, MatrixXd origin, double square, MatrixXd start)
    : columns_(std::move(columns)),
      penalty_(std::move(penalty)),
      options_(&options),
      varying_(varying),
      newton_(*columns_, penalty_, start.cols()),
      origin_(std::move(origin)),
      square_(square),
      origin_pulls_(pulls_of(columns_->correlate_all(origin_), 0)),
      coef_(std::move(start)),
      urgency_(VectorXd::Zero(coef_.cols())) {
  for (Index j = 0; j < coef_.cols(); ++j) coef_(0, j) = penalty_.clamp(j, coef_(0, j));
  earlier_coef_ = coef_;
  if (columns_->tracks_pulls()) working_.assign(varying.begin(), varying.end());
  screen(1);
  refresh();
  pulls_ = states_ == origin_ ? origin_pulls_ : pulls_of(columns_->correlate_all(states_), 0);
}

MatrixXd Solver::pulls_of(const MatrixXd& all, Index stop) const {
  MatrixXd pulls(penalty_.width(), all.rows());
  for (Index k = 0; k < pulls.rows(); ++k) {
    const double* source = &all(0, stop * pulls.rows() + k);
    for (Index j = 0; j < pulls.cols(); ++j) pulls(k, j) = source[j];
  }
  return pulls;
}

/// Copy the rows of the working set out and back in.
void Solver::save(MatrixXd& rows) const {
  rows.resize(coef_.rows(), std::ssize(working_));
  double* out = rows.data();
  for (const Index j : working_) {
    for (Index k = 0; k < coef_.rows(); ++k) *out++ = coef_(k, j);
  }
}

void Solver::load(const MatrixXd& rows) {
  const double* source = rows.data();
  for (const Index j : working_) {
    for (Index k = 0; k < coef_.rows(); ++k) coef_(k, j) = *source++;
  }
}

/// Recomputes the states, so that rounding never builds up in them.
void Solver::refresh() {
  std::vector<Index> active;
  std::vector<double> values;
  double size = std::sqrt(square_);
  for (const Index j : working_) {
    const double length = penalty_.length(&coef_(0, j));
    if (length == 0) continue;
    size += length;
    active.push_back(j);
    for (Index k = 0; k < coef_.rows(); ++k) values.push_back(coef_(k, j));
  }
  states_ = origin_;
  columns_->subtract(active, values.data(), states_);
  rounding_ = 0x1p-49 * size;
}

/// Rates every feature by its pull, and returns whether one outside the working set must join it.
/// The pulls at a `later` alpha only add candidates.
bool Solver::rank(const MatrixXd& pulls, bool later) {
  if (columns_->tracks_pulls()) return false;
  for (const Index j : varying_) {
    const double urgency = penalty_.force_on_zero(j, &pulls(0, j)) /
                           (penalty_.threshold(j) + penalty_.tolerance(j) + rounding_);
    urgency_[j] = later ? std::max(urgency_[j], std::min(urgency, 1.0)) : urgency;
  }
  const auto is_missed = [&](Index j) {
    return urgency_[j] > 1 && !std::ranges::binary_search(working_, j) &&
           penalty_.violation(j, &coef_(0, j), &pulls(0, j)) > 0;
  };
  return !later && std::ranges::any_of(varying_, is_missed);
}

/// Keeps the rows that are not zero, and adds the most urgent of those that the strong rule cannot
/// rule out for when alpha has fallen to this share.
void Solver::screen(double share) {
  if (columns_->tracks_pulls()) return;
  working_.clear();
  std::vector<Index> candidates;
  for (const Index j : varying_) {
    if (penalty_.length(&coef_(0, j)) > 0) {
      working_.push_back(j);
    } else if (urgency_[j] > std::max(0.0, 2 * share - 1)) {
      candidates.push_back(j);
    }
  }
  const Index active = std::ssize(working_);
  if (options_->most_active && active > *options_->most_active) throw TooManyActive();
  const Index share_of_all = std::ssize(varying_) / (columns_->costs({}).scattered ? 32 : 128);
  const Index wanted = penalty_.keeps_all() ? std::ssize(varying_)
                                            : std::max(least_candidates, share_of_all) + active;
  const auto last = candidates.begin() + std::min(std::ssize(candidates), wanted);
  std::nth_element(candidates.begin(), last, candidates.end(),
                   [&](Index a, Index b) { return urgency_[a] > urgency_[b]; });
  working_.insert(working_.end(), candidates.begin(), last);
  std::ranges::sort(working_);
  columns_->hold(working_);
}

/// The lasso's path is piecewise linear, so the last two solutions nearly give the next.
void Solver::extrapolate(double alpha) {
  const double reach =
      alpha_ && earlier_alpha_ ? (alpha - *alpha_) / (*alpha_ - *earlier_alpha_) : 0;
  const MatrixXd before = std::exchange(earlier_coef_, coef_);
  earlier_alpha_ = std::exchange(alpha_, alpha);
  if (!(reach > 0 && reach < 1.5) || !penalty_.is_convex()) return;
  VectorXd step(coef_.rows());
  for (const Index j : working_) {
    double* row = &coef_(0, j);
    if (!penalty_.is_free(j, row)) continue;
    for (Index k = 0; k < step.size(); ++k) step[k] = reach * (row[k] - before(k, j));
    const bool stops = penalty_.room(j, row, step.data()) <= 1;
    for (Index k = 0; k < step.size(); ++k) {
      row[k] = stops ? penalty_.stop(j, row[k], step[k]) : row[k] + step[k];
    }
  }
  refresh();
}

/// Minimises over each row in turn. Returns whether the support stayed as it was.
bool Solver::sweep(Features features) {
  const Index width = coef_.rows();
  VectorXd change(width);
  bool settled = true;
  for (std::size_t i = 0; i < features.size(); ++i) {
    if (i % 256 == 255) columns_->execution().checkpoint();
    const Index j = features[i];
    double* row = &coef_(0, j);
    columns_->correlate(features.subspan(i, 1), states_, change.data());
    // The twin of a column that has just entered would otherwise follow it in on rounding alone.
    if (penalty_.violation(j, row, change.data()) <= rounding_) continue;
    const bool was_free = penalty_.is_free(j, row);
    for (Index k = 0; k < width; ++k) change[k] += row[k];
    penalty_.shrink(j, change.data());
    for (Index k = 0; k < width; ++k) change[k] = -std::exchange(row[k], change[k]) + change[k];
    columns_->subtract(features.subspan(i, 1), change.data(), states_);
    settled = settled && was_free == penalty_.is_free(j, row);
  }
  return settled;
}

/// Solves on the working set, to `looseness` times the tolerance, counting on from `sweeps`.
Solver::Outcome Solver::descend(double looseness, Index sweeps) {
  MatrixXd pulls(coef_.rows(), std::ssize(working_));
  std::vector<Index> violators;
  // An exact step is cheap, and takes a solution within the tolerance to one within rounding.
  for (bool finishing = newton_.was_exact() && looseness == 1;; finishing = false, ++sweeps) {
    columns_->execution().checkpoint();
    columns_->correlate(working_, states_, pulls.data());
    violators.clear();
    double worst = 0;
    for (Index i = 0; i < pulls.cols(); ++i) {
      const Index j = working_[i];
      const double violation = penalty_.violation(j, &coef_(0, j), &pulls(0, i));
      const double allowed = looseness * penalty_.tolerance(j) + rounding_;
      if (violation <= allowed) continue;
      worst = std::max(worst, violation / allowed);
      if (!newton_.was_exact() || !penalty_.is_free(j, &coef_(0, j))) violators.push_back(j);
    }
    if ((worst == 0 && !finishing) || sweeps >= options_->max_sweeps) return {0, worst, sweeps};
    const bool settled = sweep(violators) && looseness == 1;
    if (newton_.improve(working_, states_, rounding_, settled, coef_)) refresh();
  }
}

/// The gap at the best multiple of the residual that is dual feasible.
double Solver::duality_gap(const MatrixXd& pulls) const {
  if (!penalty_.is_convex()) return std::numeric_limits<double>::quiet_NaN();
  std::vector<Index> counted;
  double share = 1;
  double squared_residual = square_;
  for (const Index j : varying_) {
    const double* row = &coef_(0, j);
    if (penalty_.length(row) == 0 && penalty_.length(&pulls(0, j)) <= penalty_.threshold(j))
      continue;
    counted.push_back(j);
    share = std::min(share, penalty_.feasible_share(j, &pulls(0, j)));
    squared_residual -= penalty_.dot(row, &pulls(0, j)) + penalty_.dot(row, &origin_pulls_(0, j));
  }
  double gap = (1 - share) * (1 - share) * std::max(0.0, squared_residual) / 2;
  for (const Index j : counted) gap += penalty_.gap(j, &coef_(0, j), &pulls(0, j), share);
  return std::max(0.0, gap);
}

double Solver::largest_alpha() {
  const VectorXd& factors = options_->penalty_factor;
  if (penalty_.makes_zeros() && (factors.array() == 0).any()) {
    const double endless = std::numeric_limits<double>::max();
    follow({&endless, 1}, [](Index, const MatrixXd&, const Outcome&) {});
    alpha_.reset();
  }
  double largest = 0;
  for (const Index j : varying_)
    largest = std::max(largest, penalty_.entry_alpha(j, &pulls_(0, j)));
  return std::min(largest, std::numeric_limits<double>::max());
}

std::vector<Solver::Stop> Solver::plan(std::span<const double> alphas) {
  std::vector<Stop> stops;
  double above = 0;
  for (const Index j : varying_) {
    if (penalty_.makes_zeros()) above = std::max(above, penalty_.entry_alpha(j, &pulls_(0, j)));
  }
  for (Index i = 0; i < std::ssize(alphas); ++i) {
    for (int added = 0; added < max_waypoints && penalty_.makes_zeros(); ++added) {
      above *= waypoint_ratio;
      if (above * std::sqrt(waypoint_ratio) <= alphas[i] || alphas[i] == 0) break;
      stops.push_back({above, std::nullopt});
    }
    stops.push_back({above = alphas[i], i});
  }
  return stops;
}

void Solver::follow(std::span<const double> alphas,
                    const std::function<void(Index, const MatrixXd&, const Outcome&)>& report) {
  const std::vector<Stop> stops = plan(alphas);
  const Index width = coef_.rows();
  const bool batches = !columns_->tracks_pulls() && !columns_->costs({}).scattered && width == 1;
  std::array<MatrixXd, max_batch> solutions;
  std::array<Outcome, max_batch> outcomes;
  Index batch = 1;
  Index carried = 0;  // Sweeps at waypoints, which count towards the next alpha but not its limit.
  std::optional<Index> resumed;  // The sweeps so far, if the next stop has failed verification.
  for (Index next = 0; next < std::ssize(stops);) {
    const Stop* stop = &stops[next];
    Index count = 1;
    while (count < batch && next + count < std::ssize(stops) && stop->position &&
           stop[count].position) {
      ++count;
    }
    const double ranked_at = resumed ? stop->alpha : std::max(alpha_.value_or(0), stop->alpha);
    if (!resumed && (next == 0 || !stop[-1].position)) {
      penalty_.set_alpha(ranked_at);
      std::ignore = rank(pulls_, false);
    }
    screen(ranked_at > 0 ? stop[count - 1].alpha / ranked_at : 1);

    MatrixXd states(states_.rows(), count * width);
    for (Index i = 0; i < count; ++i) {
      penalty_.set_alpha(stop[i].alpha);
      const bool again = i == 0 && resumed;
      if (!again) {
        newton_.restart();
        extrapolate(stop[i].alpha);
      }
      outcomes[i] =
          descend(stop[i].position ? 1 : std::max(2.0, waypoint_tol / (options_->tol + 0x1p-52)),
                  again ? *resumed : 0);
      save(solutions[i]);
      states.middleCols(i * width, width) = states_;
    }

    const MatrixXd all_pulls = columns_->correlate_all(states);
    resumed.reset();
    Index passed = 0;
    for (; passed < count && !resumed; ++passed) {
      Outcome& outcome = outcomes[passed];
      penalty_.set_alpha(stop[passed].alpha);
      load(solutions[passed]);
      pulls_ = pulls_of(all_pulls, passed);
      if (!stop[passed].position) {
        carried += outcome.sweeps;
        continue;
      }
      if (rank(pulls_, false)) {
        if (outcome.sweeps < options_->max_sweeps) {
          resumed = outcome.sweeps + 1;
          break;
        }
        outcome.violation = Penalty::infinity;
      }
      outcome.gap = duality_gap(pulls_);
      outcome.sweeps = std::max<Index>(1, outcome.sweeps + std::exchange(carried, 0));
      report(*stop[passed].position, coef_, outcome);
    }
    next += passed;
    if (batches) batch = resumed ? std::max(passed + 1, batch / 2) : std::min(max_batch, 2 * batch);
    if (!resumed || passed + 1 == count) continue;

    // The solutions after the one that failed are dropped, but show who else will be needed.
    for (Index i = passed + 1; i < count; ++i) {
      penalty_.set_alpha(stop[i].alpha);
      std::ignore = rank(pulls_of(all_pulls, i), true);
    }
    alpha_ = stop[passed].alpha;
    earlier_alpha_.reset();
    refresh();
  }
}

}  // namespace lineal
