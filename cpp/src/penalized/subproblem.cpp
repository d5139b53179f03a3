#include "penalized/subproblem.hpp"

#include "penalized/anderson.hpp"

namespace lineal {
namespace {

// The sweeps between two extrapolations.
constexpr int run_length = 6;

// The share of the error that a sweep leaves at best, and beyond which conjugate gradients win.
constexpr double quickest_rate = 0.25;
constexpr double slowest_rate = 0.93;

// On correlated columns a sweep meets little violation but leaves much. So sweeps lose their turn
// after this many rounds that failed to halve it.
constexpr int max_setbacks = 3;

// A rough solution's violation, as a share of the penalty, while the data has rows to spare. It
// shrinks with them, down to this share.
constexpr double rough_tol = 0.1;
constexpr double least_spare = 0.4;

// A round lets this share of the spare rows be taken, but always lets a few features in.
constexpr double entering_share = 0.25;
constexpr double least_entrants = 8;

}  // namespace

Subproblem::Subproblem(Columns& columns, const Penalty& penalty, MatrixXd origin, double length,
                       MatrixXd start)
    : columns_(&columns),
      penalty_(&penalty),
      newton_(columns, penalty, start.cols()),
      origin_(std::move(origin)),
      length_(length),
      coef_(std::move(start)),
      rate_(quickest_rate) {
  for (Index j = 0; j < coef_.cols(); ++j) coef_(0, j) = penalty.clamp(j, coef_(0, j));
  earlier_coef_ = coef_;
}

void Subproblem::choose(std::vector<Index> features) {
  working_ = std::move(features);
  std::ranges::sort(working_);
  columns_->hold(working_);
}

std::vector<Index> Subproblem::support() const {
  std::vector<Index> features = working_;
  std::erase_if(features, [&](Index j) { return is_zero(j); });
  return features;
}

void Subproblem::refresh() {
  const std::vector<Index> active = support();
  std::vector<double> values;
  double size = length_;
  for (const Index j : active) {
    size += penalty_->length(&coef_(0, j));
    for (Index k = 0; k < coef_.rows(); ++k) values.push_back(coef_(k, j));
  }
  states_ = origin_;
  columns_->subtract(active, values.data(), states_);
  rounding_ = 0x1p-49 * size;
}

MatrixXd Subproblem::rows_of(const MatrixXd& coef) const {
  MatrixXd rows(coef.rows(), std::ssize(working_));
  double* out = rows.data();
  for (const Index j : working_) {
    for (Index k = 0; k < coef.rows(); ++k) *out++ = coef(k, j);
  }
  return rows;
}

void Subproblem::load(const MatrixXd& rows) {
  const double* source = rows.data();
  for (const Index j : working_) {
    for (Index k = 0; k < coef_.rows(); ++k) coef_(k, j) = *source++;
  }
}

/// Moves the free rows, each no further than its kink or bound. `steps` is laid out as by save().
void Subproblem::move(const MatrixXd& steps) {
  for (Index i = 0; i < steps.cols(); ++i) {
    const Index j = working_[i];
    double* row = &coef_(0, j);
    const double* step = &steps(0, i);
    if (!penalty_->is_free(j, row)) continue;
    const bool stops = penalty_->room(j, row, step) <= 1;
    for (Index k = 0; k < steps.rows(); ++k) {
      row[k] = stops ? penalty_->stop(j, row[k], step[k]) : row[k] + step[k];
    }
  }
  refresh();
}

void Subproblem::extrapolate(double reach) {
  newton_.restart();
  const MatrixXd before = std::exchange(earlier_coef_, coef_);
  if (reach > 0) move(reach * (rows_of(coef_) - rows_of(before)));
}

/// A lasso has room for as many free rows as the data has rows, and this share of it is left. As it
/// runs out the problem grows ill conditioned, and Newton steps drop any excess one row at a time.
double Subproblem::spare_share() const {
  if (!penalty_->is_lasso()) return 1;
  const auto is_free = [&](Index j) { return penalty_->is_free(j, &coef_(0, j)); };
  return 1 - size_product(std::ranges::count_if(working_, is_free)) / columns_->rows();
}

Subproblem::Check Subproblem::check(bool rough) {
  const double spare = spare_share();
  const double tol = rough_tol * std::max(least_spare, spare);
  looseness_ = rough ? std::max(2.0, tol / (penalty_->tol() + 0x1p-52)) : 1;
  MatrixXd pulls(coef_.rows(), std::ssize(working_));
  columns_->correlate(working_, states_, pulls.data());
  Check found;
  std::vector<std::pair<double, Index>> entrants;
  for (Index i = 0; i < pulls.cols(); ++i) {
    const Index j = working_[i];
    const double violation = penalty_->violation(j, &coef_(0, j), &pulls(0, i));
    const double strictly_allowed = penalty_->tolerance(j) + rounding_;
    if (violation <= strictly_allowed) continue;
    found.strict_violation = std::max(found.strict_violation, violation / strictly_allowed);
    if (violation <= allowed(j)) continue;
    found.violation = std::max(found.violation, violation / allowed(j));
    if (!penalty_->is_free(j, &coef_(0, j))) {
      entrants.emplace_back(-violation, j);
    } else if (!newton_.was_exact()) {
      found.violators.push_back(j);
    }
  }
  const auto most = static_cast<Index>(
      std::clamp(entering_share * spare * columns_->rows(), least_entrants, 1e9));
  if (penalty_->is_lasso() && std::ssize(entrants) > most) {
    std::ranges::nth_element(entrants, entrants.begin() + most);
    entrants.resize(most);
    found.crowded = spare < 0.5;
  }
  for (const auto& [negated, j] : entrants) found.violators.push_back(j);
  std::ranges::sort(found.violators);
  return found;
}

/// Minimises over one row, notes the move, and turns its `pull` into its change. Returns whether
/// there was any.
bool Subproblem::minimise(Index j, double* pull, Sweep& notes) {
  const Index width = coef_.rows();
  double* row = &coef_(0, j);
  const double violation = penalty_->violation(j, row, pull);
  // The twin of a column that has just entered would otherwise follow it in on rounding alone.
  if (violation <= rounding_) return false;
  const bool was_free = penalty_->is_free(j, row);
  for (Index k = 0; k < width; ++k) pull[k] += row[k];
  penalty_->shrink(j, pull);
  for (Index k = 0; k < width; ++k) pull[k] = -std::exchange(row[k], pull[k]) + pull[k];
  notes.violation = std::max(notes.violation, violation / allowed(j));
  notes.motion += penalty_->dot(pull, pull);
  notes.settled = notes.settled && was_free == penalty_->is_free(j, row);
  return true;
}

Subproblem::Sweep Subproblem::sweep(Features features) {
  VectorXd values(coef_.rows());
  Sweep notes;
  bool moved = false;  // Whether the states still lack the last row's change.
  for (std::size_t i = 0; i < features.size(); ++i) {
    if (i % 256 == 0) columns_->execution().checkpoint();
    if (moved) {
      columns_->step(features[i - 1], features[i], values.data(), states_);
    } else {
      columns_->correlate(features.subspan(i, 1), states_, values.data());
    }
    moved = minimise(features[i], values.data(), notes);
  }
  if (moved) columns_->subtract(features.last(1), values.data(), states_);
  return notes;
}

/// Sweeps until the tolerance seems met, or until a Newton step looks cheaper. Returns which.
bool Subproblem::sweep_on(Sweep& last, bool crowded) {
  const auto seems_met = [&] { return last.violation * rate_ <= 1; };
  std::vector<MatrixXd> trail;
  while (penalty_->has_quick_shrink() && rate_ < slowest_rate) {
    std::vector<Index> active = support();
    const double sweeps_left = std::log(last.violation) / -std::log(rate_);
    const double cost = sweeps_left * columns_->costs(std::ssize(active)).sweep;
    if (!(cost < newton_.price(active, looseness_ > 1))) break;
    if (seems_met()) return true;
    if (!trail.empty()) move(anderson_step(trail));

    trail = {save()};
    double first_motion = last.motion;
    for (int count = 0; count < run_length; ++count) {
      last = sweep(count == 0 && !crowded ? working_ : active);
      if (seems_met()) return true;
      trail.push_back(save());
      if (count > 0) continue;
      active = support();
      first_motion = std::max(first_motion, last.motion);
    }
    rate_ = std::max(quickest_rate, std::pow(last.motion / first_motion, 0.5 / run_length));
  }
  return false;
}

Subproblem::Outcome Subproblem::descend(bool rough, Index rounds, Index max_rounds) {
  int setbacks = 0;
  double promised = Penalty::infinity;
  // An exact step is cheap, and takes a solution within the tolerance to one within rounding.
  for (bool finishing = newton_.was_exact() && !rough;; finishing = false, ++rounds) {
    columns_->execution().checkpoint();
    const Check found = check(rough);
    if ((found.violation == 0 && !finishing) || rounds >= max_rounds) {
      return {found.strict_violation, rounds};
    }
    setbacks += static_cast<int>(found.violation > promised && !found.crowded);
    promised = found.violation / 2;
    Sweep last = sweep(found.violators);
    last.violation = found.violation;
    if (found.violation > 0 && setbacks < max_setbacks && sweep_on(last, found.crowded)) {
      newton_.fall_behind();
    } else if (newton_.improve(working_, states_, rounding_, last.settled && !rough, coef_)) {
      refresh();
    }
  }
}

}  // namespace lineal
