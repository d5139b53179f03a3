#pragma once

#include <cstdint>
#include <span>

#include "lineal/matrix.hpp"

namespace lineal {

/// Adds rows to the sums from which each level's weighted means follow.
///
/// `sums` starts at zero and has a column per level: its weight, then an anchor for each column of
/// `values`, then the weighted sum of the gaps from that anchor. An anchor is the level's first
/// value, so the mean of a column that is constant within a level is exactly that constant.
/// `weights` is empty for equal weights. A row whose code is negative is passed over.
void add_level_sums(const Matrix& values, std::span<const std::int64_t> codes,
                    std::span<const double> weights, MatrixSlice sums, const Execution& execution);

/// Writes each row less its level's column of `means`. A row whose code is negative becomes zero.
void subtract_level_means(const Matrix& values, std::span<const std::int64_t> codes,
                          const MatrixView& means, MatrixSlice out, const Execution& execution);

}  // namespace lineal
