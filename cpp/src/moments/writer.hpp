#pragma once

#include "lineal/moments.hpp"

namespace lineal {

/// Builds a Moments, which nothing can change afterwards. The covariance rows start uninitialised.
class MomentsWriter {
 public:
  MomentsWriter(Index features, Index targets);

  [[nodiscard]] const Moments& moments() const { return moments_; }
  [[nodiscard]] double& operator[](Moments::Header field) {
    return moments_.data_[static_cast<Index>(field)];
  }
  [[nodiscard]] double* operator[](Moments::Field field) { return moments_.locate(field); }
  [[nodiscard]] PairSlice means() {
    return {moments_.locate(Moments::Field::mean_hi), moments_.locate(Moments::Field::mean_lo)};
  }
  [[nodiscard]] PairSlice covariances(Index column) { return moments_.locate_row(column); }

  void set_counts(double rows, DoubleDouble weight, double log_weight_sum);

  /// Sets a column's range and the unit that follows from it, which it returns.
  double set_range(Index column, double min, double max, double precision);

 private:
  Moments moments_;
};

}  // namespace lineal
