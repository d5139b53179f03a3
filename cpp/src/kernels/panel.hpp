#pragma once

#include <algorithm>

#include "kernels/simd.hpp"
#include "runtime/buffer.hpp"

namespace lineal {

/// A few rows in float64, laid out for the kernels: strips of `lanes` columns, one Vec per row.
class Panel {
 public:
  static constexpr Index max_rows = 256;

  /// Starts as zeros.
  Panel(Index rows, Index cols)
      : strips_(ceil_divide(cols, lanes)),
        // An odd stride keeps the strips out of each other's cache sets.
        stride_((round_up(rows, lanes) + 1) * lanes),
        data_(allocate(strips_ * stride_)) {
    std::fill_n(data_.get(), strips_ * stride_, 0.0);
  }

  [[nodiscard]] Index strips() const { return strips_; }

  /// The distance between strips, in doubles.
  [[nodiscard]] Index stride() const { return stride_; }
  [[nodiscard]] double* strip(Index s) { return data_.get() + s * stride_; }
  [[nodiscard]] const double* strip(Index s) const { return data_.get() + s * stride_; }

  /// The top of a column, whose entries are `lanes` apart.
  [[nodiscard]] double* column(Index col) { return strip(col / lanes) + col % lanes; }
  [[nodiscard]] double& operator()(Index row, Index col) { return column(col)[row * lanes]; }

 private:
  Index strips_;
  Index stride_;
  Buffer data_;
};

}  // namespace lineal
