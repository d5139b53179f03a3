#pragma once

#include <memory>
#include <span>

#include "lineal/matrix.hpp"

namespace lineal {

/// A borrowed array of either of two types.
template <class Narrow, class Wide>
struct EitherSpan {
  EitherSpan(std::span<const Narrow> values) : narrow(values) {}
  EitherSpan(std::span<const Wide> values) : wide(values) {}

  [[nodiscard]] Index size() const { return std::ssize(narrow) + std::ssize(wide); }
  [[nodiscard]] Wide operator[](Index k) const { return wide.empty() ? narrow[k] : wide[k]; }

  std::span<const Narrow> narrow;  ///< At least one of the two is empty.
  std::span<const Wide> wide;
};

enum class SparseFormat : std::uint8_t { csr, csc, coo };

/// A sparse matrix as SciPy holds it. Entries may come in any order, and those at one place add up.
struct SparseArrays {
  using Positions = EitherSpan<std::int32_t, std::int64_t>;
  using Values = EitherSpan<float, double>;

  /// A line is a column in CSC, and otherwise a row. Its width counts stored and unstored places.
  [[nodiscard]] bool by_row() const { return format != SparseFormat::csc; }
  [[nodiscard]] Index lines() const { return by_row() ? rows : cols; }
  [[nodiscard]] Index width() const { return by_row() ? cols : rows; }

  Index rows;
  Index cols;
  SparseFormat format;
  Positions outer;  ///< Where each line starts, and then the end. In COO, each entry's line.
  Positions inner;  ///< Each entry's place in its line.
  Values values;
};

/// Compressed rows or columns: line k holds the entries from starts[k] up to starts[k + 1].
struct Compressed {
  std::span<const std::int64_t> starts;
  std::span<const std::int32_t> indices;  ///< None repeats within a line.
  std::span<const double> values;

  [[nodiscard]] Entries line(Index k) const {
    const std::int64_t* start = starts.data() + k;
    return {values.data() + start[0], indices.data() + start[0], start[1] - start[0]};
  }

  [[nodiscard]] SparseArrays as_arrays(Index rows, Index cols, bool by_row) const {
    return {rows, cols, by_row ? SparseFormat::csr : SparseFormat::csc, starts, indices, values};
  }
};

/// A borrowed CSR, CSC or COO matrix. Products read it in place, and any other arrangement of it is
/// made when it is first needed.
///
/// Arrays that describe no matrix of their shape throw std::invalid_argument, from the constructor
/// or from whatever first reads them.
class SparseMatrix final : public Matrix {
 public:
  /// `precision` is that of the values' original type.
  explicit SparseMatrix(const SparseArrays& arrays, double precision = float64_precision);
  ~SparseMatrix() override;

  /// The indices rise within each line.
  [[nodiscard]] const Compressed& by_row() const { return sorted(true); }
  [[nodiscard]] const Compressed& by_column() const { return sorted(false); }

  /// Rows or columns in no particular order within each, which can save sorting them.
  [[nodiscard]] const Compressed& unsorted(bool by_row) const;

  /// Which of the two costs least.
  [[nodiscard]] bool is_stored_by_row() const { return given_.by_row(); }

  /// Which is the quicker over many passes, in which a line reads and writes a vector at random.
  [[nodiscard]] bool is_best_by_row() const;

  [[nodiscard]] Index rows() const override { return given_.rows; }
  [[nodiscard]] Index cols() const override { return given_.cols; }
  [[nodiscard]] double stored() const override { return size_product(given_.values.size()); }
  [[nodiscard]] bool is_sparse() const override { return true; }
  [[nodiscard]] double precision(Index /*col*/) const override { return precision_; }

  void pack(Range rows, Range cols, Panel& panel, Index panel_column) const override;
  void gather(std::span<const Index> rows, Range cols, Panel& panel,
              Index panel_column) const override;
  void read(Index row, Index col, MatrixSlice out) const override;
  void require_finite(Range rows) const override;
  [[nodiscard]] Entries column(Index j, double* /*buffer*/) const override {
    return by_column().line(j);
  }
  void times(const double* shift, const MatrixView& v, MatrixSlice out, const Execution& execution,
             const Finish& finish) const override;
  void transposed_times(const double* shift, const MatrixView& r, MatrixSlice out,
                        const Execution& execution) const override;

 private:
  struct Arrangements;

  [[nodiscard]] const Compressed& sorted(bool by_row) const;

  SparseArrays given_;
  double precision_;
  std::unique_ptr<Arrangements> arrangements_;
};

}  // namespace lineal
