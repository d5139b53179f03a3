#pragma once

#include <vector>

#include "lineal/design.hpp"
#include "lineal/sparse_matrix.hpp"
#include "runtime/buffer.hpp"

namespace lineal {

/// A copy of a sparse Design with scaled columns, laid out so that one pass multiplies by it and by
/// its transpose.
///
/// The rows of its matrix B are the design's rows or its columns, here called lines. They are
/// sorted by length and cut into slices of `lanes` lines, whose entries are interleaved. So a slice
/// is multiplied as a vector, and its length is easy to predict. Lines that count for nothing are
/// left out. Centring is a correction of rank one.
class SlicedDesign {
 public:
  SlicedDesign(const Design& design, const SparseMatrix& x, const VectorXd& scales, bool by_row);

  [[nodiscard]] bool by_row() const { return by_row_; }
  [[nodiscard]] Index lines() const { return line_shifts_.size(); }
  [[nodiscard]] Index width() const { return place_shifts_.size(); }
  [[nodiscard]] const Execution& execution() const { return execution_; }

  /// Between one number for each of the design's rows or columns, and one for each line of B.
  [[nodiscard]] VectorXd to_lines(const VectorView& values) const;
  [[nodiscard]] VectorXd from_lines(const VectorXd& values) const;

  /// Runs body(part, its lines) over the parts that sweep() shares out, which finds them in the
  /// same caches.
  void for_parts(const std::function<void(Index, Range)>& body) const;

  /// Sets along = B across - carry along, and the first column of `sums` to B' along. Its others
  /// are working space. Returns the squared norm of `along`.
  double sweep(const VectorXd& across, double carry, VectorXd& along, MatrixXd& sums) const;

 private:
  void arrange(const Compressed& entries, const VectorXd& line_scales);
  void divide();
  [[nodiscard]] double cost() const;

  const Execution& execution_;
  bool by_row_;
  Index design_lines_;
  std::vector<std::int32_t> kept_;       // The design's lines that count,
  std::vector<std::int32_t> positions_;  // and where each is in B.
  std::vector<Index> starts_;            // Where each slice's entries start, and then the end.
  std::vector<Index> parts_;             // The first slice of each task, and then the end.
  Buffer indices_;
  Buffer values_;
  VectorXd line_shifts_;  // B is the entries less line_shifts_ place_shifts_'.
  VectorXd place_shifts_;
};

}  // namespace lineal
