#pragma once

#include <vector>

#include "linalg/cholesky.hpp"
#include "penalized/columns.hpp"

namespace lineal {

/// The Cholesky factor of gram + diag(curvature) over a set of features that changes slowly.
///
/// A feature keeps the curvature that it came with until clear(), so the factor may go stale and
/// then serves as a preconditioner. A trace of damping keeps dependent columns from breaking it:
/// the step then runs far along the dependence, until a coefficient reaches zero.
class SupportFactor {
 public:
  explicit SupportFactor(Index features) : slot_of_(features, none) {}

  void clear();

  /// Drops and adds features until it covers just these.
  void cover(Features features, const VectorXd& curvature, const Columns& columns);

  /// How many of these it covers.
  [[nodiscard]] Index covered(Features features) const;

  /// Whether one of these is covered with another curvature.
  [[nodiscard]] bool is_stale(Features features, const VectorXd& curvature) const;

  [[nodiscard]] double damping() const { return damping_; }

  /// Overwrites each row of `values`, which has a column per covered feature, with its solution.
  void solve(Features features, MatrixXd& values) const;

 private:
  static constexpr Index none = -1;

  struct Slot {
    Index feature;  // `none` once dropped, which leaves a column of the identity.
    double curvature;
  };

  [[nodiscard]] bool extend(Index size, const Columns& columns);

  Cholesky cholesky_;
  std::vector<Slot> slots_;
  std::vector<Index> slot_of_;
  double damping_ = 0x1p-42;
};

}  // namespace lineal
