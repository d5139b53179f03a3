#pragma once

#include "penalized/newton.hpp"

namespace lineal {

/// The coefficients, and their descent on a *working set* of features. All other rows are zero.
///
/// Each *round* checks the working set, then sweeps for as long as sweeps promise to reach the
/// tolerance sooner than a Newton step, and takes that step if they do not.
class Subproblem {
 public:
  struct Outcome {
    double violation = 0;  ///< As a multiple of the tolerance; 0 if converged.
    Index rounds = 0;
  };

  /// Borrows the first two. `origin` holds the states at zero, `length` is that of the targets, and
  /// `start` has a column per feature. Call choose() and refresh() before anything else.
  Subproblem(Columns& columns, const Penalty& penalty, MatrixXd origin, double length,
             MatrixXd start);

  [[nodiscard]] const MatrixXd& origin() const { return origin_; }
  [[nodiscard]] const MatrixXd& coef() const { return coef_; }
  [[nodiscard]] const MatrixXd& states() const { return states_; }

  /// The size of the rounding errors in a pull.
  [[nodiscard]] double rounding() const { return rounding_; }

  [[nodiscard]] bool is_zero(Index j) const { return penalty_->length(&coef_(0, j)) == 0; }
  [[nodiscard]] bool contains(Index j) const { return std::ranges::binary_search(working_, j); }

  /// Sets the working set, which must have every row that is not zero.
  void choose(std::vector<Index> features);

  /// Recomputes the states, so that rounding never builds up in them.
  void refresh();

  /// Copy the rows of the working set out and back in. The states are left as they are.
  [[nodiscard]] MatrixXd save() const { return rows_of(coef_); }
  void load(const MatrixXd& rows);

  /// Call it at each new alpha. It moves on by `reach` times the change since the last call.
  void extrapolate(double reach);

  /// Solves, counting on from `rounds` to at most `max_rounds`. A `rough` solution is only good
  /// enough to show which features matter, and to start from.
  [[nodiscard]] Outcome descend(bool rough, Index rounds, Index max_rounds);

 private:
  /// The state of the working set at the start of a round.
  struct Check {
    std::vector<Index> violators;  ///< The rows to sweep first.
    double violation = 0;          ///< The worst, as a multiple of what is allowed; 0 if within.
    double strict_violation = 0;   ///< The same for a solution that is not rough.
    bool crowded = false;          ///< Whether rows must wait their turn to leave zero.
  };

  /// What a sweep met on its way.
  struct Sweep {
    double violation = 0;  ///< The worst, as a multiple of what is allowed.
    double motion = 0;     ///< The squared length of the whole step.
    bool settled = true;   ///< Whether the support stayed as it was.
  };

  [[nodiscard]] std::vector<Index> support() const;
  [[nodiscard]] MatrixXd rows_of(const MatrixXd& coef) const;
  [[nodiscard]] double allowed(Index j) const {
    return looseness_ * penalty_->tolerance(j) + rounding_;
  }
  [[nodiscard]] double spare_share() const;
  void move(const MatrixXd& steps);
  [[nodiscard]] Check check(bool rough);
  [[nodiscard]] bool minimise(Index j, double* pull, Sweep& notes);
  [[nodiscard]] Sweep sweep(Features features);
  [[nodiscard]] bool sweep_on(Sweep& last, bool crowded);

  Columns* columns_;
  const Penalty* penalty_;
  Newton newton_;
  MatrixXd origin_;
  double length_;
  MatrixXd coef_;
  MatrixXd earlier_coef_;
  MatrixXd states_;
  std::vector<Index> working_;  // In rising order.
  double rounding_ = 0;
  double looseness_ = 1;  // The multiple of the tolerance that this round allows.
  double rate_;           // The share of the error that a sweep leaves, when last measured.
};

}  // namespace lineal
