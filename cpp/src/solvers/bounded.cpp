#include "solvers/bounded.hpp"

#include <algorithm>

#include "kernels/pair_ops.hpp"
#include "lineal/gram_factor.hpp"

namespace lineal {
namespace {

class ActiveSet {
 public:
  ActiveSet(const Problem& problem, Index target, const VectorXd& penalty, const VectorXd& lower,
            const VectorXd& upper, PairVector& coef, const Execution& execution)
      : problem_(problem),
        target_(target),
        penalty_(penalty.size() > 0 ? penalty : VectorXd::Zero(problem.features())),
        noise_(problem.noise()),
        lower_(lower),
        upper_(upper),
        coef_(coef),
        execution_(execution) {
    for (Index j = 0; j < problem.features(); ++j) free_.push_back(j);
  }

  void solve() {
    // Clipping is no descent step, but it finds most of the binding bounds in a few solves.
    if (!clip()) return;
    do {
      move(newton_step(), 1);
    } while (clip());

    DoubleDouble best = objective();
    while (release()) {
      descend();
      const DoubleDouble reached = objective();
      if (!((reached - best).hi < 0)) break;
      best = reached;
    }
  }

 private:
  /// Fixes each free coefficient that is out of bounds. Returns whether there were any.
  bool clip() {
    return std::erase_if(free_, [&](Index j) {
             const double clipped = std::clamp(coef_[j].hi, lower_[j], upper_[j]);
             if (clipped == coef_[j].hi) return false;
             coef_.set(j, {clipped});
             return true;
           }) > 0;
  }

  /// Frees each fixed coefficient that the gradient pulls inwards. Returns whether there were any.
  bool release() {
    const PairVector pull = downhill();
    std::vector<bool> is_free(problem_.features());
    for (const Index j : free_) is_free[j] = true;
    const std::size_t before = free_.size();
    for (Index j = 0; j < problem_.features(); ++j) {
      if (is_free[j]) continue;
      if ((pull[j].hi > 0 && coef_[j].hi < upper_[j]) ||
          (pull[j].hi < 0 && coef_[j].hi > lower_[j])) {
        free_.push_back(j);
      }
    }
    return free_.size() > before;
  }

  /// Moves towards the minimum over the free coefficients, fixing those that meet a bound.
  void descend() {
    for (bool blocked = true; blocked;) {
      const PairVector step = newton_step();
      const auto bound = [&](Index j) { return step[j].hi > 0 ? upper_[j] : lower_[j]; };
      VectorXd room = VectorXd::Constant(problem_.features(), 2);
      for (const Index j : free_) {
        if (step[j].hi != 0) room[j] = std::max(0.0, (bound(j) - coef_[j].hi) / step[j].hi);
      }
      const double fraction = std::min(1.0, room.minCoeff());
      move(step, fraction);
      blocked = std::erase_if(free_, [&](Index j) {
                  if (room[j] > fraction) return false;
                  coef_.set(j, {bound(j)});
                  return true;
                }) > 0;
    }
  }

  void move(const PairVector& step, double fraction) {
    add_multiple(coef_.slice(), {fraction}, step.view(), step.size());
  }

  /// Minus half the gradient.
  [[nodiscard]] PairVector downhill() const {
    PairVector result = problem_.gram().times(coef_.view());
    for (Index j = 0; j < result.size(); ++j) {
      result.set(j, problem_.cross(target_)[j] - result[j] - coef_[j] * penalty_[j]);
    }
    return result;
  }

  [[nodiscard]] DoubleDouble objective() const {
    const Index size = coef_.size();
    return -dot(downhill().view(), coef_.view(), size) -
           dot(problem_.cross(target_), coef_.view(), size);
  }

  /// The step to the minimum over the free coefficients. Later ones that are dependent stay put.
  [[nodiscard]] PairVector newton_step() const {
    execution_.checkpoint();
    const Index count = std::ssize(free_);
    const Index* columns = free_.data();
    const PairVector pull = downhill();
    PairVector gram(count * (count + 1) / 2);
    PairVector rhs(count);
    for (Index i = 0, place = 0; i < count; ++i) {
      for (Index k = 0; k <= i; ++k) gram.set(place++, problem_.gram()(columns[i], columns[k]));
      rhs.set(i, pull[columns[i]]);
    }
    const GramFactor factor({gram.view(), count}, penalty_(free_), VectorXd(noise_(free_)),
                            problem_.least_eigenvalue(), execution_);
    const PairVector solved = factor.solve(rhs.view());
    PairVector step(problem_.features());
    for (Index i = 0; i < count; ++i) step.set(columns[i], solved[i]);
    return step;
  }

  const Problem& problem_;
  Index target_;
  VectorXd penalty_;
  VectorXd noise_;
  const VectorXd& lower_;
  const VectorXd& upper_;
  PairVector& coef_;
  const Execution& execution_;
  std::vector<Index> free_;
};

}  // namespace

void solve_bounded(const Problem& problem, Index target, const VectorXd& penalty,
                   const VectorXd& lower, const VectorXd& upper, PairVector& coef,
                   const Execution& execution) {
  ActiveSet(problem, target, penalty, lower, upper, coef, execution).solve();
}

}  // namespace lineal
