#pragma once

// Many small least-squares or ridge fits at once: one for each group, or for each rolling window.

#include <cstdint>
#include <span>

#include "lineal/matrix.hpp"
#include "lineal/weights.hpp"

namespace lineal {

/// Rows arranged by group. A "position" counts rows in this arrangement.
struct Grouping {
  std::span<const Index> order;   ///< The row at each position.
  std::span<const Index> starts;  ///< The first position of each group, and then the end.

  [[nodiscard]] Index groups() const { return std::ssize(starts) - 1; }
  [[nodiscard]] Range positions(Index group) const {
    return {starts[group], starts[group + 1] - starts[group]};
  }

  /// Throws std::invalid_argument unless it arranges this many rows.
  void validate(Index rows) const;
};

struct SmallFitOptions {
  bool fit_intercept = true;
  double alpha = 0;           ///< The ridge penalty.
  bool drop = false;          ///< Whether to fit without dependent columns, rather than not at all.
  Index min_rows = 1;         ///< Of positive weight. Least squares also needs one per parameter.
  bool skip_missing = false;  ///< Whether a row with a NaN is left out. Only windows allow it.
};

enum class FitStatus : std::uint8_t { ok, too_few_rows, collinear, dropped_columns, failed };

/// Where results go: arrays with an entry for each fit, then each target, then each feature.
/// What a fit does not have is NaN, such as the standard errors of ridge.
struct SmallFits {
  double* coef;
  double* stderrs;
  double* intercept;
  double* intercept_stderr;
  double* r2;
  Index* rows;
  FitStatus* status;
};

/// One fit for each group. Throws std::invalid_argument, naming the place, for a value not finite.
void fit_groups(const Matrix& x, const Matrix& y, const Weights& weights, const Grouping& grouping,
                const SmallFitOptions& options, const SmallFits& out, const Execution& execution);

/// One fit for each row, to the `window` rows of its group that end with it. The first `warm_up`
/// rows of each group get none. The cost of a fit does not depend on the window's length.
void fit_windows(const Matrix& x, const Matrix& y, const Weights& weights, const Grouping& grouping,
                 Index window, Index warm_up, const SmallFitOptions& options, const SmallFits& out,
                 const Execution& execution);

/// Predicts each row from its own one of the fits, or gives NaN where that is -1.
/// `coef` has a column for each fit and target, and `out` one for each row.
void predict_each(const Matrix& x, std::span<const Index> fit_of_row, const MatrixView& coef,
                  const VectorView& intercept, MatrixSlice out, const Execution& execution);

}  // namespace lineal
