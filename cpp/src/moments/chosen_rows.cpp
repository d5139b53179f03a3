#include "moments/chosen_rows.hpp"

#include "lineal/dense_matrix.hpp"
#include "lineal/sparse_matrix.hpp"

namespace lineal {

bool ChosenRows::is_run(Range rows) const {
  for (Index i = rows.first + 1; i < rows.end(); ++i) {
    if (rows_[i] != rows_[i - 1] + 1) return false;
  }
  return rows.count > 0;
}

void ChosenRows::pack(Range rows, Range cols, Panel& panel, Index panel_column) const {
  if (is_run(rows)) {
    source_->pack({rows_[rows.first], rows.count}, cols, panel, panel_column);
  } else {
    source_->gather(rows_.subspan(rows.first, rows.count), cols, panel, panel_column);
  }
}

void ChosenRows::list_cache_lines(Range rows, Range cols, std::vector<CacheLines>& lines) const {
  if (is_run(rows)) source_->list_cache_lines({rows_[rows.first], rows.count}, cols, lines);
}

Moments moments_of(const Matrix& x, const Matrix& y, const Weights& all_weights,
                   std::span<const Index> rows, const Execution& execution) {
  const Index count = std::ssize(rows);
  std::vector<double> values;
  for (Index i = 0; all_weights.values() != nullptr && i < count; ++i) {
    values.push_back(all_weights[rows[i]]);
  }
  const Weights weights(count, values.empty() ? nullptr : values.data(), execution);
  const auto* sparse = dynamic_cast<const SparseMatrix*>(&x);
  if (sparse == nullptr) {
    return Moments::from_rows(ChosenRows(x, rows), ChosenRows(y, rows), weights, execution);
  }
  // The sparse kernel takes matrices of its own kind, so these rows are copied.
  std::vector<std::int64_t> starts{0};
  std::vector<std::int32_t> indices;
  std::vector<double> entries;
  MatrixXd targets(count, y.cols());
  for (Index i = 0; i < count; ++i) {
    const Entries row = sparse->by_row().line(rows[i]);
    indices.insert(indices.end(), row.indices, row.indices + row.size);
    entries.insert(entries.end(), row.values, row.values + row.size);
    starts.push_back(std::ssize(entries));
    y.read(rows[i], 0, targets.middleRows(i, 1));
  }
  const SparseMatrix chosen(Compressed{starts, indices, entries}.as_arrays(count, x.cols(), true),
                            x.precision(0));
  return Moments::from_rows(chosen, DenseMatrix(targets), weights, execution);
}

}  // namespace lineal
