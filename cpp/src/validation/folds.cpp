#include "data/plain_rows.hpp"
#include "lineal/labels.hpp"
#include "lineal/validation.hpp"
#include "moments/chosen_rows.hpp"
#include "runtime/message.hpp"

namespace lineal {
namespace {

constexpr Index cached_numbers = Index{1} << 21;

// Fewer rows than this take the slower kernel.
constexpr Index least_part_rows = 1200;

/// How many rows all labels go through together. Shuffled rows that are short or column-major
/// share their cache lines, which should then come from memory only once.
Index stretch_rows(const Matrix& x, std::span<const Index> labels, Index count) {
  const Index all = std::max<Index>(1, x.rows());
  if (x.is_sparse() || (is_row_major(x) && x.cols() > 16) || std::ranges::is_sorted(labels))
    return all;
  const Index cached = cached_numbers / (x.cols() + 1);
  return cached >= least_part_rows * count ? ceil_divide(all, ceil_divide(all, cached)) : all;
}

}  // namespace

std::vector<Moments> moments_by_label(const Matrix& x, const Matrix& y, const Weights& weights,
                                      std::span<const Index> labels, Index count,
                                      const Execution& execution) {
  require(std::ssize(labels) == x.rows() && y.rows() == x.rows() && weights.rows() == x.rows(),
          "there must be one label, target and weight per row");
  require_memory(8 * size_product(count, x.cols(), x.cols() + 2 * y.cols()),
                 "the moments of the folds");
  std::vector<Index> order(labels.size());
  const std::vector<Index> starts = sort_by_code(labels, count, order);
  const Index stretch = stretch_rows(x, labels, count);
  const Index stretches = ceil_divide(x.rows(), stretch);
  const Index tasks = std::max<Index>(1, stretches) * count;
  // With few tasks for each thread, the threads share every task instead.
  const int threads = execution.workers(x.rows(), x.stored() * size_product(32 + x.cols()));
  const int workers = tasks >= Index{4} * threads ? threads : 1;
  std::vector<Moments> parts(count, Moments(0, 0));
  std::vector<std::pair<Index, Moments>> found(Execution::reduction_slots(workers),
                                               {0, Moments(0, 0)});
  const auto read = [&](Index task, int /*worker*/, int slot) {
    const Index label = task % count;
    const auto rows = std::span(order).subspan(starts[label], starts[label + 1] - starts[label]);
    const auto from = [&](Index k) { return std::ranges::lower_bound(rows, k * stretch); };
    found[slot] = {
        task, moments_of(x, y, weights, {from(task / count), from(task / count + 1)}, execution)};
  };
  try {
    execution.reduce(tasks, workers, read, [&](int slot) {
      const auto& [task, moments] = found[slot];
      parts[task % count] = task < count ? moments : parts[task % count] + moments;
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
