// Copies of a Block, as float64, into arrays and panels.

#include "kernels/pair_ops.hpp"
#include "kernels/plain_pieces.hpp"

namespace lineal {
namespace {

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

template <Index Width, class T>
void deal_rows(const T* __restrict values, Index rows, double* __restrict out, Index stride) {
#pragma GCC ivdep
  for (Index i = 0; i < rows; ++i) {
    unroll<Width>([&](Index j) { out[j * stride + i] = values[i * Width + j]; });
  }
}

template <class T>
[[gnu::flatten]] void transpose_rows(const Block block, double* out, Index stride) {
  const auto deal = [&]<Index Width>() {
    deal_rows<Width>(row_of<T>(block, 0), block.rows, out, stride);
  };
  if (with_narrow_rows<T>(block, deal)) return;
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
