#include "kernels/block_ops.hpp"

#include "kernels/pair_ops.hpp"

namespace lineal {
namespace {

/// How far ahead of a stream to prefetch, in bytes.
constexpr Index lookahead = 2048;

void prefetch_ahead(const void* place, Index bytes) {
  prefetch(static_cast<const std::byte*>(place) + bytes);
}

template <class Visit>
auto with_element_type(ElementType type, Visit visit) {
  switch (type) {
    case ElementType::float32:
      return visit(float{});
    case ElementType::int8:
      return visit(std::int8_t{});
    case ElementType::int16:
      return visit(std::int16_t{});
    case ElementType::int32:
      return visit(std::int32_t{});
    case ElementType::int64:
      return visit(std::int64_t{});
    case ElementType::uint8:
      return visit(std::uint8_t{});
    case ElementType::uint16:
      return visit(std::uint16_t{});
    case ElementType::uint32:
      return visit(std::uint32_t{});
    case ElementType::uint64:
      return visit(std::uint64_t{});
    case ElementType::float64:
      break;
  }
  return visit(double{});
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

bool is_row_major(const Block& block) {
  return block.cols > 1 && std::abs(block.col_stride) < std::abs(block.row_stride);
}

void convert_column(const Block& column, double* __restrict out) {
  with_element_type(column.type, [&]<class T>(T) {
    const Index rows = column.rows;
    const T* __restrict values = row_of<T>(column, 0);
    if (column.row_stride == sizeof(T)) {
      for (Index i = 0; i < rows; ++i) out[i] = static_cast<double>(values[i]);
    } else {
      for (Index i = 0; i < rows; ++i) out[i] = static_cast<double>(*row_of<T>(column, i));
    }
  });
}

template <class T>
[[gnu::flatten]] void transpose_rows(const Block block, double* out, Index stride) {
  for_vectors(block.rows, [&](Index i, Index height) {
    for_vectors(block.cols, [&](Index j, Index width) {
      Square square;
      unroll<lanes>([&](std::size_t k) {
        const Index row = i + std::min(static_cast<Index>(k), height - 1);
        square[k] = load_first(row_of<T>(block, row) + j, width);
        prefetch_ahead(row_of<T>(block, row) + j, 2 * lookahead);
      });
      transpose(square);
      unroll<lanes>([&](std::size_t k) {
        const auto col = static_cast<Index>(k);
        if (col < width) store_first(out + (j + col) * stride + i, square[k], height);
      });
    });
  });
}

/// Calls visit(plain, T{}, row, col) on pieces of the block, in which either the rows or the
/// columns are plain arrays of T. Other layouts and types are converted, a cache-sized piece at a
/// time.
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

/// What is subtracted from a block's entries: a number per row, per column, or nothing.
struct Shift {
  const double* by_row = nullptr;
  const double* by_column = nullptr;

  [[nodiscard]] Vec of_row(Index i) const { return broadcast(by_row != nullptr ? by_row[i] : 0.0); }
  [[nodiscard]] Vec of_columns(Index j, Index count) const {
    return by_column != nullptr ? load_first(by_column + j, count) : Vec{};
  }
};

/// out[i] += row i . v
template <class T>
[[gnu::flatten]] void add_row_dots(const Block block, Shift shift, const double* v, double* out) {
  const Index ahead = block.row_stride < lookahead ? lookahead + lanes * block.row_stride : 512;
  for_vectors(block.rows, [&](Index i, Index height) {
    Square sums{};
    Square row_shifts;
    std::array<const T*, lanes> rows;
    unroll<lanes>([&](std::size_t k) {
      const Index row = i + std::min(static_cast<Index>(k), height - 1);
      rows[k] = row_of<T>(block, row);
      row_shifts[k] = shift.of_row(row);
    });
    for_vectors(block.cols, [&](Index j, Index width) {
      const Vec factors = load_first(v + j, width);
      const Vec column_shifts = shift.of_columns(j, width);
      unroll<lanes>([&](std::size_t k) {
        prefetch_ahead(rows[k] + j, ahead);
        const Vec values = load_first(rows[k] + j, width) - column_shifts - row_shifts[k];
        sums[k] = multiply_add(values, factors, sums[k]);
      });
    });
    transpose(sums);
    Vec total = load_first(out + i, height);
    unroll<lanes>([&](std::size_t k) { total += sums[k]; });
    store_first(out + i, total, height);
  });
}

template <class T, Index Height>
[[gnu::flatten]] void add_some_rows(const Block block, Index first, Shift shift, const double* r,
                                    double* out) {
  // Short rows are over too soon to look ahead within, so the next ones are fetched instead.
  const Index ahead =
      block.cols * Index{sizeof(T)} > 4 * lookahead ? 512 : Height * block.row_stride;
  std::array<const T*, Height> rows;
  std::array<Vec, Height> factors;
  std::array<Vec, Height> row_shifts;
  unroll<Height>([&](std::size_t k) {
    const Index row = first + static_cast<Index>(k);
    rows[k] = row_of<T>(block, row);
    factors[k] = broadcast(r[row]);
    row_shifts[k] = shift.of_row(row);
  });
  for_vectors(block.cols, [&](Index j, Index width) {
    const Vec column_shifts = shift.of_columns(j, width);
    Vec total = load_first(out + j, width);
    unroll<Height>([&](std::size_t k) {
      prefetch_ahead(rows[k] + j, ahead);
      const Vec values = load_first(rows[k] + j, width) - column_shifts - row_shifts[k];
      total = multiply_add(values, factors[k], total);
    });
    store_first(out + j, total, width);
  });
}

/// out += sum_i r[i] row i
template <class T>
void add_weighted_rows(const Block& block, Shift shift, const double* r, double* out) {
  constexpr Index together = 4;
  Index i = 0;
  for (; i + together <= block.rows; i += together) {
    add_some_rows<T, together>(block, i, shift, r, out);
  }
  for (; i < block.rows; ++i) add_some_rows<T, 1>(block, i, shift, r, out);
}

const double* advance(const double* optional, Index offset) {
  return optional != nullptr ? optional + offset : nullptr;
}

/// Copies each row to `out`, with rows and the vectors within a row the given steps apart.
/// If Padded, the last vector of a row is filled up with zeros.
template <class T, bool Padded = false>
[[gnu::flatten]] void copy_rows(const Block block, double* out, Index row_step, Index vector_step) {
  if (block.cols <= lanes) {
    for (Index i = 0; i < block.rows; ++i, out += row_step) {
      store_first(out, load_first(row_of<T>(block, i), block.cols), Padded ? lanes : block.cols);
    }
    return;
  }
  // What follows a short piece of a long row belongs to another task.
  const Index bytes = block.cols * Index{sizeof(T)};
  const Index ahead =
      bytes <= lookahead && block.row_stride > 2 * bytes ? 4 * block.row_stride : lookahead;
  for (Index i = 0; i < block.rows; ++i, out += row_step) {
    const T* row = row_of<T>(block, i);
    double* target = out;
    for_vectors(block.cols, [&](Index j, Index width) {
      store_first(target, load_first(row + j, width), Padded ? lanes : width);
      prefetch_ahead(row + j, ahead);
      target += vector_step;
    });
  }
}

/// Writes `count` plain columns into a strip, or into part of one unless Full.
template <bool Full>
[[gnu::flatten]] void transpose_columns(std::array<const double*, lanes> sources, Index count,
                                        Index rows, double* out) {
  // Reading the first column again is quicker than testing for the missing ones.
  if constexpr (!Full) std::fill(sources.begin() + count, sources.end(), sources[0]);
  for_vectors(rows, [&](Index i, Index height) {
    Square square;
    unroll<lanes>([&](std::size_t k) { square[k] = load_first(sources[k] + i, height); });
    transpose(square);
    unroll<lanes>([&](std::size_t k) {
      store_first(out + (i + k) * lanes, square[k], Full ? lanes : count);
    });
  });
}

}  // namespace

Index element_size(ElementType type) {
  return with_element_type(type, [](auto value) { return Index{sizeof value}; });
}

void copy_block(const Block& block, double* out, Index stride) {
  if (block.rows == 1 && stride == 1) {
    convert_column(transposed(block), out);
    return;
  }
  if (with_plain_rows(block, [&]<class T>(T) { transpose_rows<T>(block, out, stride); })) return;
  if (stride == block.rows && block.col_stride == block.rows * block.row_stride) {
    convert_column({block.data, block.type, block.rows * block.cols, 1, block.row_stride, 0}, out);
    return;
  }
  const Block columns = transposed(block);
  if (with_plain_rows(columns, [&]<class T>(T) { copy_rows<T>(columns, out, stride, lanes); })) {
    return;
  }
  for (Index j = 0; j < block.cols; ++j) {
    convert_column(sub_block(block, {0, block.rows}, {j, 1}), out + j * stride);
  }
}

void gather_block(const Block& block, std::span<const Index> rows, Index origin, Panel& panel,
                  Index row, Index col) {
  const Index count = std::ssize(rows);
  const auto whole_rows = [&]<class T>(T) {
    const Index distance = 4 + 128 / (block.cols + 3);
    for (Index i = 0; i < count; ++i) {
      const T* ahead = row_of<T>(block, rows[std::min(i + distance, count - 1)] - origin);
      for (Index j = 0; j < block.cols; j += 8) prefetch(ahead + j);
      prefetch(ahead + block.cols - 1);
      copy_rows<T>(sub_block(block, {rows[i] - origin, 1}, {0, block.cols}), &panel(row + i, col),
                   lanes, panel.stride());
    }
  };
  if (col % lanes == 0 && with_plain_rows(block, whole_rows)) return;
  with_element_type(block.type, [&]<class T>(T) {
    for (Index j = 0; j < block.cols; ++j) {
      const Block column = sub_block(block, {0, block.rows}, {j, 1});
      double* out = &panel(row, col + j);
      for (Index i = 0; i < count; ++i) {
        out[i * lanes] = static_cast<double>(*row_of<T>(column, rows[i] - origin));
      }
    }
  });
}

void add_product(const Block& block, const double* shift, const double* v, double* out) {
  for_plain_pieces(
      block,
      [&]<class T>(const Block& rows, T, Index row, Index col) {
        add_row_dots<T>(rows, {.by_column = advance(shift, col)}, v + col, out + row);
      },
      [&]<class T>(const Block& columns, T, Index row, Index col) {
        add_weighted_rows<T>(columns, {.by_row = advance(shift, col)}, v + col, out + row);
      });
}

void add_transposed_product(const Block& block, const double* shift, const double* r, double* out) {
  for_plain_pieces(
      block,
      [&]<class T>(const Block& rows, T, Index row, Index col) {
        add_weighted_rows<T>(rows, {.by_column = advance(shift, col)}, r + row, out + col);
      },
      [&]<class T>(const Block& columns, T, Index row, Index col) {
        add_row_dots<T>(columns, {.by_row = advance(shift, col)}, r + row, out + col);
      });
}

void PanelPacker::add(const Block& block, Index row, Index col) {
  // Rows are copied whole from the first column that starts a strip.
  const Index lead = std::min(block.cols, round_up(col, lanes) - col);
  const Block rest = sub_block(block, {0, block.rows}, {lead, block.cols - lead});
  const bool by_row = block.rows == rows_ && is_row_major(rest);
  for (Index j = 0; j < (by_row ? lead : block.cols); ++j) {
    add_column(sub_block(block, {0, block.rows}, {j, 1}), row, col + j);
  }
  if (!by_row) return;
  finish();
  for_plain_pieces(
      rest,
      [&]<class T>(const Block& rows, T, Index i, Index j) {
        copy_rows<T, true>(rows, &(*panel_)(i, col + lead + j), lanes, panel_->stride());
      },
      [](const Block&, auto, Index, Index) {});
}

void PanelPacker::add_column(const Block& column, Index row, Index col) {
  if (held_ > 0 && (col % lanes == 0 || col != first_held_ + held_ || column.rows != rows_)) {
    finish();
  }
  const auto slot = static_cast<std::size_t>(held_);
  if (has_plain_rows(transposed(column), ElementType::float64)) {
    sources_[slot] = row_of<double>(column, 0);
  } else {
    convert_column(column, converted_[slot].data());
    sources_[slot] = converted_[slot].data();
  }
  if (column.rows == rows_) {
    if (held_++ == 0) first_held_ = col;
  } else {
    for (Index i = 0; i < column.rows; ++i) (*panel_)(row + i, col) = sources_[slot][i];
  }
}

void PanelPacker::finish() {
  const Index held = std::exchange(held_, 0);
  const Index rows = rows_;
  const auto sources = sources_;
  if (held == 0) return;
  double* out = panel_->column(first_held_);
  if (held < std::min<Index>(3, lanes)) {
    for (Index k = 0; k < held; ++k) {
      const double* source = sources[k];
#pragma GCC unroll 8
      for (Index i = 0; i < rows; ++i) out[i * lanes + k] = source[i];
    }
    return;
  }
  if (held == lanes) {
    transpose_columns<true>(sources, lanes, rows, out);
  } else {
    transpose_columns<false>(sources, held, rows, out);
  }
}

}  // namespace lineal
