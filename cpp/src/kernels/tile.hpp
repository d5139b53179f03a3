#pragma once

// The register tiles behind every matrix product: sums over rows of outer products.

#include "kernels/prefetcher.hpp"

namespace lineal {

/// Vectors of numbers, `row_step` doubles from one row to the next and `strip_step` across.
struct Strips {
  const double* data;
  Index strip_step;
  Index row_step = lanes;
};

/// Where a tile's sums are.
struct TileSums {
  [[nodiscard]] double* at(std::size_t scalar, std::size_t strip) const {
    return data + static_cast<Index>(scalar) * scalar_step + static_cast<Index>(strip) * strip_step;
  }

  double* data;
  Index scalar_step;
  Index strip_step;
};

/// The top row of the first few strips.
template <Index Width>
[[gnu::always_inline]] inline std::array<Vec, Width> load_row(Strips strips) {
  std::array<Vec, Width> row;
  unroll<Width>([&](std::size_t v) {
    row[v] = load(strips.data + static_cast<Index>(v) * strips.strip_step);
  });
  return row;
}

/// totals[i][v] += scalars[i] * row[v].
template <std::size_t Height, std::size_t Width>
[[gnu::always_inline]] inline void add_outer_product(
    const double* scalars, const std::array<Vec, Width>& row,
    std::array<std::array<Vec, Width>, Height>& totals) {
  unroll<Height>([&](std::size_t i) {
    const Vec a = load_broadcast(scalars + i);
    unroll<Width>([&](std::size_t v) { totals[i][v] = multiply_add(a, row[v], totals[i][v]); });
  });
}

/// The vector operations for each product of a compensated tile; other tiles take one.
inline constexpr Index compensated_operations = 3;

/// sums(i, v) += sum over k < rows of scalars[k * lanes + i] * vectors(k, v),
/// for i < height (rounded up to even) and v < width <= tile_vectors.
void add_tile(const double* scalars, Index height, Strips vectors, Index width, Index rows,
              TileSums sums, Prefetcher* upcoming = nullptr);

/// The sums of products of a strip with itself. Each row meets its own rotations, which covers the
/// triangle in about half the operations of a tile, and needs nothing from memory.
struct OwnProducts {
  static constexpr std::size_t rotations = lanes / 2 + 1;

  /// Calls visit(k, row rotated by k) for each.
  template <class Visit>
  static void for_rotations(Vec row, Visit visit) {
    [&]<std::size_t... Steps>(std::index_sequence<Steps...>) {
      (visit(Steps, rotate_lanes<Steps>(row)), ...);
    }(std::make_index_sequence<rotations>{});
  }

  void add(Vec row) {
    for_rotations(row,
                  [&](std::size_t k, Vec other) { sums[k] = multiply_add(row, other, sums[k]); });
  }

  void add_square(Vec row) { sums[0] = multiply_add(row, row, sums[0]); }

  void add(const OwnProducts& other) {
    unroll<rotations>([&](std::size_t k) { sums[k] += other.sums[k]; });
  }

  [[nodiscard]] Vec squares() const { return sums[0]; }

  /// The sums as the lower triangle of a lanes x lanes block.
  [[nodiscard]] Square triangle() const {
    Square block{};
    unroll<lanes>([&](std::size_t i) {
      unroll<lanes>([&](std::size_t j) {
        if (j <= i) block[i][j] = i - j < rotations ? sums[i - j][j] : sums[lanes + j - i][i];
      });
    });
    return block;
  }

  void add_to(double* block) const {
    const Square rows = triangle();
    unroll<lanes>(
        [&](std::size_t i) { store(block + i * lanes, load(block + i * lanes) + rows[i]); });
  }

  std::array<Vec, rotations> sums{};
};

/// Lane-by-lane dot products of columns that are `stride` apart and `steps` vectors long:
/// sums(i, j) += left column i * right column j, for i < height and j < dot_tile_side.
/// If both sides are the same, only j <= i.
void add_dot_tile(const double* left, Index height, const double* right, Index stride, Index steps,
                  TileSums sums, Prefetcher& upcoming);

/// One strip for a compensated tile. `bound` holds a power of two per lane that no entry exceeds.
struct BoundedStrip {
  const double* data;
  const double* bound;
  const double* low_words = nullptr;  ///< Optional, and only for the vector side.
};

/// Like add_tile with width 1, but exact to about 2^-100, into a lanes x lanes block of pairs.
/// If both sides are the same columns, only its lower triangle is sure to be filled.
void add_compensated_tile(BoundedStrip scalars, Index height, BoundedStrip vectors, Index rows,
                          PairSlice sums, Prefetcher& upcoming);

}  // namespace lineal
