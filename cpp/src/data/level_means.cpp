#include "lineal/level_means.hpp"

#include <algorithm>
#include <array>

#include "runtime/message.hpp"

namespace lineal {
namespace {

// Not a power of two, or the cells of a row would all compete for one set of the cache.
constexpr Index block_rows = 136;

void require_codes(std::span<const std::int64_t> codes, Index rows, Index levels) {
  require(std::ssize(codes) == rows, "there must be one level for each row");
  require(codes.empty() || std::ranges::max(codes) < levels, "a level is out of range");
}

/// Levels come in any order, so those of a block are fetched while its rows are copied.
void prefetch_level(const double* level, Index size) {
  for (Index j = 0; j < size; j += 8) __builtin_prefetch(level + j);
  __builtin_prefetch(level + size - 1);
}

}  // namespace

void add_level_sums(const Matrix& values, std::span<const std::int64_t> codes,
                    std::span<const double> weights, MatrixSlice sums, const Execution& execution) {
  const Index width = values.cols();
  require_codes(codes, values.rows(), sums.cols());
  require(sums.rows() == 1 + 2 * width && (weights.empty() || weights.size() == codes.size()),
          "the sums or the weights have the wrong shape");
  // Each task owns some levels and takes their rows in order, so any split gives the same sums.
  const int tasks = execution.workers(4, 50 * size_product(values.rows(), width));
  execution.for_each(tasks, tasks, [&](Index task, int) {
    const Index lowest = sums.cols() * task / tasks;
    const Index end = sums.cols() * (task + 1) / tasks;
    MatrixXd block(block_rows, width);
    std::array<std::size_t, block_rows> owned{};
    for (Index first = 0; first < values.rows(); first += block_rows) {
      execution.checkpoint();
      const Index height = std::min(block_rows, values.rows() - first);
      const auto start = static_cast<std::size_t>(first);
      std::size_t count = 0;
      for (std::size_t row = start; row < start + static_cast<std::size_t>(height); ++row) {
        owned[count] = row;
        count += static_cast<std::size_t>(static_cast<std::uint64_t>(codes[row] - lowest) <
                                          static_cast<std::uint64_t>(end - lowest));
      }
      for (std::size_t k = 0; k < count; ++k)
        prefetch_level(&sums(0, codes[owned[k]]), sums.rows());
      values.read(first, 0, block.topRows(height));
      for (const std::size_t row : std::span(owned).first(count)) {
        const double weight = weights.empty() ? 1 : weights[row];
        if (weight == 0) continue;
        const auto cells = block.row(static_cast<Index>(row - start));
        double& total = sums(0, codes[row]);
        double* anchors = &total + 1;
        double* gaps = anchors + width;
        if (total == 0) {
          for (Index j = 0; j < width; ++j) anchors[j] = cells[j];
        }
        total += weight;
        for (Index j = 0; j < width; ++j) gaps[j] += weight * (cells[j] - anchors[j]);
      }
    }
  });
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
      for (Index i = 0; i < count; ++i) {
        if (levels[i] >= 0) prefetch_level(means.col(levels[i]).data(), width);
      }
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
