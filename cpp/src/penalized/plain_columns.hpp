#pragma once

#include <vector>

#include "penalized/columns.hpp"

namespace lineal {

/// Columns that are plain arrays, as long as a state, and the vectorised loops over them.
class PlainColumns : public Columns {
 public:
  using Columns::Columns;

  void subtract(Features features, const double* values, MatrixXd& states) const override;
  void correlate(Features features, const MatrixXd& states, double* pulls) const override;
  [[nodiscard]] MatrixXd gram(Features features, Index first) const override;

 protected:
  std::vector<const double*> columns_;  ///< By feature.
};

}  // namespace lineal
