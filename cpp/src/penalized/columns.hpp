#pragma once

#include <memory>
#include <span>

#include "lineal/design.hpp"
#include "lineal/problem.hpp"

namespace lineal {

using Features = std::span<const Index>;

/// The squared loss on centred columns of unit length, which is all that the solver sees of data.
///
/// The solver keeps a *state* for each target, linear in the coefficients: the residual, or for
/// moments its correlation with every column. That correlation is the column's *pull*. `states` has
/// a column per target; `values` and `pulls` have a row per target and a column per listed feature.
class Columns {
 public:
  /// Roughly what work takes, in the time to read one number from the cache.
  struct Costs {
    double pass;     ///< subtract() or correlate().
    double gram;     ///< The products of all pairs.
    bool scattered;  ///< Whether the columns are sparse, so that a pass costs far less than a
                     ///< factor.
  };

  /// The origin: each target's state at zero, in its own units.
  Columns(MatrixXd origin, const Execution& execution)
      : origin_(std::make_shared<MatrixXd>(std::move(origin))), execution_(&execution) {}
  Columns(const Columns&) = default;
  Columns& operator=(const Columns&) = delete;
  virtual ~Columns() = default;

  /// The same columns for another solver. Only what hold() keeps is not shared.
  [[nodiscard]] virtual std::unique_ptr<Columns> share() const = 0;

  [[nodiscard]] const MatrixXd& origin() const { return *origin_; }
  [[nodiscard]] const Execution& execution() const { return *execution_; }

  /// Whether a state holds the pulls themselves, so that screening would save nothing.
  [[nodiscard]] virtual bool tracks_pulls() const { return false; }

  /// Readies these features, and no others, for the three operations below.
  virtual void hold(Features /*features*/) {}
  virtual void subtract(Features features, const double* values, MatrixXd& states) const = 0;
  virtual void correlate(Features features, const MatrixXd& states, double* pulls) const = 0;
  [[nodiscard]] virtual MatrixXd gram(Features rows, Features cols) const;

  /// The pulls of every feature (rows) for each state (columns), from one pass over the data.
  [[nodiscard]] virtual MatrixXd correlate_all(const MatrixXd& states) const = 0;

  [[nodiscard]] virtual Costs costs(Features features) const = 0;

 private:
  std::shared_ptr<const MatrixXd> origin_;
  const Execution* execution_;
};

/// `lengths` are those of the centred columns, with 1 for a constant one. Both borrow everything.
[[nodiscard]] std::unique_ptr<Columns> columns_of(const Problem& problem, const VectorXd& lengths,
                                                  const Execution& execution);
[[nodiscard]] std::unique_ptr<Columns> columns_of(const Design& design, const VectorXd& lengths);

}  // namespace lineal
