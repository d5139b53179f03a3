#pragma once

#include "kernels/block_ops.hpp"
#include "kernels/pair_ops.hpp"

namespace lineal {

/// Calls visit(panel, rows) for each panel's worth of [X, Y], on several threads. `y` may be null.
void for_panels(const Matrix& x, const Matrix* y, const Execution& execution,
                const std::function<void(Panel&, Range)>& visit);

/// Copies out the first `cols` values of a panel's row.
inline void copy_row(Panel& panel, Index row, Index cols, double* out) {
  for_vectors(cols, [&](Index j, Index count) {
    store_first(out + j, load(panel.column(j) + row * lanes), count);
  });
}

/// Whether each row is an array of its own. If not, a row brings a cache line for each value.
[[nodiscard]] bool is_row_major(const Matrix& x);

/// The rows of a dense matrix, each as a plain array, to be read in any order.
///
/// Unless they are such arrays already, they are copied: all at once if they are few, and else a
/// part at a time, as hold() names them.
class PlainRows {
 public:
  /// It borrows its arguments.
  PlainRows(const Matrix& x, const Execution& execution);

  /// How many rows hold() can take, or zero if all are always at hand.
  [[nodiscard]] Index room() const { return room_; }

  /// Makes row i stand for the matrix's row `rows[i]`.
  void hold(std::span<const Index> rows);

  /// Calls visit(values) with a pointer to float or double.
  template <class Visit>
  void with_row(Index i, Visit visit) const {
    if (is_float32_) {
      visit(reinterpret_cast<const float*>(data_ + i * stride_));
    } else {
      visit(reinterpret_cast<const double*>(data_ + i * stride_));
    }
  }

  /// Hints that this row will be asked for soon. The processor follows a long row by itself.
  void prefetch_row(Index i) const {
    const std::byte* row = data_ + i * stride_;
    for (Index offset = 0; offset < prefetched_; offset += 64) prefetch(row + offset);
    prefetch(row + prefetched_ - 1);
  }

 private:
  const Matrix& x_;
  const Execution& execution_;
  Buffer buffer_;
  const std::byte* data_ = nullptr;
  Index stride_ = 0;
  Index room_ = 0;
  Index prefetched_ = 0;
  bool is_float32_ = false;
};

}  // namespace lineal
