#include "groups/lane_cholesky.hpp"

#include "kernels/tile.hpp"

namespace lineal {
namespace {

constexpr Index block_side = dot_tile_side;

// From this row on, a block of rows takes long enough to look for an interrupt.
constexpr Index first_slow_row = 256;

/// Adds the products of two blocks of rows, over some columns, to a block at `out`.
void add_block_products(const Vec* left, const Vec* right, Index stride, Range cols, Vec* out,
                        Index out_stride) {
  Prefetcher idle;
  add_dot_tile(reinterpret_cast<const double*>(left + cols.first), block_side,
               reinterpret_cast<const double*>(right + cols.first), stride * lanes, cols.count,
               {reinterpret_cast<double*>(out), out_stride * lanes, lanes}, idle);
}

}  // namespace

void LaneRows::multiply_by_own(LaneRows& out) const {
  std::ranges::fill(out.values_, Vec{});
  for (Index i = 0; i < rows_; i += block_side) {
    for (Index j = 0; j <= i; j += block_side) {
      add_block_products(row(i), row(j), stride(), {0, cols_}, out.row(i) + j, out.stride());
    }
  }
}

LaneCholesky::LaneCholesky(Index size, bool keeps_inverse)
    : size_(size), lower_(size, size), inverse_(keeps_inverse ? size : block_side, size) {}

/// Carries forward substitution one block further, at `col`, in a block of rows that are zero
/// before `first`.
template <bool Diagonal>
[[gnu::flatten]] void LaneCholesky::solve_block(Vec* rows, Index first, Index col) {
  std::array<std::array<Vec, block_side>, block_side> sums{};
  const Vec* earlier = row(col);
  const Index stride = lower_.stride();
  if (col > first) {
    add_block_products(rows, earlier, stride, {first, col - first}, sums[0].data(), block_side);
  }
  unroll<block_side>([&](Index j) {
    const Vec* factors = earlier + j * stride + col;
    unroll<block_side>([&](Index i) {
      if (Diagonal && i < j) return;
      Vec* values = rows + i * stride + col;
      Vec rest = values[j] - sums[i][j];
      unroll<block_side>([&](Index k) {
        if (k < j) rest = multiply_add(-sums[i][k], factors[k], rest);
      });
      values[j] = sums[i][j] = Diagonal && i == j ? 1 / square_root(rest) : rest * factors[j];
    });
  });
}

void LaneCholesky::factor(const Execution& execution) {
  const Index padded = lower_.rows();
  for (Index i = size_; i < padded; ++i) {
    std::fill_n(row(i), i, Vec{});
    row(i)[i] = broadcast(1.0);
  }
  for (Index top = 0; top < padded; top += block_side) {
    if (top >= first_slow_row) execution.checkpoint();
    for (Index col = 0; col < top; col += block_side) solve_block<false>(row(top), 0, col);
    solve_block<true>(row(top), 0, top);
  }
}

void LaneCholesky::find_inverse_diagonal(Vec* out, const Execution& execution) {
  const Index padded = lower_.rows();
  const Index stride = lower_.stride();
  for (Index top = 0; top < padded; top += block_side) {
    if (padded - top >= first_slow_row) execution.checkpoint();
    Vec* units = inverse_.row(top % inverse_.rows());
    for (Index i = 0; i < block_side; ++i) {
      std::fill(units + i * stride + top, units + i * stride + padded, Vec{});
      units[i * stride + top + i] = broadcast(1.0);
    }
    for (Index col = top; col < padded; col += block_side) solve_block<false>(units, top, col);
    std::array<Vec, block_side> squares{};
    for (Index k = top; k < size_; ++k) {
      unroll<block_side>([&](Index i) {
        squares[i] = multiply_add(units[i * stride + k], units[i * stride + k], squares[i]);
      });
    }
    std::copy_n(squares.begin(), std::min(block_side, size_ - top), out + top);
  }
}

void LaneCholesky::solve_lower(Vec* b) {
  const Index stride = lower_.stride();
  for (Index k = 0; k < size_; ++k) {
    const Vec* column = row(0) + k;
    const Vec solved = b[k] *= column[k * stride];
    for (Index i = k + 1; i < size_; ++i) b[i] = multiply_add(-solved, column[i * stride], b[i]);
  }
}

void LaneCholesky::solve_upper(Vec* b) {
  for (Index k = size_ - 1; k >= 0; --k) {
    const Vec* factors = row(k);
    const Vec solved = b[k] *= factors[k];
    for (Index i = k - 1; i >= 0; --i) b[i] = multiply_add(-solved, factors[i], b[i]);
  }
}

void LaneCholesky::solve_lower(LaneRows& rows) {
  // An earlier matrix may have left NaN in the padding.
  for (Index i = 0; i < rows.rows(); ++i)
    std::fill(rows.row(i) + size_, rows.row(i) + rows.cols(), Vec{});
  for (Index top = 0; top < rows.rows(); top += block_side) {
    for (Index col = 0; col < rows.cols(); col += block_side) {
      solve_block<false>(rows.row(top), 0, col);
    }
  }
}

void LaneCholesky::solve_upper_transposed(const LaneRows& rows, LaneRows& out) const {
  for (Index top = 0; top < inverse_.rows(); top += block_side) {
    std::fill_n(out.row(top), block_side * out.stride(), Vec{});
    for (Index i = 0; i < rows.rows(); i += block_side) {
      add_block_products(inverse_.row(top), rows.row(i), rows.stride(), {top, rows.cols() - top},
                         out.row(top) + i, out.stride());
    }
  }
}

}  // namespace lineal
