// From rows to Moments: choose a kernel, make the pass, and check that the choice was right.

#include "kernels/pair_ops.hpp"
#include "linalg/cholesky.hpp"
#include "lineal/problem.hpp"
#include "moments/banded.hpp"
#include "moments/plan.hpp"
#include "moments/sparse_sums.hpp"
#include "moments/writer.hpp"
#include "runtime/message.hpp"

namespace lineal {
namespace {

using Field = Moments::Field;

// Below this many rows, and this many products, the compensated kernel costs less than choosing.
constexpr Index small_batch = 1024;
constexpr double few_products = 0x1p19;

/// Centres the sums and converts them to each column's unit.
MomentsWriter centre(const Table& table, const Plan& plan, const Sums& sums,
                     const Execution& execution) {
  const Index features = table.ones;
  const Index columns = table.cols - 1;
  const PairView total = sums.pairs();
  const DoubleDouble inverse_weight = DoubleDouble{1} / total[table.offset(features, features)];
  const Weights& weights = *table.weights;
  MomentsWriter writer(features, columns - features);
  writer.set_counts(static_cast<double>(weights.positive()), weights.sum(), weights.log_sum());

  PairVector mean(columns);
  VectorXd to_unit(columns);  // Zero for a constant column, which makes its covariances exact.
  for (Index j = 0; j < columns; ++j) {
    const Index place = table.place_of(j);
    const double min = sums.extent.min[place];
    const double max = sums.extent.max[place];
    const double stored = j < features ? table.x->precision(j) : table.y->precision(j - features);
    const double unit = writer.set_range(
        j, min, max, sums.extent.inexactness[place] > 0 ? stored : float64_precision);
    mean.set(j, total[table.offset(std::max(place, features), std::min(place, features))] *
                    inverse_weight);
    to_unit[j] = min == max ? 0 : 1 / (plan.scale[place] * unit);
    writer.means().set(j, min == max ? DoubleDouble{min / unit}
                                     : rescaled(mean[j] + plan.shift[place], to_unit[j]));
    writer[Field::shifted_square][j] =
        total[table.offset(place, place)].hi * inverse_weight.hi * to_unit[j] * to_unit[j];
  }
  execution.for_ranges(columns, 64, 64 * size_product(table.sum_count()), [&](Range range) {
    for (Index i = range.first; i < range.end(); ++i) {
      const Index place = table.place_of(i);
      const PairSlice out = writer.covariances(i);
      const Index last = std::min(i, features);
      for_vectors(last, [&](Index j, Index count) {
        const Pair<Vec> centred =
            load_first(total + table.offset(place, j), count) * broadcast(inverse_weight) -
            load_first(mean.view() + j, count) * broadcast(mean[i]);
        store_first(out + j, rescaled(centred, load_first(&to_unit[j], count) * to_unit[i]), count);
      });
      out.set(last, rescaled(total[table.offset(place, place)] * inverse_weight - mean[i] * mean[i],
                             to_unit[i] * to_unit[i]));
    }
  });
  return writer;
}

/// Whether C - share diag(S) is positive definite, with each target in turn as its last column.
bool passes_gate(const Moments& moments, double share, const Execution& execution) {
  const Index features = moments.features();
  const auto reduced_variance = [&](Index j) {
    const bool constant = moments.get(Field::min)[j] == moments.get(Field::max)[j];
    return constant ? 1 : moments.variance(j).hi - share * moments.get(Field::shifted_square)[j];
  };
  const auto factor = Cholesky::factor(
      features,
      [&](Index j, double* out) {
        std::copy_n(moments.covariances(j).hi, j, out);
        out[j] = reduced_variance(j);
      },
      execution);
  if (!factor) return false;
  MatrixXd explained(features, moments.targets());
  for (Index k = 0; k < moments.targets(); ++k) {
    std::copy_n(moments.covariances(features + k).hi, features, explained.col(k).data());
  }
  factor->solve_lower(explained, execution);
  for (Index k = 0; k < moments.targets(); ++k) {
    if (!(explained.col(k).squaredNorm() < reduced_variance(features + k))) return false;
  }
  return true;
}

/// Tries the gate on runs spread through the rows, so that hard data is not read twice.
bool sample_fails_gate(const Table& table, const Plan& plan, const Execution& execution) {
  constexpr Index run_length = 32;
  const Index rows = table.weights->rows();
  const Index count = ceil_divide(2 * table.ones + 128, run_length);
  if (count * run_length * 64 > rows) return false;
  std::vector<Range> runs;
  Index counted = 0;
  for (Index k = 0; k < count; ++k) {
    runs.push_back({rows / count * k, run_length});
    for (Index i = runs.back().first; i < runs.back().end(); ++i) {
      counted += static_cast<Index>((*table.weights)[i] > 0);
    }
  }
  if (4 * counted < 3 * count * run_length) return false;
  const Sums sums = sum_products(table, plan, runs, execution);
  // A sample is worse conditioned than the whole, so it gets some slack.
  return !passes_gate(centre(table, plan, sums, execution).moments(), gate_share / 2, execution);
}

/// Makes the pass, and once more if it shows that the plan's sample was misleading.
Sums sum_checked(const Table& table, Plan& plan, const Execution& execution) {
  Sums sums = sum_products(table, plan, execution);
  bool finite = true;
  for (Index j = 0; j < table.cols; ++j)
    finite &= std::isfinite(sums.pairs()[table.offset(j, j)].hi);
  if (!finite) {
    table.x->require_finite({0, table.x->rows()});
    table.y->require_finite({0, table.y->rows()});
  }
  if (finite && plan_held(table, plan, sums.extent)) return sums;
  plan = make_plan(table, plan.compensated, plan.typical, sums.extent);
  return sum_products(table, plan, execution);
}

}  // namespace

Moments Moments::from_rows(const RowSource& x, const RowSource& y, const Weights& weights,
                           const Execution& execution) {
  require(y.rows() == x.rows() && weights.rows() == x.rows(), x.label, ", ", y.label,
          " and the weights must have the same number of rows");
  if (weights.positive() == 0) {
    x.require_finite({0, x.rows()});
    y.require_finite({0, y.rows()});
    return {x.cols(), y.cols()};
  }
  const Table table(x, y, weights);
  if (x.cols() > 1000) {
    require_memory(40 * size_product(table.sum_count()),
                   message("the moments of ", x.cols(), " features"));
  }
  if (const auto banded = banded_moments(x, y, weights, execution)) return *banded;
  if (const auto sparse = sum_sparse_products(table, execution)) {
    return centre(table, sparse->first, sparse->second, execution).moments();
  }

  const Index rows = weights.positive();
  const bool small = rows < small_batch && size_product(rows, table.sum_count()) < few_products;
  Plan plan = plan_from_sample(table, small || rows < x.cols() + 2);
  if (!plan.compensated) {
    if (!sample_fails_gate(table, plan, execution)) {
      const Sums sums = sum_checked(table, plan, execution);
      MomentsWriter writer = centre(table, plan, sums, execution);
      if (passes_gate(writer.moments(), gate_share, execution)) {
        writer[Header::passed_gate] = 1;
        return writer.moments();
      }
      plan.extent = sums.extent;
    }
    plan = make_plan(table, true, plan.typical, plan.extent);
  }
  const Sums sums = sum_checked(table, plan, execution);
  return centre(table, plan, sums, execution).moments();
}

}  // namespace lineal
