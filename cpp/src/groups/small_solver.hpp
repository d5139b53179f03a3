#pragma once

#include <limits>

#include "groups/lane_cholesky.hpp"
#include "groups/small_sums.hpp"
#include "kernels/pair_ops.hpp"

namespace lineal {

/// Solves records of SmallSums, one in each SIMD lane, in double-double and by GramFactor's rank
/// rule. Like it, it factors larger ones in float64 if they are well conditioned, and refines.
/// No result depends on what the other lanes hold. It borrows its arguments.
class SmallSolver {
 public:
  SmallSolver(const SmallSums& layout, const GroupedData& data, const SmallFitOptions& options,
              const SmallFits& out, const Execution& execution, bool keeps_inverse = false);

  /// The record to fill before the next submit().
  [[nodiscard]] double* record() { return records_.get() + held_ * layout_.size(); }

  /// Queues the record as this fit. If it is not `wanted`, only its count of rows is used.
  void submit(Index fit, bool wanted = true);

  /// Solves what is queued, and writes the results.
  void flush();

 protected:
  static constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

  [[nodiscard]] Vec field(Index place) const { return load(fields_.get() + place * lanes); }
  [[nodiscard]] Pair<Vec> pair(Index place) const {
    return exact_sum(field(place), field(place + layout_.low_words()));
  }
  [[nodiscard]] Pair<Vec>* lower_row(Index j) { return lower_.data() + j * (j + 1) / 2; }
  [[nodiscard]] Vec* inverse_row(Index j) { return inverse_.data() + j * (j + 1) / 2; }

  [[nodiscard]] Vec penalty(Index j) const {
    const Vec scale = field(SmallSums::scale(j));
    return options_.alpha * field(SmallSums::weight_scale) * scale * scale;
  }

  /// The sum at `place`, which is of columns i and j, about their means. Its low word may be large.
  [[nodiscard]] Pair<Vec> centred(Index place, Index i, Index j) const {
    Pair<Vec> value{field(place), field(place + layout_.low_words())};
    subtract_product(value, offsets_[i], sums_[j]);
    return value;
  }

  [[nodiscard]] Vec total_squares(Index column) const {
    return carried(centred(layout_.square(column), column, column)).hi;
  }

  void transpose_records();
  void find_means();
  [[nodiscard]] Pair<Vec> eliminate(Index column, Vec* total);
  void factor();
  [[nodiscard]] Bits factor_rounded(double growth = 1);

  struct Squares {
    Vec total;
    Vec unexplained;  // With the penalty.
  };
  /// These two put the slopes in lower_row(p_).
  [[nodiscard]] Squares substitute(Index column);
  [[nodiscard]] Squares refine(Index column);

  void centre_target(Index column);
  [[nodiscard]] Pair<Vec> find_residuals(Index column);
  void report(Bits chosen, Squares (SmallSolver::*solve)(Index));
  void choose(Bits chosen);
  void write_status();
  [[nodiscard]] Pair<Vec> find_intercept(Index column);
  void report_target(Index column, Vec intercept, Squares squares, Vec rows);
  void write(double* array, Index size, Index place, Vec values);

  const SmallSums& layout_;
  const GroupedData& data_;
  const SmallFitOptions& options_;
  const SmallFits& out_;
  const Execution& execution_;
  Index p_;
  Index least_rows_;
  Index held_ = 0;
  std::array<Index, lanes> fits_{};
  Buffer records_;
  Buffer fields_;  // The records side by side: a Vec for each place.

  // The centred matrix is L D L'. A dependent column has zero for its entry of 1 / D.
  std::vector<Pair<Vec>> offsets_;  // The means, less the shifts.
  std::vector<Pair<Vec>> sums_;
  std::vector<Pair<Vec>> means_;
  std::vector<Pair<Vec>> lower_;  // Packed rows of L, with 1 / D on the diagonal; then a target's.
  std::vector<Pair<Vec>> partial_;
  std::vector<Vec> inverse_;  // Packed rows of the inverse of L.
  std::vector<Vec> noise_;
  std::vector<Vec> variances_;  // Of the slopes and then the intercept, for noise of variance one.

  LaneCholesky rounded_;
  std::vector<Vec> estimate_;  // These three have room for an intercept.
  std::vector<Vec> correction_;
  std::vector<Pair<Vec>> residuals_;
  std::vector<BiasedSum> products_;

  std::array<Index, lanes> reported_{};  // The lanes whose results are being written.
  Index reporting_ = 0;
  Vec inverse_weight_{};
  Vec rank_{};
  Vec blank_{};  // NaN for a lane that gets no fit, and else zero.
};

}  // namespace lineal
