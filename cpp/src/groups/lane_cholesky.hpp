#pragma once

#include <vector>

#include "kernels/simd.hpp"
#include "lineal/execution.hpp"

namespace lineal {

/// A matrix in each SIMD lane. It is padded with zeros to whole blocks of dot_tile_side.
class LaneRows {
 public:
  LaneRows(Index rows, Index cols)
      : rows_(round_up(rows, dot_tile_side)),
        cols_(round_up(cols, dot_tile_side)),
        values_(rows_ * stride()) {}

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index cols() const { return cols_; }

  /// An odd stride keeps the rows out of each other's cache sets.
  [[nodiscard]] Index stride() const { return cols_ | 1; }
  [[nodiscard]] Vec* row(Index i) { return values_.data() + i * stride(); }
  [[nodiscard]] const Vec* row(Index i) const { return values_.data() + i * stride(); }

  /// Writes the lower triangle of this matrix times its transpose.
  void multiply_by_own(LaneRows& out) const;

 private:
  Index rows_;
  Index cols_;
  std::vector<Vec> values_;
};

/// Factors a matrix in each SIMD lane as L L', in float64. A lane whose matrix is not positive
/// definite gets NaN or infinity, and the others are not affected.
class LaneCholesky {
 public:
  explicit LaneCholesky(Index size, bool keeps_inverse = false);

  /// To be filled, up to the diagonal, before factor().
  [[nodiscard]] Vec* row(Index i) { return lower_.row(i); }

  void factor(const Execution& execution);

  /// The diagonal of the matrix's inverse.
  void find_inverse_diagonal(Vec* out, const Execution& execution);

  /// These replace b by the solution of L x = b, and of L' x = b.
  void solve_lower(Vec* b);
  void solve_upper(Vec* b);

  /// The same for each row of a matrix that is as wide.
  void solve_lower(LaneRows& rows);

  /// Each solution of L' x = row becomes a column of `out`. It multiplies by the inverse that
  /// find_inverse_diagonal() keeps, if told to on construction.
  void solve_upper_transposed(const LaneRows& rows, LaneRows& out) const;

 private:
  template <bool Diagonal>
  void solve_block(Vec* rows, Index first, Index col);

  Index size_;
  LaneRows lower_;    // L, with its diagonal inverted, and padded with an identity.
  LaneRows inverse_;  // Each column of its inverse as a row, or room for one block of those.
};

}  // namespace lineal
