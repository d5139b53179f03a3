#include "lineal/level_means.hpp"

#include <algorithm>

#include "runtime/message.hpp"

namespace lineal {
namespace {

// Not a power of two, or the cells of a row would all compete for one set of the cache.
constexpr Index block_rows = 136;

void require_codes(std::span<const std::int64_t> codes, Index rows, Index levels) {
  require(std::ssize(codes) == rows, "there must be one level for each row");
  require(codes.empty() || std::ranges::max(codes) < levels, "a level is out of range");
}

/// Levels come in any order, so a block's are fetched while its rows are copied.
void prefetch_levels(const MatrixView& table, const std::int64_t* codes, Index count) {
  for (Index i = 0; i < count; ++i) {
    const double* level = table.data() + std::max<Index>(codes[i], 0) * table.outerStride();
    for (Index j = 0; j < table.rows(); j += 8) __builtin_prefetch(level + j);
  }
}

}  // namespace

void add_level_sums(const Matrix& values, std::span<const std::int64_t> codes,
                    std::span<const double> weights, MatrixSlice sums, const Execution& execution) {
  const Index width = values.cols();
  require_codes(codes, values.rows(), sums.cols());
  require(sums.rows() == 1 + 2 * width && (weights.empty() || weights.size() == codes.size()),
          "the sums or the weights have the wrong shape");
  MatrixXd block(block_rows, width);
  for (Index first = 0; first < values.rows(); first += block_rows) {
    execution.checkpoint();
    const Index count = std::min(block_rows, values.rows() - first);
    prefetch_levels(sums, codes.data() + first, count);
    values.read(first, 0, block.topRows(count));
    for (Index i = 0; i < count; ++i) {
      const auto row = static_cast<std::size_t>(first + i);
      const double weight = weights.empty() ? 1 : weights[row];
      if (codes[row] < 0 || weight == 0) continue;
      double& total = sums(0, codes[row]);
      double* anchors = &total + 1;
      double* gaps = anchors + width;
      if (total == 0) {
        for (Index j = 0; j < width; ++j) anchors[j] = block(i, j);
      }
      total += weight;
      for (Index j = 0; j < width; ++j) gaps[j] += weight * (block(i, j) - anchors[j]);
    }
  }
}

void subtract_level_means(const Matrix& values, std::span<const std::int64_t> codes,
                          const MatrixView& means, MatrixSlice out, const Execution& execution) {
  const Index width = values.cols();
  require_codes(codes, values.rows(), means.cols());
  require(means.rows() == width && out.rows() == values.rows() && out.cols() == width,
          "the means have the wrong shape");
  const double flops = 50 * size_product(values.rows(), width);
  execution.for_ranges(values.rows(), 32 * block_rows, flops, [&](Range rows) {
    for (Index first = rows.first; first < rows.end(); first += block_rows) {
      const Index count = std::min(block_rows, rows.end() - first);
      const std::int64_t* levels = codes.data() + first;
      prefetch_levels(means, levels, count);
      values.read(first, 0, out.middleRows(first, count));
      for (Index j = 0; j < width; ++j) {
        double* column = &out(first, j);
        for (Index i = 0; i < count; ++i) {
          column[i] = levels[i] < 0 ? 0 : column[i] - means(j, levels[i]);
        }
      }
    }
  });
}

}  // namespace lineal
