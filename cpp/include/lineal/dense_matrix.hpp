#pragma once

#include <span>
#include <vector>

#include "lineal/matrix.hpp"

namespace lineal {

enum class ElementType : std::uint8_t {
  float64,
  float32,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64
};

/// A strided rectangle of numbers in someone else's memory. Strides are in bytes, of any sign.
struct Block {
  const std::byte* data;
  ElementType type;
  Index rows;
  Index cols;
  Index row_stride;
  Index col_stride;
};

/// Dense numbers read in place: one array, or the columns and chunks of a table.
class DenseMatrix final : public FullMatrix {
 public:
  /// No columns yet; append() adds them.
  explicit DenseMatrix(Index rows) : rows_(rows) {}

  /// Borrows an Eigen matrix, vector or map of doubles.
  template <class Derived>
  explicit DenseMatrix(const Eigen::DenseBase<Derived>& values) : rows_(values.rows()) {
    const Derived& stored = values.derived();
    constexpr Index size = sizeof(double);
    const double* data = stored.data();
    const Block block{reinterpret_cast<const std::byte*>(data),
                      ElementType::float64,
                      stored.rows(),
                      stored.cols(),
                      stored.rowStride() * size,
                      stored.colStride() * size};
    append({&block, 1});
  }

  /// Adds columns on the right. The chunks are stacked, so they share a width and sum to rows().
  void append(std::span<const Block> chunks);

  /// The whole matrix, if it is one block; else null.
  [[nodiscard]] const Block* as_block() const;

  /// Finds the columns of a block the size of `spare`: in place if possible, else copied into it.
  void find_columns(Index row, Index col, MatrixSlice spare, const double** columns) const;

  [[nodiscard]] Index rows() const override { return rows_; }
  [[nodiscard]] Index cols() const override { return cols_; }
  [[nodiscard]] double precision(Index col) const override;

  void pack(Range rows, Range cols, Panel& panel, Index panel_column) const override;
  void gather(std::span<const Index> rows, Range cols, Panel& panel,
              Index panel_column) const override;
  void list_cache_lines(Range rows, Range cols, std::vector<CacheLines>& lines) const override;
  void read(Index row, Index col, MatrixSlice out) const override;
  [[nodiscard]] Entries column(Index j, double* buffer) const override;
  void multiply(Range rows, const double* shift, const double* v, double* out) const override;
  void multiply_transposed(Range cols, const double* shift, const double* r, double r_sum,
                           double* out) const override;

 private:
  struct Chunk {
    Block block;
    Index first_row;
  };
  struct Group {
    Index first_col;
    Index first_chunk;
    Index chunk_count;
  };

  [[nodiscard]] std::vector<Group>::const_iterator group_of(Index col) const;

  /// Calls visit(block, row, col) for each piece of the rectangle, with its corner in the
  /// rectangle.
  template <class Visit>
  void for_blocks(Range rows, Range cols, Visit visit) const;

  Index rows_;
  Index cols_ = 0;
  std::vector<Group> groups_;
  std::vector<Chunk> chunks_;
};

}  // namespace lineal
