#pragma once

#include <vector>

#include "penalized/columns.hpp"

namespace lineal {

/// The operations of Columns, vectorised, on borrowed arrays that are as long as a state. All but
/// subtract() take the columns' products with the states, and need a whole number of vectors.
class PlainColumns {
 public:
  PlainColumns(Index features, Index length, const Execution& execution)
      : columns_(features), length_(length), execution_(&execution) {}

  /// Where a feature's column is; null until it is set.
  [[nodiscard]] const double*& operator[](Index feature) { return columns_[feature]; }

  void subtract(Features features, const double* values, MatrixXd& states) const;
  void correlate(Features features, const MatrixXd& states, double* pulls) const;
  void step(Index feature, Index next, double* values, MatrixXd& states) const;
  [[nodiscard]] MatrixXd gram(Features features, Index first) const;

 private:
  std::vector<const double*> columns_;
  Index length_;
  const Execution* execution_;
};

}  // namespace lineal
