#pragma once

#include "lineal/double_double.hpp"
#include "lineal/execution.hpp"
#include "lineal/types.hpp"

namespace lineal {

/// Borrowed row weights, checked and summed once.
class Weights {
 public:
  /// `values` has one weight per row, or is null for weights of one.
  /// Throws std::invalid_argument, naming the row, for a negative or non-finite weight.
  Weights(Index rows, const double* values, const Execution& execution);

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] const double* values() const { return values_; }
  [[nodiscard]] double operator[](Index row) const {
    return values_ != nullptr ? values_[row] : 1.0;
  }

  /// How many weights are positive. The other rows do not count.
  [[nodiscard]] Index positive() const { return positive_; }
  [[nodiscard]] DoubleDouble sum() const { return sum_; }

  /// The sum of the logarithms of the positive weights.
  [[nodiscard]] double log_sum() const { return log_sum_; }

  /// A power of two that brings the largest weight to at most one.
  [[nodiscard]] double scale() const { return scale_; }

  /// Throws std::invalid_argument unless some row counts.
  void require_positive() const;

 private:
  Index rows_;
  const double* values_;
  Index positive_;
  DoubleDouble sum_;
  double log_sum_ = 0;
  double scale_ = 1;
};

}  // namespace lineal
