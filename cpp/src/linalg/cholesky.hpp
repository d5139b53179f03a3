#pragma once

#include <functional>
#include <optional>
#include <span>

#include "kernels/simd.hpp"
#include "lineal/execution.hpp"
#include "runtime/buffer.hpp"

namespace lineal {

/// A = R'R in float64, threaded, on the same register tile as the moments.
class Cholesky {
 public:
  /// column(j, out) writes A(0..j, j). Gives nothing unless A is positive definite.
  [[nodiscard]] static std::optional<Cholesky> factor(
      Index size, const std::function<void(Index, double*)>& column, const Execution& execution);

  /// Grows the matrix to `size`, asking for its columns from first_asked() on. Returns whether it
  /// is still positive definite; if not, the factor is spoilt.
  [[nodiscard]] bool extend(Index size, const std::function<void(Index, double*)>& column,
                            const Execution& execution);
  [[nodiscard]] Index first_asked() const { return size_ / lanes * lanes; }

  /// Empties the matrix, but keeps its memory.
  void clear() { size_ = 0; }

  /// Replaces a row and column of the matrix with those of the identity.
  void isolate(Index j);

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] double operator()(Index row, Index col) const { return *at(row, col); }

  /// Overwrites b with the solution of A x = b.
  void solve(VectorSlice b) const;

  /// For b >= 0, a bound on |inverse(R')| b, at the cost of one substitution. It is close where R
  /// is nearly diagonal, and else may overflow.
  [[nodiscard]] VectorXd bound_lower_solution(const VectorView& b) const;

  /// The same as solve() for a right-hand side in each lane. `b` is padded to whole strips with
  /// zeros.
  void solve_lanes(std::span<Vec> b) const;

  /// Overwrites b with the solution of R' x = b. Leading zeros in its columns save time.
  void solve_lower(MatrixSlice b, const Execution& execution) const;

 private:
  static constexpr Index group_width = tile_vectors * lanes;

  /// R is stored in groups of tile_vectors strips, each strip down to its group's last row.
  [[nodiscard]] static Index strip_step(Index group) {
    return ((group + 1) * group_width + 1) * lanes;
  }
  [[nodiscard]] static Index group_offset(Index group) {
    return (group * (group + 1) / 2 * group_width + group) * group_width;
  }
  [[nodiscard]] double* at(Index row, Index col) const {
    const Index group = col / group_width;
    return data_.get() + group_offset(group) + col % group_width / lanes * strip_step(group) +
           row * lanes + col % lanes;
  }

  void subtract_earlier_rows(Index first, Index row, double* strips, Index step, Index width) const;
  void divide_rows(Index row, double* strips, Index step, Index width) const;
  [[nodiscard]] bool factor_diagonal(Index row);
  void resize(Index size);
  template <class Entry>
  [[nodiscard]] VectorXd substitute_forward(const VectorView& b, Entry entry) const;

  Index size_ = 0;
  Index groups_allocated_ = 0;
  Buffer data_;
  VectorXd inverse_diagonal_;
};

}  // namespace lineal
