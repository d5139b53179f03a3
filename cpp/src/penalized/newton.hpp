#pragma once

#include "penalized/penalty.hpp"
#include "penalized/support_factor.hpp"

namespace lineal {

/// Moves all the free rows at once, which ends the slow tail of coordinate descent on correlated
/// columns. The step comes from a Cholesky factor where that pays, else from conjugate gradients.
///
/// Matrices here have a row per target and a column per free feature.
class Newton {
 public:
  /// Borrows both.
  Newton(const Columns& columns, const Penalty& penalty, Index features)
      : columns_(&columns), penalty_(&penalty), factor_(features) {}

  /// Call it at each new alpha.
  void restart() {
    iterated_ = 0;
    steps_ = 0;
    stalled_ = false;
  }

  /// Whether the last step reached the minimum over the rows that it left free.
  [[nodiscard]] bool was_exact() const { return exact_; }

  /// Call it when something else has moved the rows.
  void fall_behind() { exact_ = false; }

  /// What it would take to reach the minimum on this support by a factor, in the units of
  /// Columns::Costs; infinite if none can. A small support is free, unless a `rough` answer will
  /// do.
  [[nodiscard]] double price(Features support, bool rough) const;

  /// Lowers the objective over the free rows among `features`, unless it returns false. `coef` has
  /// a column for every feature. Iteration stops at the tolerance plus `rounding`, or sooner unless
  /// the support is `settled`.
  [[nodiscard]] bool improve(Features features, const MatrixXd& states, double rounding,
                             bool settled, MatrixXd& coef);

 private:
  struct Direction {
    MatrixXd step;
    MatrixXd image;  ///< The gram times the step.
  };

  [[nodiscard]] double factor_cost(Index size) const;
  [[nodiscard]] double iteration_cost() const;
  [[nodiscard]] bool can_factor(Index size) const;
  [[nodiscard]] bool wants_factor();
  void choose_method();
  [[nodiscard]] MatrixXd gram_times(Features features, const MatrixXd& values);
  void add_across(const MatrixXd& values, const VectorXd& factors, MatrixXd& out) const;
  [[nodiscard]] MatrixXd linearise();
  [[nodiscard]] Direction solve_directly(const MatrixXd& downhill) const;
  [[nodiscard]] Direction iterate(MatrixXd rest, double rounding, bool settled);
  [[nodiscard]] double rise_to(const MatrixXd& moved, const MatrixXd& image,
                               const MatrixXd& downhill) const;
  [[nodiscard]] std::optional<bool> advance(const Direction& direction, const MatrixXd& downhill,
                                            bool& project);

  const Columns* columns_;
  const Penalty* penalty_;
  SupportFactor factor_;
  bool bought_ = false;
  bool factored_ = false;
  bool exact_ = false;
  bool stalled_ = false;  // Whether conjugate gradients alone have proved too slow at this alpha.
  int steps_ = 0;         // At this alpha.
  double damping_ = 0;    // Added to the curvature without a factor, to keep steps within reach.
  double iterated_ = 0;   // The cost of iterating without a factor at this alpha.
  double wasted_ = 0;     // The cost of iterating with a stale one.
  std::vector<Index> free_;
  MatrixXd rows_;
  MatrixXd pulls_;
  VectorXd curvature_;
  MatrixXd scratch_;
};

}  // namespace lineal
