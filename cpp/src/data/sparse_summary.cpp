#include <limits>

#include "data/entry_reader.hpp"
#include "data/summarizing.hpp"
#include "kernels/whole_numbers.hpp"

namespace lineal {
namespace {

/// What the first pass finds of a column's stored entries. A share is a part of the total weight.
struct Location {
  void add(double value, double share) {
    mean += value * share;  // Even a zero share lets a NaN through.
    if (share == 0) return;
    min = std::min(min, value);
    max = std::max(max, value);
    ++count;
  }

  void include(const Location& other) {
    min = std::min(min, other.min);
    max = std::max(max, other.max);
    mean += other.mean;
    count += other.count;
    inexact |= other.inexact;
  }

  double min = std::numeric_limits<double>::infinity();
  double max = -std::numeric_limits<double>::infinity();
  double mean = 0;
  std::int32_t count = 0;
  bool inexact = false;
};

/// What the second finds of their deviations from the mean, in a unit that cannot overflow.
struct Deviations {
  void add(double deviation, double share) {
    drift += deviation * share;
    squares += deviation * share * deviation;
  }

  void include(const Deviations& other) {
    drift += other.drift;
    squares += other.squares;
    weight = weight + other.weight;
  }

  double drift = 0;
  double squares = 0;
  DoubleDouble weight;  // Only with weights. What the zeros weigh is a difference from it.
};

/// Calls add(the column's tally, row, col, value) for each entry.
template <class Tally, class Add>
std::vector<Tally> tally_columns(const SparseArrays& x, const Execution& execution, Add add) {
  const Index size = x.values.size();
  const double cost = 2 * sparse_entry_cost * size_product(size);
  const auto tally = [&](Range entries, Tally* own) {
    for_entries(x, entries, false,
                [add, own](Index i, Index j, double value) { add(own[j], i, j, value); });
  };
  if (!x.by_row()) {
    std::vector<Tally> tallies(x.cols);
    execution.for_ranges(x.cols, x.cols / 32 + 1, cost, [&](Range cols) {
      tally({x.outer[cols.first], x.outer[cols.end()] - x.outer[cols.first]}, tallies.data());
    });
    return tallies;
  }
  const Index parts = scatter_parts(size, 2 * x.cols);
  std::vector<std::vector<Tally>> tallies(parts);
  execution.for_each(parts, execution.workers(parts, cost), [&](Index part, int /*worker*/) {
    tallies[part].resize(x.cols);
    tally(part_of(size, parts, part), tallies[part].data());
  });
  for (Index part = 1; part < parts; ++part) {
    for (Index j = 0; j < x.cols; ++j) tallies[0][j].include(tallies[part][j]);
  }
  return std::move(tallies[0]);
}

}  // namespace

void summarize_sparse(const SparseMatrix& x, const Weights& weights, const Execution& execution,
                      ColumnSummary& summary) {
  require_memory(128 * size_product(x.cols()), "the statistics of the columns");
  const bool by_row = x.is_stored_by_row() && x.is_best_by_row();
  const SparseArrays arrays = x.unsorted(by_row).as_arrays(x.rows(), x.cols(), by_row);
  const Shares shares(weights);
  const bool rounded = x.precision(0) > float64_precision;
  const auto locations = tally_columns<Location>(
      arrays, execution, [=](Location& column, Index i, Index /*j*/, double value) {
        column.add(value, shares[i]);
        if (rounded && !column.inexact && shares[i] > 0) {
          column.inexact = float32_inexactness(broadcast(value))[0] > 0;
        }
      });

  VectorXd& inverse_units = summary.deviation;
  const auto for_columns = [&](auto visit) {
    execution.for_ranges(x.cols(), 4096, 200 * size_product(x.cols()), [&](Range cols) {
      for (Index j = cols.first; j < cols.end(); ++j) visit(j);
    });
  };
  for_columns([&](Index j) {
    Location column = locations[j];
    if (column.count < weights.positive()) column.add(0, 1);
    summary.min[j] = column.min;
    summary.max[j] = column.max;
    summary.mean[j] = column.mean;
    summary.precision[j] = column.inexact ? x.precision(0) : float64_precision;
    inverse_units[j] = 1 / unit_above(std::max(-column.min, column.max));
  });
  if (!summary.mean.allFinite()) x.require_finite({0, x.rows()});

  const double* row_weights = weights.values();
  const auto deviations = tally_columns<Deviations>(
      arrays, execution,
      [=, means = summary.mean.data(), scales = inverse_units.data()](Deviations& column, Index i,
                                                                      Index j, double value) {
        if (shares[i] == 0) return;
        column.add(value * scales[j] - means[j] * scales[j], shares[i]);
        if (row_weights == nullptr) return;
        const DoubleDouble sum = exact_sum(column.weight.hi, row_weights[i]);
        column.weight = {sum.hi, column.weight.lo + sum.lo};
      });

  for_columns([&](Index j) {
    Deviations column = deviations[j];
    if (const Index zeros = weights.positive() - locations[j].count; zeros > 0) {
      const double weight =
          row_weights != nullptr ? (weights.sum() - column.weight).hi : size_product(zeros);
      column.add(-summary.mean[j] * inverse_units[j], std::max(0.0, weight / weights.sum().hi));
    }
    finish_column(j, column.drift, column.squares, inverse_units[j], summary);
  });
}

}  // namespace lineal
