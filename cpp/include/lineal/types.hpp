#pragma once

#include <Eigen/Core>

namespace lineal {

using Index = Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

using VectorView = Eigen::Ref<const VectorXd>;
using MatrixView = Eigen::Ref<const MatrixXd>;
using VectorSlice = Eigen::Ref<VectorXd>;
using MatrixSlice = Eigen::Ref<MatrixXd>;

/// The half-open range of indices [first, first + count).
struct Range {
  Index first;
  Index count;

  [[nodiscard]] constexpr Index end() const { return first + count; }
};

[[nodiscard]] constexpr Index ceil_divide(Index value, Index divisor) {
  return (value + divisor - 1) / divisor;
}

[[nodiscard]] constexpr Index round_up(Index value, Index multiple) {
  return ceil_divide(value, multiple) * multiple;
}

/// The product of some counts as a double, for estimates of work and memory that must not overflow.
template <class... Counts>
[[nodiscard]] constexpr double size_product(Counts... counts) {
  return (1.0 * ... * static_cast<double>(counts));
}

}  // namespace lineal
