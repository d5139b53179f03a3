#pragma once

// Products of a Matrix with several vectors at once, which read it only once.

#include "kernels/panel.hpp"
#include "lineal/matrix.hpp"

namespace lineal {

/// All the rows of a small matrix as one panel.
[[nodiscard]] Panel pack_whole(const MatrixView& values);

/// out = (X - 1 shift') v. Calls finish(rows, k) as each piece of column k is done.
void multiply_packed(const Matrix& x, const double* shift, const MatrixView& v, MatrixSlice out,
                     const Execution& execution, const std::function<void(Range, Index)>& finish);

/// out = (X - 1 shift')' r.
void multiply_transposed_packed(const Matrix& x, const double* shift, const MatrixView& r,
                                MatrixSlice out, const Execution& execution);

}  // namespace lineal
