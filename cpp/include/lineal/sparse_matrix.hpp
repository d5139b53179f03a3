#pragma once

#include <mutex>
#include <span>
#include <vector>

#include "lineal/matrix.hpp"

namespace lineal {

/// Compressed rows or columns: line k holds the entries from starts[k] up to starts[k + 1].
struct Compressed {
  std::span<const std::int64_t> starts;
  std::span<const std::int32_t> indices;  ///< Rising within each line.
  std::span<const double> values;

  [[nodiscard]] Entries line(Index k) const {
    const std::int64_t* start = starts.data() + k;
    return {values.data() + start[0], indices.data() + start[0], start[1] - start[0]};
  }
};

enum class Orientation : std::uint8_t { by_row, by_column };

/// A borrowed CSR or CSC matrix. The other orientation is built if and when it is needed.
class SparseMatrix final : public Matrix {
 public:
  /// Throws std::invalid_argument if the arrays do not describe a matrix of this shape.
  SparseMatrix(Index rows, Index cols, Orientation orientation, Compressed entries,
               double precision = float64_precision);

  [[nodiscard]] const Compressed& by_row() const;
  [[nodiscard]] const Compressed& by_column() const;

  [[nodiscard]] Index rows() const override { return rows_; }
  [[nodiscard]] Index cols() const override { return cols_; }
  [[nodiscard]] double stored() const override { return size_product(given_.values.size()); }
  [[nodiscard]] bool is_sparse() const override { return true; }
  [[nodiscard]] double precision(Index /*col*/) const override { return precision_; }

  void pack(Range rows, Range cols, Panel& panel, Index panel_column) const override;
  void read(Index row, Index col, MatrixSlice out) const override;
  [[nodiscard]] Entries row(Index i, double* /*buffer*/) const override { return by_row().line(i); }
  [[nodiscard]] Entries column(Index j, double* /*buffer*/) const override {
    return by_column().line(j);
  }
  void prefetch_row(Index i) const override;
  void multiply(Range rows, const double* shift, const double* v, double* out) const override;
  void multiply_transposed(Range cols, const double* shift, const double* r, double r_sum,
                           double* out) const override;

  /// The sum of v[index] * value over the entries.
  [[nodiscard]] static double dot(Entries entries, const double* v);

 private:
  [[nodiscard]] const Compressed& flipped() const;

  Index rows_;
  Index cols_;
  Orientation orientation_;
  Compressed given_;
  double precision_;

  mutable std::once_flag flip_once_;
  mutable Compressed flipped_;
  mutable std::vector<std::int64_t> flipped_starts_;
  mutable std::vector<std::int32_t> flipped_indices_;
  mutable std::vector<double> flipped_values_;
};

}  // namespace lineal
