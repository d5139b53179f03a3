#pragma once

// The least-mean-squares rule, for each way of holding the rows.

#include <memory>
#include <span>

#include "solvers/quadratic.hpp"

namespace lineal {

struct Example {
  Index row;
  double target;
  double weight;  ///< Relative to the mean weight.
};

struct Pace {
  double rate;  ///< For one row.
  bool capped;  ///< Whether to keep each row from overshooting its own target.
  Index batch_size;
};

struct Epoch {
  double error = 0;  ///< The weighted sum of squares, each taken before its batch was learnt.
  double largest_square = 0;  ///< Of weight x |z|^2, where z is a row in the DescentSpace.
};

class RowLearner {
 public:
  RowLearner() = default;
  RowLearner(const RowLearner&) = delete;
  RowLearner& operator=(const RowLearner&) = delete;
  virtual ~RowLearner() = default;

  virtual Epoch learn(std::span<const Example> examples, Pace pace) = 0;
  [[nodiscard]] virtual VectorXd parameters() const = 0;
};

/// The quickest for this design, over at most this many epochs. It borrows `design` and `space`.
[[nodiscard]] std::unique_ptr<RowLearner> make_learner(const Design& design,
                                                       const DescentSpace& space,
                                                       const VectorXd& parameters, Index epochs);

}  // namespace lineal
