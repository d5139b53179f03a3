#include "penalized/newton.hpp"

namespace lineal {
namespace {

// Its factor takes 270 MB. Moments have a larger matrix already, so they have no limit.
constexpr Index largest_factor = 8192;

// A factor this small costs next to nothing, and makes the fit exact.
constexpr Index small_factor = 128;

constexpr int max_iterations = 200;

// More steps than this at one alpha show that iterating without a factor is not getting there.
constexpr int patient_steps = 20;

// While the support still changes, iteration stops once it has cut the violations to this share.
constexpr double rough_share = 0.3;

// Likewise under a curved penalty, where the equations are only a model.
constexpr double curved_share = 0.01;

// A direction with less curvature than this is flat. Rounding in a Gram matrix, or in centring
// sparse columns, can even bend it downwards, and steps along it would then grow without end.
constexpr double least_bend = 0x1p-44;

Eigen::Map<VectorXd> flat(MatrixXd& values) { return {values.data(), values.size()}; }
Eigen::Map<const VectorXd> flat(const MatrixXd& values) { return {values.data(), values.size()}; }

double inner(const MatrixXd& a, const MatrixXd& b) { return flat(a).dot(flat(b)); }

}  // namespace

double Newton::factor_cost(Index size) const {
  return columns_->costs(size).gram + size_product(size, size, size) / 60;
}

bool Newton::can_factor(Index size) const {
  return columns_->kind() == Columns::Kind::gram || size <= largest_factor;
}

double Newton::price(Features support, bool rough) const {
  const Index size = std::ssize(support);
  if (!penalty_->is_quadratic() || !can_factor(size)) return Penalty::infinity;
  if (!rough && size <= small_factor) return 0;
  VectorXd curvature(size);
  for (Index i = 0; i < size; ++i) curvature[i] = penalty_->curvature(support[i], 0);
  const Index kept = factor_.is_stale(support, curvature) ? 0 : factor_.covered(support);
  // Rows go on entering and leaving, so the factor is reworked, and several steps are taken.
  return 3 * (factor_cost(size) - factor_cost(kept)) +
         8 * (columns_->costs(size).pass + size_product(size, size));
}

double Newton::iteration_cost() const {
  const Index size = std::ssize(free_);
  const double solving = factored_ ? size_product(size, size) : 0;
  return size_product(rows_.rows()) * (2 * columns_->costs(size).pass + solving);
}

/// Rents before buying: a dear factor is made once iterating has cost as much as making it would.
bool Newton::wants_factor() {
  // Wide rows bend only across themselves, which a factor cannot follow, so it is a last resort.
  if (rows_.rows() > 1) return stalled_;
  const Index count = std::ssize(free_);
  const Columns::Costs costs = columns_->costs(count);
  const auto size = size_product(count);
  // Only for a quadratic is a factor the whole answer, and so worth having from the start.
  const bool direct = penalty_->is_quadratic() && costs.gram < costs.pass * size;
  const double passes_per_solve = columns_->kind() == Columns::Kind::sparse ? 0.25 : 8;
  const bool cheap =
      count <= small_factor || (direct && size * size <= passes_per_solve * costs.pass);
  bought_ = (bought_ && direct) || (!cheap && iterated_ > (direct ? 1 : 16) * factor_cost(count));
  return cheap || bought_;
}

void Newton::choose_method() {
  factored_ = wants_factor() && can_factor(std::ssize(free_));
  const bool worn_out = factor_.is_stale(free_, curvature_) &&
                        wasted_ + 3 * iteration_cost() > factor_cost(factor_.covered(free_));
  if (!factored_ || worn_out) {
    factor_.clear();
    wasted_ = 0;
  }
  if (factored_) factor_.cover(free_, curvature_, *columns_);
}

/// The products of the free columns with a combination of some of them.
MatrixXd Newton::gram_times(Features features, const MatrixXd& values) {
  scratch_.setZero(columns_->origin().rows(), rows_.rows());
  columns_->subtract(features, values.data(), scratch_);
  MatrixXd result(rows_.rows(), rows_.cols());
  columns_->correlate(free_, scratch_, result.data());
  result = -result;
  return result;
}

/// Adds a multiple of each row of `values`, or for wide rows of its part across the coefficients.
void Newton::add_across(const MatrixXd& values, const VectorXd& factors, MatrixXd& out) const {
  if (values.rows() == 1) {
    flat(out) += factors.cwiseProduct(flat(values));
    return;
  }
  for (Index i = 0; i < values.cols(); ++i) {
    const double square = penalty_->dot(&rows_(0, i), &rows_(0, i));
    const double along = square > 0 ? penalty_->dot(&rows_(0, i), &values(0, i)) / square : 0;
    for (Index k = 0; k < values.rows(); ++k) {
      out(k, i) += factors[i] * (values(k, i) - along * rows_(k, i));
    }
  }
}

/// Finds the curvature of the penalty at the free rows, and returns their net pulls.
MatrixXd Newton::linearise() {
  MatrixXd downhill = pulls_;
  curvature_.resize(rows_.cols());
  for (Index i = 0; i < rows_.cols(); ++i) {
    const double t = penalty_->length(&rows_(0, i));
    const double slope = penalty_->slope(free_[i], t);
    for (Index k = 0; t > 0 && k < rows_.rows(); ++k) downhill(k, i) -= slope * (rows_(k, i) / t);
    curvature_[i] = penalty_->curvature(free_[i], t);
  }
  return downhill;
}

Newton::Direction Newton::solve_directly(const MatrixXd& downhill) const {
  Direction direction{downhill, downhill};
  factor_.solve(free_, direction.step);
  flat(direction.image).array() -=
      (curvature_.array() + factor_.damping()) * flat(direction.step).array();
  return direction;
}

/// Preconditioned conjugate gradients on the Newton equations, whose right side is `rest`.
Newton::Direction Newton::iterate(MatrixXd rest, double rounding, bool settled) {
  const Index width = rest.rows();
  const Index size = rest.cols();
  VectorXd allowed(size);
  for (Index i = 0; i < size; ++i) allowed[i] = (penalty_->tolerance(free_[i]) + rounding) / 2;
  const double share = !settled ? rough_share : penalty_->is_quadratic() ? 0 : curved_share;
  const double rough = share * share * inner(rest, rest);

  Direction total{MatrixXd::Zero(width, size), MatrixXd::Zero(width, size)};
  MatrixXd heading = total.step;
  MatrixXd guess(width, size);
  MatrixXd bent(width, size);
  const VectorXd softening = (1 + curvature_.array().max(0.0)).inverse() - 1;
  double last_power = 1;
  for (int iteration = 0; iteration < max_iterations; ++iteration) {
    columns_->execution().checkpoint();
    (factored_ ? wasted_ : iterated_) += iteration_cost();
    guess = rest;
    if (factored_) {
      factor_.solve(free_, guess);
    } else {
      add_across(rest, softening, guess);
    }
    const double power = inner(guess, rest);
    heading = guess + power / last_power * heading;
    last_power = power;

    const MatrixXd image = gram_times(free_, heading);
    bent = image;
    add_across(heading, curvature_, bent);
    if (!factored_) bent += damping_ * heading;
    const double bend = inner(heading, bent);
    // Along a flat or concave heading, only a kink or a bound ends the descent.
    if (!(bend > least_bend * inner(heading, heading))) {
      return iteration == 0 ? Direction{heading, image} : total;
    }
    total.step += power / bend * heading;
    total.image += power / bend * image;
    rest -= power / bend * bent;
    if (inner(rest, rest) <= rough) return total;
    Index i = 0;
    while (i < size && penalty_->length(&rest(0, i)) <= allowed[i]) ++i;
    if (i == size) return total;
  }
  stalled_ = true;
  return total;
}

/// The change in the objective if the rows moved here. `image` is the gram times that step.
double Newton::rise_to(const MatrixXd& moved, const MatrixXd& image,
                       const MatrixXd& downhill) const {
  const MatrixXd step = moved - rows_;
  double rise = std::max(inner(step, image), least_bend * inner(step, step)) / 2;
  if (penalty_->is_quadratic()) {
    return rise + (curvature_.dot(flat(step).cwiseAbs2()) / 2 - inner(step, downhill));
  }
  rise -= inner(step, pulls_);
  // Near the minimum, the true fall is smaller than the rounding in these values.
  for (Index i = 0; i < rows_.cols(); ++i) {
    rise += penalty_->value(free_[i], penalty_->length(&moved(0, i))) -
            penalty_->value(free_[i], penalty_->length(&rows_(0, i))) * (1 + 0x1p-49);
  }
  return rise;
}

/// Takes as much of the step as lowers the objective, with each row stopping at its kink or bound.
/// Returns whether any stopped, or nothing if no part of the step helps. It tries going past the
/// first stop only if `project`, which it clears once that has failed.
std::optional<bool> Newton::advance(const Direction& direction, const MatrixXd& downhill,
                                    bool& project) {
  const Index width = rows_.rows();
  const Index size = rows_.cols();
  VectorXd room(size);
  for (Index i = 0; i < size; ++i) {
    room[i] = penalty_->room(free_[i], &rows_(0, i), &direction.step(0, i));
  }
  const double first_stop = std::min(1.0, room.minCoeff());
  MatrixXd moved(width, size);
  double share = project ? 1 : first_stop;
  for (int trial = 0; trial < 24; ++trial) {
    moved = rows_ + share * direction.step;
    std::vector<Index> stopped;
    MatrixXd held_back(width, (room.array() <= share).count());
    for (Index i = 0; i < size; ++i) {
      if (room[i] > share) continue;
      for (Index k = 0; k < width; ++k) {
        const double stop = penalty_->stop(free_[i], rows_(k, i), direction.step(k, i));
        held_back(k, std::ssize(stopped)) = stop - std::exchange(moved(k, i), stop);
      }
      stopped.push_back(free_[i]);
    }
    MatrixXd image = share * direction.image;
    if (!stopped.empty() && (share > first_stop || width > 1))
      image += gram_times(stopped, held_back);

    const double rise = rise_to(moved, image, downhill);
    if (rise <= 0 || (penalty_->is_quadratic() && share <= first_stop && std::isfinite(rise))) {
      // A step that had to be cut ran along a direction that is nearly flat.
      if (share == 1 || factored_) {
        damping_ /= 4;
      } else {
        const double bend =
            inner(direction.step, direction.image) / inner(direction.step, direction.step);
        damping_ = std::min(1.0, std::max(4 * damping_, bend));
      }
      rows_ = moved;
      pulls_ -= image;
      return !stopped.empty();
    }
    if (share > first_stop) {
      share = trial < (factored_ ? 2 : 12) ? std::max(first_stop, share / 3) : first_stop;
      project = share > first_stop;
    } else {
      share /= 3;
    }
  }
  return std::nullopt;
}

bool Newton::improve(Features features, const MatrixXd& states, double rounding, bool settled,
                     MatrixXd& coef) {
  const Index width = coef.rows();
  free_.assign(features.begin(), features.end());
  std::erase_if(free_, [&](Index j) { return !penalty_->is_free(j, &coef(0, j)); });
  rows_.resize(width, std::ssize(free_));
  pulls_.resizeLike(rows_);
  for (Index i = 0; i < rows_.cols(); ++i) std::copy_n(&coef(0, free_[i]), width, &rows_(0, i));
  columns_->correlate(free_, states, pulls_.data());

  bool project = true;
  bool improved = false;
  exact_ = false;
  stalled_ = stalled_ || ++steps_ > patient_steps;
  while (!free_.empty()) {
    columns_->execution().checkpoint();
    const MatrixXd downhill = linearise();
    choose_method();
    const bool direct =
        factored_ && penalty_->is_quadratic() && !factor_.is_stale(free_, curvature_);
    const Direction direction =
        direct ? solve_directly(downhill) : iterate(downhill, rounding, settled);
    const std::optional<bool> stopped = advance(direction, downhill, project);
    if (!stopped) break;
    improved = true;
    exact_ = direct;

    Index kept = 0;
    for (Index i = 0; i < rows_.cols(); ++i) {
      // A wide row can shrink step by step until its length underflows, and then counts as zero.
      if (penalty_->length(&rows_(0, i)) == 0) rows_.col(i).setZero();
      std::copy_n(&rows_(0, i), width, &coef(0, free_[i]));
      if (!*stopped || !penalty_->is_free(free_[i], &rows_(0, i))) continue;
      free_[kept] = free_[i];
      for (Index k = 0; k < width; ++k) {
        rows_(k, kept) = rows_(k, i);
        pulls_(k, kept) = pulls_(k, i);
      }
      ++kept;
    }
    // A sweep is the cheaper way to go on without a factor, or if many wide rows need iterating.
    const bool quick = factored_ && (width == 1 || kept <= small_factor);
    if (!*stopped || !quick || kept == rows_.cols()) break;
    free_.resize(kept);
    rows_.conservativeResize(width, kept);
    pulls_.conservativeResize(width, kept);
  }
  return improved;
}

}  // namespace lineal
