#pragma once

#include <span>

#include "lineal/moments.hpp"

namespace lineal {

/// Some rows of a matrix, in any order. It borrows both.
class ChosenRows final : public RowSource {
 public:
  ChosenRows(const Matrix& source, std::span<const Index> rows) : source_(&source), rows_(rows) {}

  [[nodiscard]] Index rows() const override { return std::ssize(rows_); }
  [[nodiscard]] Index cols() const override { return source_->cols(); }
  [[nodiscard]] double precision(Index col) const override { return source_->precision(col); }
  void pack(Range rows, Range cols, Panel& panel, Index panel_column) const override;
  void list_cache_lines(Range rows, Range cols, std::vector<CacheLines>& lines) const override;

 private:
  /// Whether these rows follow one another in the source too.
  [[nodiscard]] bool is_run(Range rows) const;

  const Matrix* source_;
  std::span<const Index> rows_;
};

/// The moments of these rows. An error counts rows from the first of them.
[[nodiscard]] Moments moments_of(const Matrix& x, const Matrix& y, const Weights& all_weights,
                                 std::span<const Index> rows, const Execution& execution);

}  // namespace lineal
