#include "lineal/dense_matrix.hpp"
#include "lineal/sparse_matrix.hpp"
#include "lineal/validation.hpp"
#include "runtime/message.hpp"

namespace lineal {
namespace {

/// Some rows of a dense matrix, in rising order.
class ChosenRows final : public RowSource {
 public:
  ChosenRows(const Matrix& source, std::span<const Index> rows)
      : source_(&dynamic_cast<const DenseMatrix&>(source)), rows_(rows) {}

  [[nodiscard]] Index rows() const override { return std::ssize(rows_); }
  [[nodiscard]] Index cols() const override { return source_->cols(); }
  [[nodiscard]] double precision(Index col) const override { return source_->precision(col); }

  void pack(Range rows, Range cols, Panel& panel, Index panel_column) const override {
    if (is_run(rows)) {
      source_->pack({rows_[rows.first], rows.count}, cols, panel, panel_column);
    } else {
      source_->gather(rows_.subspan(rows.first, rows.count), cols, panel, panel_column);
    }
  }

  void list_cache_lines(Range rows, std::vector<const std::byte*>& lines) const override {
    if (is_run(rows)) source_->list_cache_lines({rows_[rows.first], rows.count}, lines);
  }

 private:
  [[nodiscard]] bool is_run(Range rows) const {
    return rows.count > 0 && rows_[rows.end() - 1] - rows_[rows.first] == rows.count - 1;
  }

  const DenseMatrix* source_;
  std::span<const Index> rows_;
};

Moments moments_of(const Matrix& x, const Matrix& y, const Weights& all_weights,
                   std::span<const Index> rows, const Execution& execution) {
  const Index count = std::ssize(rows);
  std::vector<double> values;
  for (Index i = 0; all_weights.values() != nullptr && i < count; ++i) {
    values.push_back(all_weights[rows[i]]);
  }
  const Weights weights(count, values.empty() ? nullptr : values.data(), execution);
  if (!x.is_sparse()) {
    return Moments::from_rows(ChosenRows(x, rows), ChosenRows(y, rows), weights, execution);
  }
  // The sparse kernel takes matrices of its own kind, so these rows are copied.
  std::vector<std::int64_t> starts{0};
  std::vector<std::int32_t> indices;
  std::vector<double> entries;
  MatrixXd targets(count, y.cols());
  for (Index i = 0; i < count; ++i) {
    const Entries row = x.row(rows[i], nullptr);
    indices.insert(indices.end(), row.indices, row.indices + row.size);
    entries.insert(entries.end(), row.values, row.values + row.size);
    starts.push_back(std::ssize(entries));
    y.read(rows[i], 0, targets.middleRows(i, 1));
  }
  const SparseMatrix chosen(count, x.cols(), Orientation::by_row, {starts, indices, entries},
                            x.precision(0));
  return Moments::from_rows(chosen, DenseMatrix(targets), weights, execution);
}

}  // namespace

std::vector<Moments> moments_by_label(const Matrix& x, const Matrix& y, const Weights& weights,
                                      std::span<const Index> labels, Index count,
                                      const Execution& execution) {
  require(std::ssize(labels) == x.rows() && y.rows() == x.rows() && weights.rows() == x.rows(),
          "there must be one label, target and weight per row");
  require_memory(8 * size_product(count, x.cols(), x.cols() + 2 * y.cols()),
                 "the moments of the folds");
  std::vector<std::vector<Index>> rows(count);
  for (Index i = 0; i < x.rows(); ++i) {
    if (labels[i] < 0 || labels[i] >= count) throw std::invalid_argument("a label is out of range");
    rows[labels[i]].push_back(i);
  }
  // With few parts for each thread, the threads share every part instead.
  const int threads = execution.workers(x.rows(), x.stored() * size_product(32 + x.cols()));
  std::vector<Moments> parts(count, Moments(0, 0));
  try {
    execution.for_each(count, count >= Index{4} * threads ? threads : 1, [&](Index k, int) {
      parts[k] = moments_of(x, y, weights, rows[k], execution);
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
