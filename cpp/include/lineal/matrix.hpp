#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "lineal/execution.hpp"
#include "lineal/types.hpp"

namespace lineal {

class Panel;

inline constexpr double float64_precision = 0x1p-53;
inline constexpr double float32_precision = 0x1p-24;

/// The stored entries of one row or column. `indices` is null if every entry is stored.
struct Entries {
  const double* values;
  const std::int32_t* indices;
  Index size;
};

/// `count` addresses, `step` bytes apart.
struct CacheLines {
  const std::byte* first;
  Index count;
  Index step;
};

/// Rows that the kernels can read, a panel at a time. All methods may run concurrently.
class RowSource {
 public:
  RowSource() = default;
  RowSource(const RowSource&) = delete;
  RowSource& operator=(const RowSource&) = delete;
  virtual ~RowSource() = default;

  [[nodiscard]] virtual Index rows() const = 0;
  [[nodiscard]] virtual Index cols() const = 0;

  /// Writes a block, as float64, into the panel's top rows, from its column `panel_column` on.
  /// It may overwrite the panel's later columns, so fill a panel from left to right.
  virtual void pack(Range rows, Range cols, Panel& panel, Index panel_column) const = 0;

  /// Appends the cache lines that packing this block will read, so that they can be prefetched.
  virtual void list_cache_lines(Range /*rows*/, Range /*cols*/,
                                std::vector<CacheLines>& /*lines*/) const {}

  /// The relative rounding error that the column's storage type brings.
  [[nodiscard]] virtual double precision(Index /*col*/) const { return float64_precision; }

  /// Throws std::invalid_argument, naming the first NaN or infinity in these rows, if there is one.
  virtual void require_finite(Range rows) const;

  /// Throws that error for this NaN or infinity.
  [[noreturn]] void refuse(double value, Index row, Index col) const;

  std::string label = "X";                        ///< What errors call this matrix.
  std::function<std::string(Index)> column_name;  ///< Optional; errors give the position without.
};

/// A borrowed matrix of any layout, element type or sparsity. Solvers see nothing more specific.
class Matrix : public RowSource {
 public:
  /// The number of stored entries, which is what a pass over the matrix costs.
  [[nodiscard]] virtual double stored() const = 0;
  [[nodiscard]] virtual bool is_sparse() const = 0;

  /// Copies out the block whose corner is (row, col) and whose shape is that of `out`.
  virtual void read(Index row, Index col, MatrixSlice out) const = 0;

  /// One column, in place if possible, else in `buffer`, which has room for all of it.
  [[nodiscard]] virtual Entries column(Index j, double* buffer) const = 0;

  /// Like pack(), for any rows in any order.
  virtual void gather(std::span<const Index> rows, Range cols, Panel& panel,
                      Index panel_column) const = 0;

  /// Called as each piece of column k of a product is done.
  using Finish = std::function<void(Range rows, Index k)>;

  /// The work of multiply() and multiply_transposed() below. `shift` may be null.
  virtual void times(const double* shift, const MatrixView& v, MatrixSlice out,
                     const Execution& execution, const Finish& finish) const = 0;
  virtual void transposed_times(const double* shift, const MatrixView& r, MatrixSlice out,
                                const Execution& execution) const = 0;
};

/// A matrix with a value at every place, so that its products split by rows or by columns.
class FullMatrix : public Matrix {
 public:
  [[nodiscard]] double stored() const final { return size_product(rows(), cols()); }
  [[nodiscard]] bool is_sparse() const final { return false; }

  void times(const double* shift, const MatrixView& v, MatrixSlice out, const Execution& execution,
             const Finish& finish) const final;
  void transposed_times(const double* shift, const MatrixView& r, MatrixSlice out,
                        const Execution& execution) const final;

  /// out = (X - 1 shift') v for the given rows. `shift` may be null.
  virtual void multiply(Range rows, const double* shift, const double* v, double* out) const = 0;

  /// out = (X - 1 shift')' r for the given columns, with one entry of `r` per row.
  virtual void multiply_transposed(Range cols, const double* shift, const double* r, double r_sum,
                                   double* out) const = 0;
};

/// out = (X - 1 shift') v + 1 offset'. `shift` and `offset` may be empty.
/// Throws if X holds a NaN or an infinity.
void multiply(const Matrix& x, const VectorView& shift, const MatrixView& v,
              const VectorView& offset, MatrixSlice out, const Execution& execution);

/// out = (X - 1 shift')' r. `shift` may be empty.
void multiply_transposed(const Matrix& x, const VectorView& shift, const MatrixView& r,
                         MatrixSlice out, const Execution& execution);

}  // namespace lineal
