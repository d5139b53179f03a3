#pragma once

// Eigen's decompositions and products behind plain functions. They are slow to compile, so they are
// instantiated once, and nothing else includes <Eigen/QR> or <Eigen/SVD>.

#include <vector>

#include "lineal/execution.hpp"

namespace lineal {

/// a b and a' b, on one thread.
[[nodiscard]] MatrixXd product(const MatrixView& a, const MatrixView& b);
[[nodiscard]] MatrixXd transposed_product(const MatrixView& a, const MatrixView& b);

/// Overwrites b with the solution of U x = b, or of U' x = b, for the upper triangle U of `upper`.
void solve_upper(const MatrixView& upper, MatrixSlice b);
void solve_upper_transposed(const MatrixView& upper, MatrixSlice b);

enum class Pivoting : std::uint8_t { none, columns };

/// A P = Q R by Householder reflections. Without pivoting, P is the identity and threads help.
class Qr {
 public:
  Qr(MatrixXd a, Pivoting pivoting, const Execution& execution);

  /// The first min(rows, cols) rows of R.
  [[nodiscard]] MatrixXd upper() const;

  /// Column k of A P is column order()[k] of A.
  [[nodiscard]] const std::vector<Index>& order() const { return order_; }

  void apply_q(MatrixXd& b) const;
  void apply_q_transposed(MatrixXd& b) const;

  /// The least-squares solution of A P x = b, for A of full column rank.
  [[nodiscard]] MatrixXd solve(MatrixXd b) const;

 private:
  MatrixXd packed_;
  VectorXd scalars_;
  std::vector<Index> order_;
};

/// A = u diag(values) v', thin, with the values falling.
struct Svd {
  /// Leaving `u` empty saves a third of the time.
  explicit Svd(const MatrixXd& a, bool with_u = true);

  MatrixXd u;
  VectorXd values;
  MatrixXd v;
};

}  // namespace lineal
