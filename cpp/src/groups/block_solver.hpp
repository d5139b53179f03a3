#pragma once

#include "groups/small_solver.hpp"

namespace lineal {

/// Windows that end at neighbouring positions. The rows that all of them hold are their core.
struct WindowBlock {
  Range ends;
  Index length;
  Index series_start;

  [[nodiscard]] Index start_of(Index end) const { return std::max(series_start, end + 1 - length); }
  [[nodiscard]] Index core_start() const { return start_of(ends.end() - 1); }
};

/// Fits a block of windows in each SIMD lane, from one factor: that of its core. Each window then
/// adds its few other rows by Woodbury's identity, which costs far less than a factor. No row is
/// ever taken away, and each fit is refined as SmallSolver's are. It borrows its arguments.
class BlockSolver : SmallSolver {
 public:
  /// How many windows a block should have. One means that blocks do not pay.
  [[nodiscard]] static Index block_size(Index features, Index window);

  /// `single` gets the windows whose core is ill-conditioned, or whose other rows lie far from it.
  BlockSolver(SmallSums& sums, const GroupedData& data, const SmallFitOptions& options,
              const SmallFits& out, const Execution& execution, RowReader& read,
              SmallSolver& single, Index size);

  /// For the sums of the next block's core.
  using SmallSolver::record;

  /// Queues a block. Of the windows that end before `first_wanted`, only the rows are counted.
  void submit(const WindowBlock& block, Index first_wanted);
  void flush();

 private:
  /// A block's rows outside its core fill 2 * extra_ slots in order, so that window t holds the
  /// extra_ slots from t on. A slot with no row has no weight.
  void gather_slots();
  [[nodiscard]] Bits centre_slots();
  [[nodiscard]] Bits relate_slots();
  void prepare_windows();
  void fit_target(Index column, Bits easy);
  void estimate(Index t, Index column);
  void find_window_residuals(Index t, Index column);
  void correct(Index t, Index column);
  void add_pulls(Index t, Vec* unknowns);
  void submit_singly(const WindowBlock& block, double* core, Index first_wanted);

  [[nodiscard]] Vec mean_variance() const {
    return options_.fit_intercept ? inverse_weight_ : Vec{};
  }
  [[nodiscard]] Pair<Vec>* slot(Index s) { return slots_.data() + s * layout_.columns(); }

  SmallSums& adder_;
  RowReader& read_;
  SmallSolver& single_;
  Index extra_;
  std::array<WindowBlock, lanes> blocks_{};

  std::vector<Pair<Vec>> slots_;  // Each slot's features and targets, less the core's means.
  std::vector<Vec> weights_;      // On the core's scale.
  std::vector<Vec> roots_;        // Of the weights.

  // The unknowns are the slopes, and then the fit's height at the core's means. With A the core's
  // matrix for them, and U the slots' rows times the roots of their weights:
  LaneRows whitened_;  // U's features, through the inverse of the core's factor.
  LaneRows leverage_;  // U inverse(A) U'.
  LaneRows pulls_;     // inverse(A) U', and a last row for the intercept.

  struct Window {
    LaneCholesky capacitance;  // The identity plus its part of leverage_.
    std::vector<Vec> variances;
    Vec rows;

    // For the present target:
    std::vector<Vec> estimate;
    std::vector<Vec> residuals;
    Pair<Vec> objective;
    Vec total_squares;
  };
  std::vector<Window> windows_;

  std::vector<Vec> core_slopes_;
  std::vector<Vec> core_errors_;  // Of each slot, times the root of its weight.
  std::vector<Vec> amounts_;      // Of one window's pulls.
  LaneRows window_pulls_;
  LaneRows residual_rows_;  // One for each window.
  LaneRows core_steps_;     // A column for each: inverse(A) times its residuals.
};

}  // namespace lineal
