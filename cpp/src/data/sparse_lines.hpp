#pragma once

#include <vector>

#include "lineal/sparse_matrix.hpp"
#include "runtime/buffer.hpp"

namespace lineal {

/// Compressed lines, with whichever of their arrays could not be borrowed.
class SparseLines {
 public:
  /// The rows or columns of well-formed arrays, with entries at one place added up. Within a line
  /// they keep their order, so turning rows into columns, or columns into rows, sorts them.
  SparseLines(const SparseArrays& arrays, bool by_row);

  [[nodiscard]] const Compressed& entries() const { return entries_; }
  [[nodiscard]] bool is_sorted() const { return is_sorted_; }

 private:
  void convert(const SparseArrays& arrays);
  void regroup(const SparseArrays& arrays, bool by_row);
  void merge_repeats(Index width);

  [[nodiscard]] std::int32_t* own_indices(Index size);
  [[nodiscard]] double* own_values(Index size);

  Compressed entries_;
  bool is_sorted_;
  std::vector<std::int64_t> starts_;
  Buffer indices_;
  Buffer values_;
};

}  // namespace lineal
