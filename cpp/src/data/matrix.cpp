#include "lineal/matrix.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/panel.hpp"
#include "kernels/product.hpp"
#include "runtime/message.hpp"

namespace lineal {
namespace {

/// The work in reading a matrix once, in operations that take as long.
double pass_cost(const Matrix& x) { return 10 * x.stored(); }

// From this many vectors on, packing the matrix once beats reading it for each.
constexpr Index many_vectors = 3;

const double* data_or_null(const VectorView& values) {
  return values.size() > 0 ? values.data() : nullptr;
}

/// How many of `lines` rows or columns to give one task.
Index lines_per_task(const Matrix& x, Index lines, Index least) {
  const double per_line = std::max(10.0, pass_cost(x) / size_product(std::max<Index>(lines, 1)));
  return round_up(static_cast<Index>(1e6 / per_line) + 1, least);
}

}  // namespace

void RowSource::require_finite(Range rows) const {
  constexpr Index width = 256;
  Panel panel(Panel::max_rows, width);
  for (Index top = rows.first; top < rows.end(); top += Panel::max_rows) {
    const Index height = std::min(Panel::max_rows, rows.end() - top);
    for (Index left = 0; left < cols(); left += width) {
      const Range columns{left, std::min(width, cols() - left)};
      pack({top, height}, columns, panel, 0);
      for (Index i = 0; i < height; ++i) {
        for (Index j = 0; j < columns.count; ++j) {
          if (!std::isfinite(panel(i, j))) refuse(panel(i, j), top + i, left + j);
        }
      }
    }
  }
}

void RowSource::refuse(double value, Index row, Index col) const {
  throw std::invalid_argument(
      message(label, " contains ", std::isnan(value) ? "NaN (a missing value)" : "infinity",
              " in row ", row, ", column ", column_name ? column_name(col) : message(col)));
}

void FullMatrix::times(const double* shift, const MatrixView& v, MatrixSlice out,
                       const Execution& execution, const Finish& finish) const {
  if (v.cols() >= many_vectors && rows() >= many_vectors) {
    multiply_packed(*this, shift, v, out, execution, finish);
    return;
  }
  // Column-major data streams well only in long runs, so a task is an eighth of the rows or,
  // failing that, as many as stay in cache.
  const Index eighth = round_up(ceil_divide(rows(), 8), 64);
  const Index piece = std::max(lines_per_task(*this, rows(), cols() > 1024 ? 64 : 512),
                               std::min<Index>(eighth, 32768));
  execution.for_ranges(rows(), piece, pass_cost(*this) * size_product(v.cols()), [&](Range some) {
    for (Index k = 0; k < v.cols(); ++k) {
      multiply(some, shift, v.col(k).data(), &out(some.first, k));
      finish(some, k);
    }
  });
}

void FullMatrix::transposed_times(const double* shift, const MatrixView& r, MatrixSlice out,
                                  const Execution& execution) const {
  if (r.cols() >= many_vectors) {
    multiply_transposed_packed(*this, shift, r, out, execution);
    return;
  }
  const VectorXd sums = r.colwise().sum();
  const Index piece = lines_per_task(*this, cols(), cols() > 1024 ? 512 : 64);
  execution.for_ranges(cols(), piece, pass_cost(*this) * size_product(r.cols()), [&](Range some) {
    for (Index k = 0; k < r.cols(); ++k) {
      multiply_transposed(some, shift, r.col(k).data(), sums[k], &out(some.first, k));
    }
  });
}

void multiply(const Matrix& x, const VectorView& shift, const MatrixView& v,
              const VectorView& offset, MatrixSlice out, const Execution& execution) {
  require(v.rows() == x.cols() && out.rows() == x.rows() && out.cols() == v.cols() &&
              (shift.size() == 0 || shift.size() == x.cols()) &&
              (offset.size() == 0 || offset.size() == v.cols()),
          "the coefficients do not match the shape of ", x.label);
  x.times(data_or_null(shift), v, out, execution, [&](Range rows, Index k) {
    auto piece = out.col(k).segment(rows.first, rows.count);
    if (offset.size() > 0) piece.array() += offset[k];
    // A NaN or an infinity in a row always reaches its result, even through a zero coefficient.
    if (k == 0 && !std::isfinite(piece.sum())) x.require_finite(rows);
  });
}

void multiply_transposed(const Matrix& x, const VectorView& shift, const MatrixView& r,
                         MatrixSlice out, const Execution& execution) {
  require(r.rows() == x.rows() && out.rows() == x.cols() && out.cols() == r.cols() &&
              (shift.size() == 0 || shift.size() == x.cols()),
          "the residuals do not match the shape of ", x.label);
  x.transposed_times(data_or_null(shift), r, out, execution);
}

}  // namespace lineal
