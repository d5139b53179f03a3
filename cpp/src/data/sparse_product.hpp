#pragma once

#include "lineal/sparse_matrix.hpp"

namespace lineal {

/// out = X v, or X' v if `transposed`, reading well-formed arrays where they are.
void multiply_sparse(const SparseArrays& x, bool transposed, const MatrixView& v, MatrixSlice out,
                     const Execution& execution);

}  // namespace lineal
