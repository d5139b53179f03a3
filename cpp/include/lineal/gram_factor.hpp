#pragma once

#include <memory>
#include <span>
#include <vector>

#include "lineal/execution.hpp"
#include "lineal/problem.hpp"

namespace lineal {

class Cholesky;
class Qr;

/// The Cholesky factor of gram + diag(penalty), without the columns that depend on earlier ones.
///
/// Let d be column j's residual norm given the kept columns before it, and b its coefficients on
/// them, with b_j = 1. The column is dependent if d <= sum_k |b_k| noise_k. The factor is found in
/// float64 if refinement can then reach full accuracy, and otherwise in double-double.
class GramFactor {
 public:
  /// What must be accurate. Solutions can be refined, so they allow float64 far more often.
  enum class Goal : std::uint8_t { solutions, many_solutions, inverse };

  /// Borrows `gram`. `penalty` may be empty. `least_eigenvalue` is a bound like a Problem's, which
  /// can save checking, or 0.
  GramFactor(PackedSymmetric gram, VectorXd penalty, const VectorView& noise,
             double least_eigenvalue, const Execution& execution, Goal goal = Goal::solutions);

  /// The unpenalised factor of a Problem, which it borrows.
  GramFactor(const Problem& problem, const Execution& execution, Goal goal = Goal::solutions)
      : GramFactor(problem.gram(), {}, problem.noise(), problem.least_eigenvalue(), execution,
                   goal) {}

  [[nodiscard]] Index rank() const { return static_cast<Index>(kept_.size()); }
  [[nodiscard]] const std::vector<Index>& kept() const { return kept_; }
  [[nodiscard]] const std::vector<Index>& dependent() const { return dependent_; }

  /// Kept columns that came within a factor of 1000 of being called dependent.
  [[nodiscard]] const std::vector<Index>& borderline() const { return borderline_; }

  /// The rank x rank upper triangle R, rounded to float64, with R'R the kept part of the matrix.
  [[nodiscard]] MatrixXd upper() const;

  /// The inverse of R', rounded to float64. It keeps its digits only with Goal::inverse.
  [[nodiscard]] MatrixXd inverse_lower(const Execution& execution) const;

  /// The solution of R' x = the kept entries of `rhs`, with the same proviso.
  [[nodiscard]] VectorXd solve_lower(PairView rhs) const;

  /// Solves on the kept columns. The entries of dependent columns are zero.
  [[nodiscard]] PairVector solve(PairView rhs) const;

  /// The same for several right-hand sides, which is far quicker than one at a time.
  [[nodiscard]] std::vector<PairVector> solve(std::span<const PairView> sides) const;

  /// The coefficients of the i-th dependent column on the kept ones. Those that add less than
  /// rounding noise are exactly zero.
  [[nodiscard]] const PairVector& relation(Index i) const { return relations_[i]; }

 private:
  [[nodiscard]] bool factor_in_float64(const VectorView& noise, double least_eigenvalue, Goal goal,
                                       const Execution& execution);
  void factor_in_double_double(const VectorView& noise, const Execution& execution);
  [[nodiscard]] DoubleDouble diagonal(Index j) const;

  [[nodiscard]] PairView exact_row(Index i) const { return exact_.view() + i * (i + 1) / 2; }
  [[nodiscard]] PairVector select(PairView values) const;
  [[nodiscard]] PairVector spread(const PairVector& values) const;
  void substitute_forward(PairSlice values, Index leading_zeros = 0) const;
  void substitute_backward(PairSlice values) const;

  PackedSymmetric gram_;
  VectorXd penalty_;
  std::vector<Index> kept_;
  std::vector<Index> dependent_;
  std::vector<Index> borderline_;
  std::vector<PairVector> relations_;
  std::shared_ptr<const Cholesky> rounded_;  // The float64 factor, if that will do.
  PairVector exact_;  // Else the packed rows of R', with each diagonal entry inverted.
};

/// The null space of a GramFactor, which it borrows.
class NullSpace {
 public:
  /// Lengths are those of the vector times `metric`, entry by entry.
  NullSpace(const GramFactor& factor, const VectorView& metric, const Execution& execution);

  /// Adds the null vector that makes `values` shortest.
  void shorten(PairSlice values) const;

 private:
  const GramFactor* factor_;
  VectorXd metric_;
  std::vector<Index> used_;  // The relations that are not empty.
  VectorXd lengths_;
  std::shared_ptr<const Qr> basis_;  // Of their null vectors, in the metric, divided by lengths_.
};

}  // namespace lineal
