#pragma once

// Tiles that move a third of the work from a processor's multipliers to its adders, by Winograd's
// identity for two rows of the columns a and b:
//
//     a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1
//
// The last two terms are summed once for each column. Of every three rows, two go through the
// identity and one does not, so three products take two multiplications and two additions.

#include "kernels/tile.hpp"

namespace lineal {

/// A tile holds two rows of its strips in registers, so it is narrower than a plain one.
inline constexpr Index winograd_vectors = 2;

/// What a tile needs to know of each column of a strip that has been through balance_strip.
struct Balance {
  Vec unit;           ///< The power of two that the column was divided by, or 0 if it is all zeros.
  Vec self_products;  ///< The sum of a0 a1.
};

/// The identity would lose the digits of the smaller of two columns, so this scales each one to a
/// norm within a factor of 2.5 of `norm`. `squares` has their sums of squares.
[[nodiscard]] Balance balance_strip(double* strip, Index rows, Vec squares, double norm);

/// Like add_tile, for strips that are balanced to one norm. The sums are those of the strips as
/// they were before.
void add_winograd_tile(const double* scalars, const Balance& scalar_balance, Index height,
                       Strips vectors, const Balance* vector_balances, Index width, Index rows,
                       TileSums sums, Prefetcher& upcoming);

}  // namespace lineal
