#include "penalized/columns.hpp"

namespace lineal {

void Columns::step(Index feature, Index next, double* values, MatrixXd& states) const {
  subtract({&feature, 1}, values, states);
  correlate({&next, 1}, states, values);
}

MatrixXd Columns::gram(Features features, Index first) const {
  MatrixXd result(features.size(), std::ssize(features) - first);
  MatrixXd state(origin().rows(), 1);
  const double minus_one = -1;
  for (Index j = first; j < result.rows(); ++j) {
    execution().checkpoint();
    state.setZero();
    subtract(features.subspan(j, 1), &minus_one, state);
    correlate(features.first(j + 1), state, &result(0, j - first));
  }
  return result;
}

MatrixXd Columns::padded(const MatrixXd& targets, Index rows) {
  MatrixXd states = MatrixXd::Zero(rows, targets.cols());
  states.topRows(targets.rows()) = targets;
  return states;
}

void recentre(const Design& design, VectorSlice values) {
  if (design.fit_intercept()) values -= design.root_weights() * design.root_weights().dot(values);
}

void standardise(const Design& design, Index j, double length, VectorSlice column) {
  design.read(0, j, column);
  column /= length;
  recentre(design, column);
}

}  // namespace lineal
