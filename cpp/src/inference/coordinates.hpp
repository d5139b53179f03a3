#pragma once

#include "kernels/panel.hpp"
#include "kernels/prefetcher.hpp"
#include "lineal/inference.hpp"

namespace lineal {

/// One thread's space for finding the coordinates and residuals of a few rows at a time.
class Coordinates {
 public:
  static constexpr Index height = 128;

  /// The linear map from centred features to coordinates, then products with the null vectors.
  [[nodiscard]] static Panel pack_map(const Estimate& estimate);

  /// Borrows its arguments. `y` may be null. Throws if the shapes do not match the estimate.
  Coordinates(const Estimate& estimate, const Matrix& x, const Matrix* y);

  /// Takes up to `height` rows, and finds their residuals. Throws for a NaN or an infinity.
  void read(Range rows);

  /// Finds z and |z|^2 for the rows that were read.
  void transform(const Panel& map);

  [[nodiscard]] Panel& z() { return z_; }
  [[nodiscard]] double squared_distance(Index row) const { return distances_[row]; }
  [[nodiscard]] double residual(Index row, Index target) const { return residuals_(row, target); }
  [[nodiscard]] bool is_estimable(Index row);

 private:
  /// Centres the packed rows and turns them on their side, into `centred_`.
  void centre(Index columns);

  /// Column j of the rows from `row` on, which is a multiple of `lanes`.
  [[nodiscard]] double* centred(Index row, Index j) {
    return centred_.strip(row / lanes) + j * lanes;
  }

  const Estimate* estimate_;
  const Matrix* x_;
  const Matrix* y_;
  Index rows_ = 0;
  Index null_column_;
  Panel packed_;
  Panel centred_;
  Panel z_;
  VectorXd distances_;
  MatrixXd residuals_;
  Prefetcher upcoming_;
};

}  // namespace lineal
