#include "data/plain_rows.hpp"

namespace lineal {
namespace {

constexpr double largest_copy = 0x1p21;  // Entries, which makes 16 MB.

const Block* single_block(const Matrix& x) {
  const auto* dense = dynamic_cast<const DenseMatrix*>(&x);
  return dense != nullptr ? dense->as_block() : nullptr;
}

bool has_rows_of(const Block* block, ElementType type) {
  return block != nullptr && block->type == type &&
         (block->cols == 1 || has_plain_rows(*block, type));
}

}  // namespace

bool is_row_major(const Matrix& x) {
  const Block* block = single_block(x);
  return block != nullptr && has_rows_of(block, block->type);
}

PlainRows::PlainRows(const Matrix& x, const Execution& execution) : x_(x) {
  const Block* block = single_block(x);
  const Index cols = x.cols();
  is_float32_ = has_rows_of(block, ElementType::float32);
  if (is_float32_ || has_rows_of(block, ElementType::float64)) {
    data_ = block->data;
    stride_ = block->row_stride;
  } else if (x.stored() <= largest_copy) {
    buffer_ = allocate(x.rows() * cols);
    data_ = reinterpret_cast<const std::byte*>(buffer_.get());
    stride_ = 8 * cols;
    for_panels(x, nullptr, execution, [&](Panel& panel, Range rows) {
      for (Index i = 0; i < rows.count; ++i) {
        copy_row(panel, i, cols, buffer_.get() + (rows.first + i) * cols);
      }
    });
  } else {
    buffer_ = allocate(cols);
  }
  prefetched_ = std::min<Index>(cols * (is_float32_ ? 4 : 8), 1024);
}

void for_panels(const Matrix& x, const Matrix* y, const Execution& execution,
                const std::function<void(Panel&, Range)>& visit) {
  const Index cols = x.cols() + (y != nullptr ? y->cols() : 0);
  const Index height = std::clamp<Index>(0x10000 / cols / lanes * lanes, lanes, Panel::max_rows);
  const Index length = round_up(1 + 0x20000 / cols, 4 * height);
  execution.for_ranges(x.rows(), length, 32 * size_product(x.rows(), cols), [&](Range task) {
    Panel panel(std::min(height, task.count), cols);
    for (Index top = task.first; top < task.end(); top += height) {
      const Range rows{top, std::min(height, task.end() - top)};
      x.pack(rows, {0, x.cols()}, panel, 0);
      if (y != nullptr) y->pack(rows, {0, y->cols()}, panel, x.cols());
      visit(panel, rows);
    }
  });
}

}  // namespace lineal
