#include "lineal/labels.hpp"
#include "lineal/validation.hpp"
#include "moments/chosen_rows.hpp"
#include "runtime/message.hpp"

namespace lineal {

std::vector<Moments> moments_by_label(const Matrix& x, const Matrix& y, const Weights& weights,
                                      std::span<const Index> labels, Index count,
                                      const Execution& execution) {
  require(std::ssize(labels) == x.rows() && y.rows() == x.rows() && weights.rows() == x.rows(),
          "there must be one label, target and weight per row");
  require_memory(8 * size_product(count, x.cols(), x.cols() + 2 * y.cols()),
                 "the moments of the folds");
  std::vector<Index> order(labels.size());
  const std::vector<Index> starts = sort_by_code(labels, count, order);
  // With few parts for each thread, the threads share every part instead.
  const int threads = execution.workers(x.rows(), x.stored() * size_product(32 + x.cols()));
  std::vector<Moments> parts(count, Moments(0, 0));
  try {
    execution.for_each(count, count >= Index{4} * threads ? threads : 1, [&](Index k, int) {
      parts[k] = moments_of(
          x, y, weights, std::span(order).subspan(starts[k], starts[k + 1] - starts[k]), execution);
    });
  } catch (const std::invalid_argument&) {
    // These name the row by its place in the whole.
    x.require_finite({0, x.rows()});
    y.require_finite({0, y.rows()});
    throw;
  }
  return parts;
}

VectorXd held_out_errors(const Moments& moments, const MatrixView& coef,
                         const VectorView& intercept, const Execution& execution) {
  require(intercept.size() == coef.cols() && moments.targets() > 0,
          "there must be one intercept per column of coefficients");
  const Problem problem(moments, true);
  VectorXd errors(coef.cols());
  const double flops = 16 * size_product(coef.size(), coef.rows());
  execution.for_ranges(coef.cols(), 8, flops, [&](Range range) {
    for (Index i = range.first; i < range.end(); ++i) {
      const Index target = i % moments.targets();
      const PairVector scaled = problem.to_scaled(coef.col(i), target);
      errors[i] = std::hypot(std::sqrt(problem.scaled_error(scaled.view(), target).hi) *
                                 moments.unit(moments.features() + target),
                             problem.intercept(scaled.view(), target) - intercept[i]);
    }
  });
  return errors;
}

}  // namespace lineal
