#pragma once

// The loops that read a strided Block, in any element type, as float64.

#include "kernels/panel.hpp"
#include "lineal/dense_matrix.hpp"

namespace lineal {

[[nodiscard]] Index element_size(ElementType type);

[[nodiscard]] inline Block sub_block(const Block& block, Range rows, Range cols) {
  return {block.data + rows.first * block.row_stride + cols.first * block.col_stride,
          block.type,
          rows.count,
          cols.count,
          block.row_stride,
          block.col_stride};
}

[[nodiscard]] inline Block transposed(const Block& block) {
  return {block.data, block.type, block.cols, block.rows, block.col_stride, block.row_stride};
}

/// Whether each row is a plain array of `type`.
[[nodiscard]] inline bool has_plain_rows(const Block& block, ElementType type) {
  return block.type == type && block.col_stride == element_size(type);
}

/// Copies a block into a column-major array whose columns are `stride` doubles apart.
void copy_block(const Block& block, double* out, Index stride);

/// Copies the rows `rows[i] - origin` of a block into a panel, from its entry (row, col) on.
void gather_block(const Block& block, std::span<const Index> rows, Index origin, Panel& panel,
                  Index row, Index col);

/// out += (block - 1 shift') v. `shift` may be null.
void add_product(const Block& block, const double* shift, const double* v, double* out);

/// out += (block - 1 shift')' r. `shift` may be null.
void add_transposed_product(const Block& block, const double* shift, const double* r, double* out);

/// Fills a panel from blocks that arrive column after column. finish() must follow the last.
///
/// Single columns are held back until a strip's worth can be transposed in registers.
class PanelPacker {
 public:
  PanelPacker(Panel& panel, Index rows) : panel_(&panel), rows_(rows) {}

  void add(const Block& block, Index row, Index col);
  void finish();

 private:
  void add_column(const Block& column, Index row, Index col);

  Panel* panel_;
  Index rows_;
  Index first_held_ = 0;
  Index held_ = 0;
  std::array<const double*, lanes> sources_{};
  alignas(Vec) std::array<std::array<double, Panel::max_rows>, lanes> converted_;
};

}  // namespace lineal
