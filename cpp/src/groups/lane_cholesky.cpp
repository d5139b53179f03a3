#include "groups/lane_cholesky.hpp"

#include "kernels/tile.hpp"

namespace lineal {
namespace {

constexpr Index block_side = dot_tile_side;

// From this row on, a block of rows takes long enough to look for an interrupt.
constexpr Index first_slow_row = 256;

}  // namespace

LaneCholesky::LaneCholesky(Index size)
    : size_(size),
      padded_(round_up(size, block_side)),
      stride_(padded_ | 1),  // An odd stride keeps the rows out of each other's cache sets.
      rows_((padded_ + block_side) * stride_) {}

/// Carries forward substitution one block further, at `col`, in a block of rows that are zero
/// before `first`.
template <bool Diagonal>
[[gnu::flatten]] void LaneCholesky::solve_block(Vec* rows, Index first, Index col) {
  std::array<std::array<Vec, block_side>, block_side> sums{};
  const Vec* earlier = row(col);
  if (col > first) {
    Prefetcher idle;
    add_dot_tile(reinterpret_cast<const double*>(rows + first), block_side,
                 reinterpret_cast<const double*>(earlier + first), stride_ * lanes, col - first,
                 {reinterpret_cast<double*>(sums.data()), block_side * lanes, lanes}, idle);
  }
  unroll<block_side>([&](Index j) {
    const Vec* factors = earlier + j * stride_ + col;
    unroll<block_side>([&](Index i) {
      if (Diagonal && i < j) return;
      Vec* values = rows + i * stride_ + col;
      Vec rest = values[j] - sums[i][j];
      unroll<block_side>([&](Index k) {
        if (k < j) rest = multiply_add(-sums[i][k], factors[k], rest);
      });
      values[j] = sums[i][j] = Diagonal && i == j ? 1 / square_root(rest) : rest * factors[j];
    });
  });
}

void LaneCholesky::factor(const Execution& execution) {
  for (Index i = size_; i < padded_; ++i) {
    std::fill_n(row(i), i, Vec{});
    row(i)[i] = broadcast(1.0);
  }
  for (Index top = 0; top < padded_; top += block_side) {
    if (top >= first_slow_row) execution.checkpoint();
    for (Index col = 0; col < top; col += block_side) solve_block<false>(row(top), 0, col);
    solve_block<true>(row(top), 0, top);
  }
}

void LaneCholesky::find_inverse_diagonal(Vec* out, const Execution& execution) {
  Vec* units = row(padded_);
  for (Index top = 0; top < padded_; top += block_side) {
    if (padded_ - top >= first_slow_row) execution.checkpoint();
    for (Index i = 0; i < block_side; ++i) {
      std::fill(units + i * stride_ + top, units + i * stride_ + padded_, Vec{});
      units[i * stride_ + top + i] = broadcast(1.0);
    }
    for (Index col = top; col < padded_; col += block_side) solve_block<false>(units, top, col);
    std::array<Vec, block_side> squares{};
    for (Index k = top; k < size_; ++k) {
      unroll<block_side>([&](Index i) {
        squares[i] = multiply_add(units[i * stride_ + k], units[i * stride_ + k], squares[i]);
      });
    }
    std::copy_n(squares.begin(), std::min(block_side, size_ - top), out + top);
  }
}

void LaneCholesky::solve_lower(Vec* b) {
  for (Index k = 0; k < size_; ++k) {
    const Vec* column = row(0) + k;
    const Vec solved = b[k] *= column[k * stride_];
    for (Index i = k + 1; i < size_; ++i) b[i] = multiply_add(-solved, column[i * stride_], b[i]);
  }
}

void LaneCholesky::solve_upper(Vec* b) {
  for (Index k = size_ - 1; k >= 0; --k) {
    const Vec* factors = row(k);
    const Vec solved = b[k] *= factors[k];
    for (Index i = k - 1; i >= 0; --i) b[i] = multiply_add(-solved, factors[i], b[i]);
  }
}

}  // namespace lineal
