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

/// One thread's access to the rows of a dense matrix in any order, each as a plain array.
class PlainRows {
 public:
  /// It borrows `x`. Unless its rows are such arrays already, it copies them, if they are few.
  PlainRows(const Matrix& x, const Execution& execution);

  /// Calls visit(values) with a pointer to float or double.
  template <class Visit>
  void with_row(Index i, Visit visit) {
    if (data_ == nullptr) {
      visit(x_.row(i, buffer_.get()).values);
    } else if (is_float32_) {
      visit(reinterpret_cast<const float*>(data_ + i * stride_));
    } else {
      visit(reinterpret_cast<const double*>(data_ + i * stride_));
    }
  }

  /// Hints that this row will be asked for soon. The processor follows a long row by itself.
  void prefetch_row(Index i) const {
    if (data_ == nullptr) return;
    const std::byte* row = data_ + i * stride_;
    for (Index offset = 0; offset < prefetched_; offset += 64) prefetch(row + offset);
    prefetch(row + prefetched_ - 1);
  }

 private:
  const Matrix& x_;
  Buffer buffer_;                    // The copy, or room for a row.
  const std::byte* data_ = nullptr;  // Null unless the rows lie ready.
  Index stride_ = 0;
  Index prefetched_ = 0;
  bool is_float32_ = false;
};

}  // namespace lineal
