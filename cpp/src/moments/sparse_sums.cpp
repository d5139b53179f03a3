#include "moments/sparse_sums.hpp"

#include "lineal/column_summary.hpp"
#include "lineal/sparse_matrix.hpp"
#include "moments/plan.hpp"

namespace lineal {
namespace {

// A scattered double-double product costs about as much as this many dense ones.
constexpr double scatter_cost = 100;

// Fetching a row costs about as much as this many scattered products.
constexpr double row_cost = 12;

double count_products(const SparseMatrix& x, Index dense_columns) {
  const Compressed& rows = x.by_row();
  double products = 0;
  for (Index i = 0; i < x.rows(); ++i) {
    const Index size = rows.line(i).size + dense_columns;
    products += row_cost + size_product(size, size + 1) / 2;
  }
  return products;
}

void note(const ColumnSummary& summary, Index first, Extent& extent) {
  const Index count = summary.min.size();
  extent.min.segment(first, count) = summary.min;
  extent.max.segment(first, count) = summary.max;
  extent.inexactness.segment(first, count) = summary.precision.array() - float64_precision;
}

}  // namespace

std::optional<std::pair<Plan, Sums>> sum_sparse_products(const Table& table,
                                                         const Execution& execution) {
  const auto* x = dynamic_cast<const SparseMatrix*>(table.x);
  const auto* y = dynamic_cast<const Matrix*>(table.y);
  if (x == nullptr || y == nullptr) return std::nullopt;
  const Index targets = y->cols();
  const double products = count_products(*x, targets + 1);
  if (products * scatter_cost > size_product(x->rows(), table.sum_count())) return std::nullopt;

  const Weights& weights = *table.weights;
  Extent extent(table.strips);
  note(summarize(*x, weights, execution), 0, extent);
  note(summarize(*y, weights, execution), table.ones + 1, extent);
  Plan plan = make_plan(table, true, extent.max, extent);
  if ((plan.shift.head(table.ones) != 0).any()) return std::nullopt;

  require_memory(32 * size_product(table.sum_count()),
                 "summing the products of all pairs of features");
  Sums sums(table, true);
  sums.reset();
  sums.extent = std::move(extent);
  const Compressed& rows = x->by_row();
  // Each worker owns the sums of every workers-th strip, and adds to them in row order.
  const int workers = execution.workers(table.strips, products * scatter_cost);
  execution.for_each(workers, workers, [&](Index owner, int /*worker*/) {
    std::vector<std::pair<Index, double>> row;
    VectorXd buffer(targets);
    for (Index i = 0; i < x->rows(); ++i) {
      if (i % 1024 == 0) execution.checkpoint();
      const double weight = weights[i] * weights.scale();
      if (weight == 0) continue;
      row.clear();
      const auto push = [&](Index j, double value) {
        row.emplace_back(j, value * plan.scale[j] - plan.shift[j]);
      };
      const Entries stored = rows.line(i);
      for (Index k = 0; k < stored.size; ++k) push(stored.indices[k], stored.values[k]);
      push(table.ones, 0);
      const double* responses = y->row(i, buffer.data()).values;
      for (Index k = 0; k < targets; ++k) push(table.ones + 1 + k, responses[k]);

      for (const auto& [a, value] : row) {
        if (a / lanes % workers != owner) continue;
        const DoubleDouble weighted = exact_product(value, weight);
        const auto add = [&](Index b, double other) {
          const Index place = table.offset(a, b);
          sums.pairs().set(place, sums.pairs()[place] + weighted * other);
        };
        for (const auto& [b, other] : row) {
          if (b >= a || b > table.ones) break;
          add(b, other);
        }
        add(a, value);
      }
    }
  });
  return std::pair{std::move(plan), std::move(sums)};
}

}  // namespace lineal
