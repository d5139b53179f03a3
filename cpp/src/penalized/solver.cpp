#include "penalized/solver.hpp"

namespace lineal {
namespace {

// Longer steps between alphas get waypoints, which keep the support, and so the work, small.
constexpr double waypoint_ratio = 0.3;
constexpr int max_waypoints = 24;

// One pass over dense data verifies this many solutions almost as quickly as one.
constexpr Index max_batch = 8;

constexpr Index least_candidates = 100;

// When a solution has failed verification, rows this urgent are likely to be needed too.
constexpr double near_miss = 0.8;

// Past this share of the features, screening saves less than its misses cost.
constexpr double most_screened = 0.6;

// About how many sweeps lie between a rough solution and an accurate one.
constexpr double polishing_sweeps = 8;

}  // namespace

Solver::Solver(std::unique_ptr<Columns> columns, Penalty penalty, const PenalizedOptions& options,
               Features varying, MatrixXd origin, double length, MatrixXd start)
    : columns_(std::move(columns)),
      penalty_(std::move(penalty)),
      options_(&options),
      varying_(varying),
      length_(length),
      fit_(*columns_, penalty_, std::move(origin), length, std::move(start)),
      origin_pulls_(pulls_of(columns_->correlate_all(fit_.origin()), 0)),
      urgency_(VectorXd::Zero(origin_pulls_.cols())) {
  fit_.choose(screens() ? support() : std::vector(varying.begin(), varying.end()));
  fit_.refresh();
  const bool moved = fit_.states() != fit_.origin();
  pulls_ = moved ? pulls_of(columns_->correlate_all(fit_.states()), 0) : origin_pulls_;
}

MatrixXd Solver::pulls_of(const MatrixXd& all, Index stop) const {
  MatrixXd pulls(penalty_.width(), all.rows());
  for (Index k = 0; k < pulls.rows(); ++k) {
    const double* source = &all(0, stop * pulls.rows() + k);
    for (Index j = 0; j < pulls.cols(); ++j) pulls(k, j) = source[j];
  }
  return pulls;
}

double Solver::urgency(Index j, const MatrixXd& pulls) const {
  return penalty_.force_on_zero(j, &pulls(0, j)) /
         (penalty_.threshold(j) + penalty_.tolerance(j) + fit_.rounding());
}

/// Rates every feature by its pull, and counts those outside the working set that must join it.
void Solver::rank() {
  if (!screens()) return;
  for (const Index j : varying_) urgency_[j] = urgency(j, pulls_);
  missed_ = std::ranges::count_if(varying_, [&](Index j) {
    return urgency_[j] > 1 && !fit_.contains(j) &&
           penalty_.violation(j, &fit_.coef()(0, j), &pulls_(0, j)) > 0;
  });
}

std::vector<Index> Solver::support() const {
  std::vector<Index> features;
  for (const Index j : varying_) {
    if (!fit_.is_zero(j)) features.push_back(j);
  }
  return features;
}

/// Chooses the working set: the support, and the most urgent of the rows that the strong rule
/// cannot rule out.
Solver::Plan Solver::screen(Stops batch) {
  const Stop& first = batch.front();
  if (!screens()) return first.position ? Plan::solve : Plan::solve_roughly;
  const bool guessing = first.is_far && !resumed_;
  const double ranked_at = resumed_ ? first.alpha : std::max(alpha_.value_or(0), first.alpha);
  if (guessing) {
    penalty_.set_alpha(ranked_at);
    rank();
  }
  const double strong_rule = ranked_at > 0 ? 2 * batch.back().alpha / ranked_at - 1 : 1;
  const double least = std::clamp(strong_rule, 0.0, resumed_ && batch.size() == 1 ? near_miss : 1);
  std::vector<Index> candidates;
  for (const Index j : varying_) {
    if (urgency_[j] > least && fit_.is_zero(j)) candidates.push_back(j);
  }

  std::vector<Index> chosen = support();
  const Index all = std::ssize(varying_);
  const Index active = std::ssize(chosen);
  const Index most = std::min(all, options_->most_held.value_or(all));
  if (most < all && 4 * active > 3 * most) return Plan::give_up;
  const Index share_of_all = all / (columns_->kind() == Columns::Kind::sparse ? 32 : 128);
  const Index wanted =
      penalty_.keeps_all() ? all : std::max(least_candidates, share_of_all) + active;
  const Index added = std::min({std::ssize(candidates), wanted, most - active});
  if (all <= columns_->capacity() &&
      size_product(active + added) > most_screened * size_product(all)) {
    chosen.assign(varying_.begin(), varying_.end());
  } else {
    std::ranges::nth_element(candidates, candidates.begin() + added,
                             [&](Index a, Index b) { return urgency_[a] > urgency_[b]; });
    chosen.insert(chosen.end(), candidates.begin(), candidates.begin() + added);
  }
  const Index size = std::ssize(chosen);
  fit_.choose(std::move(chosen));

  // Accuracy is wasted on a working set that may well prove wrong, if a check costs less. But
  // rows that a rough solution leaves out stay missed, so it is repeated only while the support
  // grows.
  const bool growing = active > std::exchange(screened_support_, active);
  const bool doubtful = size < all && (guessing || (growing && missed_ > added));
  const bool costly = polishing_sweeps * columns_->costs(size).sweep > columns_->costs(all).pass;
  const bool rough = !first.position || (batch.size() == 1 && doubtful && costly);
  return rough ? Plan::solve_roughly : Plan::solve;
}

/// The lasso's path is piecewise linear, so the last two solutions nearly give the next.
void Solver::extrapolate(double alpha) {
  const double reach =
      alpha_ && earlier_alpha_ ? (alpha - *alpha_) / (*alpha_ - *earlier_alpha_) : 0;
  earlier_alpha_ = std::exchange(alpha_, alpha);
  fit_.extrapolate(reach > 0 && reach < 1.5 && penalty_.is_convex() ? reach : 0);
}

/// The gap at the best multiple of the residual that is dual feasible.
double Solver::duality_gap() const {
  if (!penalty_.is_convex()) return std::numeric_limits<double>::quiet_NaN();
  std::vector<Index> counted;
  double share = 1;
  double squared_residual = length_ * length_;
  for (const Index j : varying_) {
    const double* row = &fit_.coef()(0, j);
    const double* pull = &pulls_(0, j);
    if (fit_.is_zero(j) && penalty_.length(pull) <= penalty_.threshold(j)) continue;
    counted.push_back(j);
    share = std::min(share, penalty_.feasible_share(j, pull));
    squared_residual -= penalty_.dot(row, pull) + penalty_.dot(row, &origin_pulls_(0, j));
  }
  double gap = (1 - share) * (1 - share) * std::max(0.0, squared_residual) / 2;
  for (const Index j : counted) gap += penalty_.gap(j, &fit_.coef()(0, j), &pulls_(0, j), share);
  return std::max(0.0, gap);
}

/// The least alpha that the present pulls do not overcome.
double Solver::top() const {
  double largest = 0;
  for (const Index j : varying_) {
    largest = std::max(largest, penalty_.entry_alpha(j, &pulls_(0, j)));
  }
  return largest;
}

double Solver::largest_alpha() {
  constexpr double endless = std::numeric_limits<double>::max();
  if (penalty_.makes_zeros() && (options_->penalty_factor.array() == 0).any()) {
    follow({&endless, 1}, [](Index, const MatrixXd&, const Outcome&) {});
    alpha_.reset();
  }
  return std::min(top(), endless);
}

std::vector<Solver::Stop> Solver::route(std::span<const double> alphas) const {
  std::vector<Stop> stops;
  const auto add = [&](double alpha, std::optional<Index> position) {
    stops.push_back({alpha, position, stops.empty() || !stops.back().position});
  };
  double above = penalty_.makes_zeros() ? top() : 0;
  for (Index i = 0; i < std::ssize(alphas); ++i) {
    for (int added = 0; added < max_waypoints && penalty_.makes_zeros(); ++added) {
      above *= waypoint_ratio;
      if (above * std::sqrt(waypoint_ratio) <= alphas[i] || alphas[i] == 0) break;
      add(above, std::nullopt);
    }
    add(above = alphas[i], i);
  }
  return stops;
}

/// Given the pulls at a stop, reports it and returns true, unless it must be solved again.
bool Solver::verify(const Stop& stop, Subproblem::Outcome outcome, const Report& report) {
  if (!stop.position) {
    carried_ += outcome.rounds;
    return true;
  }
  rank();
  if ((missed_ > 0 || outcome.violation > 0) && outcome.rounds < options_->max_rounds) {
    resumed_ = outcome.rounds + 1;
    return false;
  }
  report(*stop.position, fit_.coef(),
         {duality_gap(), missed_ > 0 ? Penalty::infinity : outcome.violation,
          std::max<Index>(1, outcome.rounds + std::exchange(carried_, 0))});
  return true;
}

/// Solves at some stops on one working set, and returns how many of them stand.
Index Solver::solve(Stops batch, bool rough, const Report& report) {
  const Index count = std::ssize(batch);
  const Index width = penalty_.width();
  std::vector<Trial> trials;
  MatrixXd states(fit_.states().rows(), count * width);
  for (const Stop& stop : batch) {
    penalty_.set_alpha(stop.alpha);
    if (!resumed_) extrapolate(stop.alpha);
    const Index rounds = std::exchange(resumed_, std::nullopt).value_or(0);
    const Subproblem::Outcome outcome = fit_.descend(rough, rounds, options_->max_rounds);
    states.middleCols(std::ssize(trials) * width, width) = fit_.states();
    trials.push_back({fit_.save(), outcome});
  }

  const MatrixXd all_pulls = columns_->correlate_all(states);
  Index passed = 0;
  for (; passed < count; ++passed) {
    penalty_.set_alpha(batch[passed].alpha);
    fit_.load(trials[passed].rows);
    pulls_ = pulls_of(all_pulls, passed);
    if (!verify(batch[passed], trials[passed].outcome, report)) break;
  }
  if (passed + 1 >= count) return passed;

  // The solutions after the one that failed are dropped, but show who else will be needed.
  for (Index i = passed + 1; i < count; ++i) {
    penalty_.set_alpha(batch[i].alpha);
    const MatrixXd later = pulls_of(all_pulls, i);
    for (const Index j : varying_) {
      urgency_[j] = std::max(urgency_[j], std::min(urgency(j, later), 1.0));
    }
  }
  alpha_ = batch[passed].alpha;
  earlier_alpha_.reset();
  fit_.refresh();
  return passed;
}

/// Whether noise alone is likely to bring in more features than may be held. Its pull on a column
/// is about the residual's length over the root of the rows, and few fits leave much less than
/// this.
bool Solver::will_outgrow(double alpha) const {
  constexpr double least_residual = 0.2;
  if (!options_->most_held) return false;
  const VectorXd noise = VectorXd::Constant(
      penalty_.width(),
      least_residual / std::sqrt(columns_->rows() * size_product(penalty_.width())));
  return *options_->most_held <
         std::ranges::count_if(
             varying_, [&](Index j) { return penalty_.entry_alpha(j, noise.data()) > alpha; });
}

void Solver::follow(std::span<const double> alphas, const Report& report) {
  const std::vector<Stop> stops = route(alphas);
  const bool batches = columns_->kind() == Columns::Kind::dense && penalty_.width() == 1;
  Index most = 1;
  Stops rest = stops;
  const bool hopeless = !stops.empty() && will_outgrow(stops.back().alpha);
  while (!rest.empty() && !hopeless) {
    const Stops near = rest.first(std::min(most, std::ssize(rest)));
    const auto waypoint = std::ranges::find(near, std::optional<Index>(), &Stop::position);
    const Stops batch = near.first(std::max<Index>(1, waypoint - near.begin()));
    const Plan plan = screen(batch);
    if (plan == Plan::give_up) break;
    const Index passed = solve(batch, plan == Plan::solve_roughly, report);
    rest = rest.subspan(passed);
    if (batches) most = resumed_ ? std::max(passed + 1, most / 2) : std::min(max_batch, 2 * most);
  }
  for (const Stop& stop : rest) {
    if (stop.position) report(*stop.position, fit_.coef(), {Penalty::infinity, Penalty::infinity});
  }
}

}  // namespace lineal
