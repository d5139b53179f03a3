#pragma once

// One pass over the rows: the weighted sums of products of the columns [X, 1, Y].

#include <span>
#include <vector>

#include "kernels/panel.hpp"
#include "lineal/matrix.hpp"
#include "lineal/weights.hpp"

namespace lineal {

struct Plan;

/// Those of some columns that lie in these strips, counted from the first of `cols`.
[[nodiscard]] inline Range columns_within(Range strips, Range cols) {
  const Index first = std::clamp<Index>(strips.first * lanes - cols.first, 0, cols.count);
  return {first, std::clamp<Index>(strips.end() * lanes - cols.first, 0, cols.count) - first};
}

/// The rows of [X, 1, Y], and where the sums of their products are kept.
///
/// The sums form lanes x lanes blocks, one for each pair of strips in the lower triangle. Products
/// of two targets are not needed, so a strip of targets pairs only with the head and with itself.
struct Table {
  Table(const RowSource& x_rows, const RowSource& y_rows, const Weights& row_weights)
      : x(&x_rows),
        y(&y_rows),
        weights(&row_weights),
        ones(x_rows.cols()),
        cols(ones + 1 + y_rows.cols()),
        strips(ceil_divide(cols, lanes)),
        head_strips(ones / lanes + 1) {}

  /// The table's column for a column of the Moments.
  [[nodiscard]] Index place_of(Index column) const { return column < ones ? column : column + 1; }

  [[nodiscard]] Index strip_width(Index strip) const {
    return std::min(lanes, cols - strip * lanes);
  }

  [[nodiscard]] Index block_offset(Index strip, Index other) const {
    const Index head = std::min(strip, head_strips);
    return (head * (head + 1) / 2 + (strip - head) * (head_strips + 1) +
            std::min(other, head_strips)) *
           lanes * lanes;
  }

  /// Where the sum for columns i >= j is.
  [[nodiscard]] Index offset(Index i, Index j) const {
    return block_offset(i / lanes, j / lanes) + i % lanes * lanes + j % lanes;
  }
  [[nodiscard]] Index sum_count() const { return block_offset(strips, 0); }

  /// Leaves the column of ones as it was.
  void pack(Range rows, Panel& panel) const {
    x->pack(rows, {0, ones}, panel, 0);
    y->pack(rows, {0, y->cols()}, panel, ones + 1);
  }

  /// Appends the cache lines to prefetch for this block; none if the table is small.
  void list_cache_lines(Range rows, Range some_strips, std::vector<CacheLines>& lines) const;

  /// Whether a float32 column has held only exact whole numbers so far.
  [[nodiscard]] bool may_be_whole(Index place, const Plan& plan) const;

  const RowSource* x;
  const RowSource* y;
  const Weights* weights;
  Index ones;
  Index cols;
  Index strips;
  Index head_strips;
};

/// What has been seen of each column, over the rows of positive weight. Padded to whole strips.
struct Extent {
  explicit Extent(Index strips);
  void reset();
  void include(const Extent& other);

  Eigen::ArrayXd min;
  Eigen::ArrayXd max;
  Eigen::ArrayXd inexactness;  ///< Positive once a float32 column is known to carry rounding.
};

/// How to make a pass. It sums the products of z = x * scale - shift. Padded to whole strips.
struct Plan {
  bool compensated;
  Eigen::ArrayXd typical;  ///< A value that the column takes, near its median.
  Eigen::ArrayXd scale;    ///< Powers of two.
  Eigen::ArrayXd shift;
  Extent extent;  ///< What was known beforehand.
};

struct Sums {
  Sums(const Table& table, bool with_low_words);
  void reset();
  void add(const Sums& other);
  [[nodiscard]] PairSlice pairs() const { return {words.get(), words.get() + count}; }

  Index count;
  bool has_low_words;
  Buffer words;
  Extent extent;
};

/// Sums over the given runs of rows. The weights are multiplied by their scale().
[[nodiscard]] Sums sum_products(const Table& table, const Plan& plan, std::span<const Range> runs,
                                const Execution& execution);

/// Sums over all rows.
[[nodiscard]] Sums sum_products(const Table& table, const Plan& plan, const Execution& execution);

}  // namespace lineal
