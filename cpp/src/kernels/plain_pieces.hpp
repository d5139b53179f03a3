#pragma once

// Seeing any Block as plain arrays of float64 or float32, which is all that its kernels read.

#include "kernels/block_ops.hpp"

namespace lineal {

/// How far ahead of a stream to prefetch, in bytes.
inline constexpr Index lookahead = 2048;

inline void prefetch_ahead(const void* place, Index bytes) {
  prefetch(static_cast<const std::byte*>(place) + bytes);
}

template <class T>
const T* row_of(const Block& block, Index i) {
  return reinterpret_cast<const T*>(block.data + i * block.row_stride);
}

/// Calls visit(T{}) and returns true if the rows are plain arrays of float64 or float32.
template <class Visit>
bool with_plain_rows(const Block& block, Visit visit) {
  if (block.cols > 1 && has_plain_rows(block, ElementType::float64)) {
    visit(double{});
  } else if (block.cols > 1 && has_plain_rows(block, ElementType::float32)) {
    visit(float{});
  } else {
    return false;
  }
  return true;
}

/// Calls visit.operator()<cols>() and returns true if these plain rows are adjacent and so short
/// that a loop with a constant width does best, since the compiler then finds the shuffles.
template <class T, class Visit>
bool with_narrow_rows(const Block& block, Visit visit) {
  constexpr Index widest = 4;
  if (block.cols < 2 || block.cols > widest || block.row_stride != block.cols * Index{sizeof(T)}) {
    return false;
  }
  with_constant<1, widest, 2>(block.cols, visit);
  return true;
}

/// A column that is repeated in place has a stride of zero, but is still read down its length.
inline bool is_row_major(const Block& block) {
  return block.cols > 1 && block.col_stride != 0 &&
         std::abs(block.col_stride) < std::abs(block.row_stride);
}

/// Calls by_row(rows, T{}, row, col) or by_column(columns, T{}, row, col) on pieces of the block
/// whose rows, or columns, are plain arrays of T. Other layouts and types are converted, a
/// cache-sized piece at a time.
template <class ByRow, class ByColumn>
void for_plain_pieces(const Block& block, ByRow by_row, ByColumn by_column) {
  if (with_plain_rows(block, [&](auto type) { by_row(block, type, 0, 0); })) return;
  const Block flipped = transposed(block);
  if (with_plain_rows(flipped, [&](auto type) { by_column(flipped, type, 0, 0); })) return;

  constexpr Index capacity = 2048;
  std::array<double, capacity> buffer;
  const bool row_major = is_row_major(block);
  const Block& lines = row_major ? block : flipped;
  const Index length = std::min(lines.cols, capacity / lanes);
  const Index count = capacity / length;
  for (Index line = 0; line < lines.rows; line += count) {
    for (Index entry = 0; entry < lines.cols; entry += length) {
      const Block piece = sub_block(lines, {line, std::min(count, lines.rows - line)},
                                    {entry, std::min(length, lines.cols - entry)});
      copy_block(transposed(piece), buffer.data(), piece.cols);
      const Block plain{reinterpret_cast<const std::byte*>(buffer.data()),
                        ElementType::float64,
                        piece.rows,
                        piece.cols,
                        piece.cols * Index{sizeof(double)},
                        sizeof(double)};
      if (row_major) {
        by_row(plain, double{}, line, entry);
      } else {
        by_column(plain, double{}, entry, line);
      }
    }
  }
}

}  // namespace lineal
