#pragma once

#include <memory>
#include <span>

#include "lineal/column_summary.hpp"
#include "lineal/double_double.hpp"
#include "lineal/matrix.hpp"
#include "lineal/weights.hpp"

namespace lineal {

/// The gate passes moments in which no direction has lost all but this share to cancellation.
inline constexpr double gate_share = 1.0 / 1024;

/// The count, means and covariances of some weighted rows: all that a squared loss needs.
///
/// Columns are numbered features first, then targets. Each is measured in its own unit, a power of
/// two, so nothing overflows or underflows. Covariances divide by the sum of the weights. Moments
/// add but never subtract, since one outlier would spoil all that follows.
///
/// The whole state is one flat array of doubles: the Header fields, then one value per column for
/// each Field in turn, then the high words of all covariance rows, then their low words. The row of
/// a column holds its covariance with each earlier feature, then its own variance.
class Moments {
 public:
  enum class Header : std::uint8_t {
    features,
    targets,
    rows,  ///< Those of positive weight.
    weight_hi,
    weight_lo,
    log_weight_sum,
    passed_gate,  ///< 1 if the features are known to be well conditioned.
    count
  };
  enum class Field : std::uint8_t {
    unit,
    mean_hi,  ///< In units, like the next two.
    mean_lo,
    shifted_square,  ///< The mean square that was summed, which sets the covariances' resolution.
    min,             ///< In the input's own units, like max.
    max,
    precision,
    count
  };

  /// The moments of no rows.
  Moments(Index features, Index targets);

  /// Reads each row once (twice if a sample of them misleads). `y` may have no columns.
  /// Throws std::invalid_argument, naming the place, for a NaN or an infinity.
  [[nodiscard]] static Moments from_rows(const RowSource& x, const RowSource& y,
                                         const Weights& weights, const Execution& execution);

  /// Views a state() that outlives the result. Throws std::invalid_argument if its size is wrong.
  [[nodiscard]] static Moments borrow(std::span<const double> state);

  [[nodiscard]] std::span<const double> state() const {
    return {data_.get(), static_cast<std::size_t>(state_size(features_, targets_))};
  }

  [[nodiscard]] Index features() const { return features_; }
  [[nodiscard]] Index targets() const { return targets_; }
  [[nodiscard]] Index columns() const { return features_ + targets_; }
  [[nodiscard]] double rows() const { return get(Header::rows); }
  [[nodiscard]] DoubleDouble weight() const {
    return {get(Header::weight_hi), get(Header::weight_lo)};
  }
  [[nodiscard]] double get(Header field) const { return data_[static_cast<Index>(field)]; }
  [[nodiscard]] const double* get(Field field) const { return locate(field); }
  [[nodiscard]] double unit(Index column) const { return get(Field::unit)[column]; }
  [[nodiscard]] PairView means() const { return {get(Field::mean_hi), get(Field::mean_lo)}; }

  /// The length of a column's covariance row. The rows of the features form a packed triangle.
  [[nodiscard]] Index row_size(Index column) const { return std::min(column, features_) + 1; }
  [[nodiscard]] PairView covariances(Index column) const { return locate_row(column); }
  [[nodiscard]] DoubleDouble variance(Index column) const {
    return covariances(column)[row_size(column) - 1];
  }

  /// The statistics of a range of columns, in the input's units.
  [[nodiscard]] ColumnSummary summary(Range range) const;

  /// The moments of the rows of both. Throws std::invalid_argument if their shapes differ.
  friend Moments operator+(const Moments& a, const Moments& b);

 private:
  friend class MomentsWriter;

  Moments(Index features, Index targets, std::shared_ptr<double[]> data)
      : features_(features), targets_(targets), data_(std::move(data)) {}

  [[nodiscard]] static Index row_offset(Index features, Index column) {
    const Index triangle = std::min(column, features);
    return triangle * (triangle + 1) / 2 + (column - triangle) * (features + 1);
  }
  [[nodiscard]] static Index state_size(Index features, Index targets);
  [[nodiscard]] double* locate(Field field) const {
    return data_.get() + static_cast<Index>(Header::count) + static_cast<Index>(field) * columns();
  }
  [[nodiscard]] PairSlice locate_row(Index column) const {
    double* hi = locate(Field::count) + row_offset(features_, column);
    return {hi, hi + row_offset(features_, columns())};
  }

  Index features_;
  Index targets_;
  std::shared_ptr<double[]> data_;  // Shared by copies; never written once built.
};

}  // namespace lineal
