#include "lineal/dense_matrix.hpp"

#include <algorithm>
#include <bit>

#include "kernels/block_ops.hpp"
#include "runtime/message.hpp"

namespace lineal {
namespace {

constexpr Index cache_line = 64;

/// Appends runs of addresses that touch each cache line of a block.
void append_cache_lines(const Block& block, std::vector<CacheLines>& runs) {
  const bool by_row = block.cols > 1 && std::abs(block.col_stride) <= std::abs(block.row_stride);
  const Block lines = by_row ? block : transposed(block);
  if (lines.rows > 1 && lines.row_stride > 0 &&
      lines.row_stride <= lines.cols * lines.col_stride + cache_line) {
    runs.push_back(
        {lines.data, ceil_divide(lines.rows * lines.row_stride, cache_line), cache_line});
    return;
  }
  const Index gap = std::abs(lines.col_stride);
  const Index step = std::max(gap, cache_line);
  for (Index i = 0; i < lines.rows; ++i) {
    runs.push_back({lines.data + i * lines.row_stride, ceil_divide(lines.cols * gap, step),
                    lines.col_stride < 0 ? -step : step});
  }
}

/// Widens `block` by `next` if both are columns of one array, as those of a data frame often are.
bool join(Block& block, const Block& next) {
  const Index gap = std::bit_cast<Index>(next.data) - std::bit_cast<Index>(block.data);
  const bool adjacent =
      block.cols > 1 ? gap == block.cols * block.col_stride
                     : gap == element_size(block.type) || gap == block.rows * block.row_stride;
  if (!adjacent || next.cols != 1 || next.type != block.type || next.rows != block.rows ||
      next.row_stride != block.row_stride) {
    return false;
  }
  block.col_stride = gap / block.cols++;
  return true;
}

}  // namespace

void DenseMatrix::append(std::span<const Block> chunks) {
  const Index width = chunks.empty() ? 0 : chunks.front().cols;
  Index height = 0;
  for (const Block& chunk : chunks) {
    require(chunk.cols == width, "the chunks of a column must have equal widths");
    height += chunk.rows;
  }
  require(height == rows_, "a column has ", height, " rows where the table has ", rows_);
  if (width == 0) return;
  if (chunks.size() == 1 && !groups_.empty() && groups_.back().chunk_count == 1 &&
      join(chunks_.back().block, chunks.front())) {
    ++cols_;
    return;
  }

  Group group{cols_, std::ssize(chunks_), 0};
  Index first_row = 0;
  for (const Block& chunk : chunks) {
    if (chunk.rows == 0 && group.chunk_count > 0) continue;
    chunks_.push_back({chunk, first_row});
    first_row += chunk.rows;
    ++group.chunk_count;
  }
  groups_.push_back(group);
  cols_ += width;
}

std::vector<DenseMatrix::Group>::const_iterator DenseMatrix::group_of(Index col) const {
  return std::ranges::upper_bound(groups_, col, {}, &Group::first_col) - 1;
}

template <class Visit>
void DenseMatrix::for_blocks(Range rows, Range cols, Visit visit) const {
  if (rows.count == 0 || cols.count == 0) return;
  for (auto group = group_of(cols.first); group != groups_.end() && group->first_col < cols.end();
       ++group) {
    const Chunk* first = chunks_.data() + group->first_chunk;
    const Chunk* last = first + group->chunk_count;
    const Index left = std::max(cols.first, group->first_col);
    const Index right = std::min(cols.end(), group->first_col + first->block.cols);
    for (const Chunk* chunk =
             std::ranges::upper_bound(first + 1, last, rows.first, {}, &Chunk::first_row) - 1;
         chunk != last && chunk->first_row < rows.end(); ++chunk) {
      const Index top = std::max(rows.first, chunk->first_row);
      const Index bottom = std::min(rows.end(), chunk->first_row + chunk->block.rows);
      visit(sub_block(chunk->block, {top - chunk->first_row, bottom - top},
                      {left - group->first_col, right - left}),
            top - rows.first, left - cols.first);
    }
  }
}

const Block* DenseMatrix::as_block() const {
  return chunks_.size() == 1 ? &chunks_.front().block : nullptr;
}

double DenseMatrix::precision(Index col) const {
  const Chunk& chunk = *(chunks_.begin() + group_of(col)->first_chunk);
  return chunk.block.type == ElementType::float32 ? float32_precision : float64_precision;
}

void DenseMatrix::pack(Range rows, Range cols, Panel& panel, Index panel_column) const {
  PanelPacker packer(panel, rows.count);
  for_blocks(rows, cols, [&](const Block& block, Index row, Index col) {
    packer.add(block, row, panel_column + col);
  });
  packer.finish();
}

void DenseMatrix::gather(std::span<const Index> rows, Range cols, Panel& panel,
                         Index panel_column) const {
  const Index count = std::ssize(rows);
  for (Index left = cols.first; left < cols.end();) {
    const Group& group = *group_of(left);
    const Chunk* first = chunks_.data() + group.first_chunk;
    const Index right = std::min(cols.end(), group.first_col + first->block.cols);
    for (Index i = 0, end = 0; i < count; i = end) {
      const Chunk& chunk = *(std::ranges::upper_bound(first + 1, first + group.chunk_count, rows[i],
                                                      {}, &Chunk::first_row) -
                             1);
      const Range held{chunk.first_row, chunk.block.rows};
      end = group.chunk_count == 1 ? count : i + 1;
      while (end < count && rows[end] >= held.first && rows[end] < held.end()) ++end;
      gather_block(sub_block(chunk.block, {0, held.count}, {left - group.first_col, right - left}),
                   rows.subspan(i, end - i), held.first, panel, i,
                   panel_column + left - cols.first);
    }
    left = right;
  }
}

void DenseMatrix::list_cache_lines(Range rows, Range cols, std::vector<CacheLines>& lines) const {
  for_blocks(rows, cols,
             [&](const Block& block, Index, Index) { append_cache_lines(block, lines); });
}

void DenseMatrix::read(Index row, Index col, MatrixSlice out) const {
  for_blocks({row, out.rows()}, {col, out.cols()}, [&](const Block& block, Index i, Index j) {
    copy_block(block, &out(i, j), out.outerStride());
  });
}

void DenseMatrix::find_columns(Index row, Index col, MatrixSlice spare,
                               const double** columns) const {
  for_blocks({row, spare.rows()}, {col, spare.cols()}, [&](const Block& block, Index i, Index j) {
    const Block lines = transposed(block);
    const bool in_place = block.rows == spare.rows() && has_plain_rows(lines, ElementType::float64);
    if (!in_place) copy_block(block, &spare(i, j), spare.outerStride());
    for (Index k = 0; k < block.cols; ++k) {
      columns[j + k] = in_place ? reinterpret_cast<const double*>(lines.data + k * lines.row_stride)
                                : &spare(0, j + k);
    }
  });
}

Entries DenseMatrix::column(Index j, double* buffer) const {
  const double* values = buffer;
  for_blocks({0, rows_}, {j, 1}, [&](const Block& block, Index row, Index) {
    if (block.rows == rows_ && has_plain_rows(transposed(block), ElementType::float64)) {
      values = reinterpret_cast<const double*>(block.data);
    } else {
      copy_block(block, buffer + row, block.rows);
    }
  });
  return {values, nullptr, rows_};
}

void DenseMatrix::multiply(Range rows, const double* shift, const double* v, double* out) const {
  std::fill_n(out, rows.count, 0.0);
  for_blocks(rows, {0, cols_}, [&](const Block& block, Index row, Index col) {
    add_product(block, shift != nullptr ? shift + col : nullptr, v + col, out + row);
  });
}

void DenseMatrix::multiply_transposed(Range cols, const double* shift, const double* r,
                                      double /*r_sum*/, double* out) const {
  std::fill_n(out, cols.count, 0.0);
  for_blocks({0, rows_}, cols, [&](const Block& block, Index row, Index col) {
    add_transposed_product(block, shift != nullptr ? shift + cols.first + col : nullptr, r + row,
                           out + col);
  });
}

}  // namespace lineal
