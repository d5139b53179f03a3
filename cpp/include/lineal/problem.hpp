#pragma once

#include "lineal/moments.hpp"

namespace lineal {

/// The square root of the relative error in a compensated sum of products, with a safety margin.
inline constexpr double column_resolution = 0x1p-44;

/// An inverse in float64 loses three digits if each column's variance is inflated this much.
inline constexpr double largest_mean_inflation = 1024;

/// A vector in double-double.
struct PairVector {
  PairVector() = default;
  explicit PairVector(Index size) : words(Eigen::MatrixX2d::Zero(size, 2)) {}
  PairVector(PairView values, Index size);

  [[nodiscard]] Index size() const { return words.rows(); }
  [[nodiscard]] auto hi() const { return words.col(0); }
  [[nodiscard]] PairView view() const { return {words.data(), words.data() + size()}; }
  [[nodiscard]] PairSlice slice() { return {words.data(), words.data() + size()}; }
  [[nodiscard]] DoubleDouble operator[](Index i) const { return view()[i]; }
  void set(Index i, DoubleDouble value) { slice().set(i, value); }

  Eigen::MatrixX2d words;
};

/// A borrowed symmetric matrix in double-double, as the rows of its lower triangle, end to end.
struct PackedSymmetric {
  PairView entries;
  Index size;

  [[nodiscard]] PairView row(Index i) const { return entries + i * (i + 1) / 2; }
  [[nodiscard]] DoubleDouble operator()(Index i, Index j) const {
    return row(std::max(i, j))[std::min(i, j)];
  }

  /// The product with `v`, in double-double.
  [[nodiscard]] PairVector times(PairView v) const;
};

/// The mean squared error of some Moments as a quadratic, with the intercept eliminated:
/// square(k) - 2 b' cross(k) + b' gram() b for target k.
///
/// All three are in the Moments' units, and so is b, the "scaled" coefficients.
class Problem {
 public:
  /// Throws std::invalid_argument if the moments have no rows.
  Problem(Moments moments, bool fit_intercept);

  [[nodiscard]] const Moments& moments() const { return moments_; }
  [[nodiscard]] bool fit_intercept() const { return fit_intercept_; }
  [[nodiscard]] Index features() const { return moments_.features(); }
  [[nodiscard]] Index targets() const { return moments_.targets(); }
  [[nodiscard]] Eigen::Map<const VectorXd> units() const {
    return {moments_.get(Moments::Field::unit), features()};
  }
  [[nodiscard]] ColumnSummary summary() const { return moments_.summary({0, features()}); }

  [[nodiscard]] PackedSymmetric gram() const { return {row(0), features()}; }
  [[nodiscard]] PairView cross(Index target) const { return row(features() + target); }
  [[nodiscard]] DoubleDouble square(Index target) const { return cross(target)[features()]; }

  /// For each feature, in its unit, the size of a change that cannot be told from rounding.
  [[nodiscard]] VectorXd noise() const;

  /// A lower bound on the eigenvalues of the gram, once its empty columns are left out and its
  /// diagonal is scaled to ones. It is 0 unless the moments passed the gate.
  [[nodiscard]] double least_eigenvalue() const;

  /// gram() and cross() in float64, for the features divided by `scales` (in the input's units)
  /// and the targets in the input's units.
  [[nodiscard]] MatrixXd dense_gram(const VectorView& scales) const;
  [[nodiscard]] MatrixXd dense_cross(const VectorView& scales) const;

  /// Conversions between coefficients in the input's units and scaled ones.
  [[nodiscard]] PairVector to_scaled(const VectorView& coef, Index target) const;
  [[nodiscard]] VectorXd from_scaled(PairView scaled, Index target) const;

  /// The best intercept for these coefficients, in the input's units; 0 without fit_intercept.
  [[nodiscard]] double intercept(PairView scaled, Index target) const;

  /// The quadratic itself, in the target's unit squared. It is 0 below the moments' resolution.
  [[nodiscard]] DoubleDouble scaled_error(PairView scaled, Index target) const;

  /// The same in O(p), for the b that minimises the quadratic plus b' diag(penalty) b over the
  /// features where it is not zero. `penalty` may be empty.
  [[nodiscard]] DoubleDouble scaled_error_at_minimum(PairView scaled, const VectorXd& penalty,
                                                     Index target) const;

  /// One of those as a weighted sum of squared residuals, in the input's units.
  [[nodiscard]] double residual_sum_of_squares(DoubleDouble scaled_error, Index target) const;

 private:
  void uncentre();
  [[nodiscard]] PairView row(Index column) const;
  [[nodiscard]] DoubleDouble above_resolution(DoubleDouble error, PairView scaled,
                                              Index target) const;

  Moments moments_;
  bool fit_intercept_;
  PairVector uncentred_;   // Stands in for the covariance rows when there is no intercept.
  VectorXd summed_sizes_;  // Each column's root mean square as it was summed.
};

}  // namespace lineal
