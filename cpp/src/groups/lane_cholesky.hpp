#pragma once

#include <vector>

#include "kernels/simd.hpp"
#include "lineal/execution.hpp"

namespace lineal {

/// Factors a matrix in each SIMD lane as L L', in float64. A lane whose matrix is not positive
/// definite gets NaN or infinity, and the others are not affected.
class LaneCholesky {
 public:
  explicit LaneCholesky(Index size);

  /// To be filled, up to the diagonal, before factor().
  [[nodiscard]] Vec* row(Index i) { return rows_.data() + i * stride_; }

  void factor(const Execution& execution);

  /// The diagonal of the matrix's inverse.
  void find_inverse_diagonal(Vec* out, const Execution& execution);

  /// These replace b by the solution of L x = b, and of L' x = b.
  void solve_lower(Vec* b);
  void solve_upper(Vec* b);

 private:
  template <bool Diagonal>
  void solve_block(Vec* rows, Index first, Index col);

  Index size_;
  Index padded_;  // With an identity, to whole blocks.
  Index stride_;
  std::vector<Vec> rows_;  // Those of L, with its diagonal inverted. Then a spare block of them.
};

}  // namespace lineal
