#pragma once

#include <limits>
#include <memory>
#include <optional>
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
  enum class Kind : std::uint8_t {
    gram,  ///< A state holds the pulls themselves, so screening would save nothing.
    dense,
    sparse
  };

  /// Roughly what work on some features takes for one target, in the time to read one number from
  /// the cache.
  struct Costs {
    double pass;   ///< subtract() or correlate().
    double sweep;  ///< Both, for one feature at a time.
    double gram;   ///< The products of all pairs.
  };

  /// The origin is each target's state at zero, in its own units. `rows` are those that count.
  Columns(Kind kind, double rows, MatrixXd origin, const Execution& execution)
      : kind_(kind),
        rows_(rows),
        origin_(std::make_shared<MatrixXd>(std::move(origin))),
        execution_(&execution) {}
  Columns(const Columns&) = default;
  Columns& operator=(const Columns&) = delete;
  virtual ~Columns() = default;

  /// The same columns for another solver. Only what hold() keeps is not shared.
  [[nodiscard]] virtual std::unique_ptr<Columns> share() const = 0;

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] double rows() const { return rows_; }
  [[nodiscard]] const MatrixXd& origin() const { return *origin_; }
  [[nodiscard]] const Execution& execution() const { return *execution_; }

  /// Readies these features, and no others, for the four operations below.
  virtual void hold(Features /*features*/) {}
  virtual void subtract(Features features, const double* values, MatrixXd& states) const = 0;
  virtual void correlate(Features features, const MatrixXd& states, double* pulls) const = 0;

  /// One step of a sweep: subtract() for one feature, then correlate() for the next. `values` is
  /// overwritten with those pulls.
  virtual void step(Index feature, Index next, double* values, MatrixXd& states) const;

  /// The columns from `first` on of the features' Gram matrix, each at least down to its diagonal.
  [[nodiscard]] virtual MatrixXd gram(Features features, Index first) const;

  /// The pulls of every feature (rows) for each state (columns), from one pass over the data.
  [[nodiscard]] virtual MatrixXd correlate_all(const MatrixXd& states) const = 0;

  /// The most features that hold() should be given if there is a choice. More are slow to work on.
  [[nodiscard]] virtual Index capacity() const { return std::numeric_limits<Index>::max(); }

  [[nodiscard]] virtual Costs costs(Index features) const = 0;

 protected:
  /// The targets with zeros below them, up to this many rows.
  [[nodiscard]] static MatrixXd padded(const MatrixXd& targets, Index rows);

 private:
  Kind kind_;
  double rows_;
  std::shared_ptr<const MatrixXd> origin_;
  const Execution* execution_;
};

/// `lengths` are those of the centred columns, with 1 for a constant one. All borrow everything.
[[nodiscard]] std::unique_ptr<Columns> gram_columns(const Problem& problem, const VectorXd& lengths,
                                                    const Execution& execution);
[[nodiscard]] std::unique_ptr<Columns> dense_columns(const Design& design, const VectorXd& lengths,
                                                     std::optional<Index> most_copies);
[[nodiscard]] std::unique_ptr<Columns> sparse_columns(const Design& design,
                                                      const VectorXd& lengths);

/// Runs body(range) over [0, size), in pieces if the reads are worth a thread.
template <class Body>
void split(const Execution& execution, Index size, Index piece, double reads, Body body) {
  constexpr double flops_per_read = 16;
  if (reads < 0x1p16) {
    body(Range{0, size});
  } else {
    execution.for_ranges(size, piece, flops_per_read * reads, body);
  }
}

/// Takes out what centring once leaves: the rounding of the mean, which matters beside an offset.
void recentre(const Design& design, VectorSlice values);

/// Writes out column j of the design, divided by its length.
void standardise(const Design& design, Index j, double length, VectorSlice column);

}  // namespace lineal
