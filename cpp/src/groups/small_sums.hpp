#pragma once

#include <vector>

#include "groups/rows.hpp"
#include "lineal/problem.hpp"

namespace lineal {

/// Does for a few rows what Moments does for many, with no set-up and no allocation.
///
/// A "record" is size() doubles, aligned for Vec. It holds the weighted sums of 1, of d and of d d'
/// in double-double, where d = (row - shift) * scale exactly. The shift is one of the rows, and
/// zero without an intercept. Each scale is a power of two that falls when a value outgrows it.
/// Records add but never subtract. This class knows their layout, and serves one thread.
class SmallSums {
 public:
  SmallSums(Index features, Index targets, bool weighted, const SmallFitOptions& options);

  [[nodiscard]] Index features() const { return features_; }
  [[nodiscard]] Index columns() const { return columns_; }
  [[nodiscard]] Index size() const { return sums_ + 2 * words_; }

  // Places in a record. The low word of a sum is low_words() further on.
  static constexpr Index count = 0;
  static constexpr Index weight_scale = 1;
  [[nodiscard]] static Index scale(Index j) { return lanes + j; }
  [[nodiscard]] Index shift(Index j) const { return lanes + width_ + j; }
  [[nodiscard]] Index weight() const { return sums_; }
  [[nodiscard]] Index sum(Index j) const { return sums_ + lanes + j; }
  [[nodiscard]] Index square(Index j) const { return sum(width_ + j); }
  /// Of column i with a feature j before it.
  [[nodiscard]] Index product(Index i, Index j) const { return products_[i] + j; }
  [[nodiscard]] Index low_words() const { return words_; }

  /// No rows. Nothing can be added to it.
  void clear(double* record) const { std::fill_n(record, size(), 0.0); }

  /// No rows yet, but `anchor` must be among them before the record is solved.
  void start(double* record, const Row& anchor) const;

  /// record = earlier + row. The two may be the same.
  void add(const double* earlier, const Row& row, double* record);

  /// record = a + b, for two that have the same start.
  void merge(const double* a, const double* b, double* record);

  void assign(double* record, const Problem& problem) const;

 private:
  template <bool Weighted>
  void add_products(const double* earlier, double weight, double* record);
  void copy(const double* source, double* record, Index end) const;
  [[nodiscard]] bool find_deviations(const double* record, const Row& row);
  [[nodiscard]] double scale_for(double value, Index place) const;
  void rescale(double* record, const double* header);
  [[nodiscard]] double* spare_record() const { return scratch_.get() + 2 * width_; }

  Index features_;
  Index columns_;
  Index width_;  // The columns, rounded up to whole vectors.
  Index sums_;
  Index words_;
  std::vector<Index> products_;
  bool weighted_;
  bool centred_;
  bool penalised_;
  Buffer scratch_;  // The two words of one row's d, then a record.
};

}  // namespace lineal
