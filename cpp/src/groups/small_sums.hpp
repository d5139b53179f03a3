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

  /// The same for the rows at some positions.
  void add(const double* earlier, RowReader& read, Range positions, double* record) {
    if (positions.count == 1) return add(earlier, read(positions.first), record);
    add_many(earlier, read, positions, record);
  }

  /// record = a + b, for two that have the same start.
  void merge(const double* a, const double* b, double* record);

  void assign(double* record, const Problem& problem) const;

 private:
  struct Adding;
  static constexpr Index batch_rows = 32;

  void add_many(const double* earlier, RowReader& read, Range positions, double* record);
  [[nodiscard]] bool add_batch(const double* earlier, RowReader& read, Range positions,
                               double* record);
  template <class Cross>
  void add_deviations(const double* earlier, PairView d, double weight, double* record,
                      Cross cross) const;
  template <Index Height>
  void add_batch_products(const double* earlier, Index rows, Index i, Index j,
                          double* record) const;
  void count_rows(const double* earlier, Index added, double* record) const;
  void copy(const double* source, double* record, Index end) const;
  [[nodiscard]] bool find_deviations(const double* record, const Row& row, PairSlice d) const;
  [[nodiscard]] double scale_for(double value, Index place) const;
  void rescale(double* record, const double* header);
  [[nodiscard]] double* spare_record() const { return scratch_.get() + 2 * width_; }

  /// Row k of a batch, as d or as its weight times d.
  [[nodiscard]] PairSlice batch_row(Index k, bool weighted) const {
    double* high = batch_.get() + (1 + 4 * k + (weighted ? 2 : 0)) * width_;
    return {high, high + width_};
  }
  [[nodiscard]] double* batch_norms() const { return batch_.get(); }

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
  Buffer batch_;
};

}  // namespace lineal
