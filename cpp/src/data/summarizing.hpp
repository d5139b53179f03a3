#pragma once

// What the summaries of dense and sparse columns share. Each finds a column's range and a centre
// near its mean, and sums its deviations from that centre.

#include "lineal/column_summary.hpp"
#include "lineal/sparse_matrix.hpp"

namespace lineal {

/// Each row's part of the total weight.
class Shares {
 public:
  explicit Shares(const Weights& weights)
      : values_(weights.values()),
        scale_(weights.scale()),
        inverse_(1 / (weights.sum().hi * scale_)) {}

  double operator[](Index row) const {
    return (values_ != nullptr ? values_[row] * scale_ : scale_) * inverse_;
  }

 private:
  const double* values_;
  double scale_;
  double inverse_;
};

/// Given the range and the centre in `summary`, adds the mean and the mean square of the
/// deviations times `inverse_unit`.
inline void finish_column(Index col, double drift, double squares, double inverse_unit,
                          ColumnSummary& summary) {
  const bool constant = summary.min[col] == summary.max[col];
  const double variance = std::max(0.0, squares - drift * drift);
  summary.mean[col] = constant ? summary.min[col] : summary.mean[col] + drift / inverse_unit;
  summary.deviation[col] = constant ? 0 : std::sqrt(variance) / inverse_unit;
}

/// Fills in a summary of the right size, reading the entries in the order that they are stored in.
void summarize_sparse(const SparseMatrix& x, const Weights& weights, const Execution& execution,
                      ColumnSummary& summary);

}  // namespace lineal
