#include "moments/sparse_sums.hpp"

#include "data/entry_reader.hpp"
#include "lineal/column_summary.hpp"
#include "lineal/sparse_matrix.hpp"
#include "moments/plan.hpp"

namespace lineal {
namespace {

// A scattered double-double product costs about as much as this many dense ones.
constexpr double scatter_cost = 100;

// Fetching a row costs about as much as this many scattered products.
constexpr double row_cost = 8;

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

/// Adds the products of these rows' stored entries, their ones and their targets.
void add_sparse_rows(const Table& table, const Plan& plan, const Compressed& x, const Matrix& y,
                     Range rows, PairSlice sums, const Execution& execution) {
  // The sum for columns a > b, where b is no target, is at as_first of a plus as_second of b.
  struct Factor {
    double value;
    Index as_first;
    Index as_second;
  };
  std::vector<Factor> columns(table.cols);
  for (Index j = 0; j < table.cols; ++j) {
    columns[j] = {plan.scale[j], table.offset(j, 0), table.offset(j, j) - table.offset(j, 0)};
  }
  std::vector<Factor> row(table.cols);
  constexpr Index height = 256;
  MatrixXd targets(height, y.cols());
  for (Index top = rows.first; top < rows.end(); top += height) {
    execution.checkpoint();
    const Index count = std::min(height, rows.end() - top);
    y.read(top, 0, targets.topRows(count));
    for (Index i = 0; i < count; ++i) {
      const double weight = (*table.weights)[top + i] * table.weights->scale();
      if (weight == 0) continue;
      Index size = 0;
      // A shifted column lies far from zero, so it has an entry in every row that counts.
      const auto push = [&](Index j, double value) {
        row[size++] = {value * columns[j].value - plan.shift[j], columns[j].as_first,
                       columns[j].as_second};
      };
      const Entries stored = x.line(top + i);
      for (Index k = 0; k < stored.size; ++k) push(stored.indices[k], stored.values[k]);
      for (Index j = table.ones; j < table.cols; ++j) {
        push(j, j > table.ones ? targets(i, j - table.ones - 1) : 0);
      }
      for (Index a = 0; a < size; ++a) {
        const DoubleDouble weighted = exact_product(row[a].value, weight);
        const PairSlice line = sums + row[a].as_first;
        const auto add = [&](Factor b) {
          const DoubleDouble product = exact_product(weighted.hi, b.value);
          const DoubleDouble sum = exact_sum(line.hi[b.as_second], product.hi);
          const double rest = line.lo[b.as_second] + multiply_add(weighted.lo, b.value, product.lo);
          line.set(b.as_second, exact_ordered_sum(sum.hi, sum.lo + rest));
        };
        for (Index b = 0; b < std::min(a, stored.size + 1); ++b) add(row[b]);
        add(row[a]);
      }
    }
  }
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

  const Index parts = scatter_parts(static_cast<Index>(products), table.sum_count());
  const int workers = execution.workers(parts, products * scatter_cost);
  const int slots = parts > 1 ? Execution::reduction_slots(workers) : 0;
  require_memory(16 * size_product(table.sum_count(), 2 + slots),
                 "summing the products of all pairs of features");
  Sums total(table, true);
  total.reset();
  const auto add_rows = [&](Range rows, Sums& sums) {
    add_sparse_rows(table, plan, x->by_row(), *y, rows, sums.pairs(), execution);
  };
  if (parts == 1) {
    add_rows({0, x->rows()}, total);
  } else {
    std::vector<Sums> partial;
    for (int slot = 0; slot < std::min<Index>(slots, parts); ++slot)
      partial.emplace_back(table, true);
    execution.reduce(
        parts, workers,
        [&](Index part, int /*worker*/, int slot) {
          partial[slot].reset();
          add_rows(part_of(x->rows(), parts, part), partial[slot]);
        },
        [&](int slot) { total.add(partial[slot]); });
  }
  total.extent = std::move(extent);
  return std::pair{std::move(plan), std::move(total)};
}

}  // namespace lineal
