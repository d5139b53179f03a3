#include "lineal/matrix.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/panel.hpp"
#include "kernels/product.hpp"
#include "runtime/message.hpp"

namespace lineal {
namespace {

/// The work in reading a matrix once, in operations that take as long.
double pass_cost(const Matrix& x) { return 12 * (x.stored() + size_product(4, x.rows())); }

// From this many vectors on, packing the matrix once beats reading it for each.
constexpr Index many_vectors = 3;

const double* data_or_null(const VectorView& values) {
  return values.size() > 0 ? values.data() : nullptr;
}

/// How many rows to give a task. Each is a sum of its own, so the split cannot change a
/// result. Long runs stream best, and a thread that gets the same ones again finds them in cache.
Index rows_per_task(const Matrix& x, const Execution& execution) {
  // What a task writes stays in cache, and it ends soon enough to answer an interrupt.
  const double least = std::max(size_product(x.rows()) / 32768, pass_cost(x) / 1e8);
  const Index workers = execution.workers(x.rows(), pass_cost(x));
  const Index tasks = round_up(static_cast<Index>(least) + 1, workers);
  return round_up(ceil_divide(x.rows() + 1, tasks), 8);
}

Index columns_per_task(const Matrix& x) {
  return round_up(100'000 / (x.rows() + 1) + 1, x.cols() > 1024 ? 512 : 64);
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
  const Index piece = rows_per_task(*this, execution);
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
  const Index piece = columns_per_task(*this);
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
