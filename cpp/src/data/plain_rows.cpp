#include "data/plain_rows.hpp"

#include <bit>
#include <numeric>

namespace lineal {
namespace {

constexpr Index largest_copy = Index{1} << 21;  // Entries, which makes 16 MB.

const Block* single_block(const Matrix& x) {
  const auto* dense = dynamic_cast<const DenseMatrix*>(&x);
  return dense != nullptr ? dense->as_block() : nullptr;
}

bool has_rows_of(const Block* block, ElementType type) {
  return block != nullptr && block->type == type &&
         (block->cols == 1 || has_plain_rows(*block, type));
}

Index panel_height(Index cols) {
  return std::clamp<Index>(0x10000 / cols / lanes * lanes, lanes, Panel::max_rows);
}

Index rows_per_copy_task(Index cols) {
  return round_up(1 + 0x20000 / cols, 4 * panel_height(cols));
}

/// The positions of these numbers, which are below `limit`, in nearly the order of their size.
std::vector<Index> rough_order(std::span<const Index> numbers, Index limit) {
  const auto shift = std::bit_width(static_cast<std::size_t>(limit / 2048));
  std::vector<Index> starts((limit >> shift) + 2);
  for (const Index number : numbers) ++starts[(number >> shift) + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<Index> order(numbers.size());
  for (Index i = 0; i < std::ssize(numbers); ++i) order[starts[numbers[i] >> shift]++] = i;
  return order;
}

}  // namespace

bool is_row_major(const Matrix& x) {
  const Block* block = single_block(x);
  return block != nullptr && has_rows_of(block, block->type);
}

PlainRows::PlainRows(const Matrix& x, const Execution& execution) : x_(x), execution_(execution) {
  const Block* block = single_block(x);
  const Index cols = x.cols();
  is_float32_ = has_rows_of(block, ElementType::float32);
  prefetched_ = std::min<Index>(cols * (is_float32_ ? 4 : 8), 1024);
  if (is_float32_ || has_rows_of(block, ElementType::float64)) {
    data_ = block->data;
    stride_ = block->row_stride;
    return;
  }
  const bool whole = x.stored() <= largest_copy;
  // Holding a row takes two more words, for its number and its place.
  if (!whole) room_ = ceil_divide(largest_copy, cols + 2);
  buffer_ = allocate((whole ? x.rows() : room_) * cols);
  data_ = reinterpret_cast<const std::byte*>(buffer_.get());
  stride_ = 8 * cols;
  if (!whole) return;
  for_panels(x, nullptr, execution, [&](Panel& panel, Range rows) {
    for (Index i = 0; i < rows.count; ++i) {
      copy_row(panel, i, cols, buffer_.get() + (rows.first + i) * cols);
    }
  });
}

// Fetched in the matrix's own order, neighbouring rows share their cache lines and pages.
void PlainRows::hold(std::span<const Index> rows) {
  const std::vector<Index> order = rough_order(rows, x_.rows());
  const Index cols = x_.cols();
  const Index height = panel_height(cols);
  const Index count = std::ssize(rows);
  const auto copy = [&](Range task) {
    Panel panel(height, cols);
    std::array<Index, Panel::max_rows> some{};
    for (Index top = task.first; top < task.end(); top += height) {
      const Index size = std::min(height, task.end() - top);
      for (Index i = 0; i < size; ++i) some[i] = rows[order[top + i]];
      x_.gather(std::span(some).first(size), {0, cols}, panel, 0);
      for (Index i = 0; i < size; ++i) {
        copy_row(panel, i, cols, buffer_.get() + order[top + i] * cols);
      }
    }
  };
  execution_.for_ranges(count, rows_per_copy_task(cols), 64 * size_product(count, cols), copy);
}

void for_panels(const Matrix& x, const Matrix* y, const Execution& execution,
                const std::function<void(Panel&, Range)>& visit) {
  const Index cols = x.cols() + (y != nullptr ? y->cols() : 0);
  const Index height = panel_height(cols);
  const Index length = rows_per_copy_task(cols);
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
