#include "moments/banded.hpp"

#include <numeric>

#include "lineal/dense_matrix.hpp"
#include "lineal/expansion.hpp"
#include "moments/writer.hpp"

namespace lineal {
namespace {

// With fewer rows in an interval, starting its sums costs more than the zeros would.
constexpr Index least_rows_per_band = 256;

// A task deals out about this many numbers.
constexpr Index task_values = Index{1} << 18;

/// The last of the rising `starts` that is not above x. Branches would be mispredicted.
Index band_of(const std::vector<double>& starts, double x) {
  const double* first = starts.data();
  for (Index size = std::ssize(starts); size > 1; size -= size / 2) {
    first += static_cast<Index>(first[size / 2] <= x) * (size / 2);
  }
  return first - starts.data();
}

/// The moments of some rows for each band, which cover only that band's functions.
std::vector<Moments> sum_bands(const Expansion& x, const Bands& bands, const Matrix& y,
                               const Weights& weights, Range rows, const Execution& execution) {
  // The columns are the input, the targets and any weights.
  const bool weighted = weights.values() != nullptr;
  MatrixXd values(rows.count, 1 + y.cols() + static_cast<Index>(weighted));
  x.inputs().read(rows.first, 0, values.leftCols(1));
  y.read(rows.first, 0, values.middleCols(1, y.cols()));
  if (weighted) std::copy_n(weights.values() + rows.first, rows.count, &values(0, 1 + y.cols()));
  if (!std::isfinite(values.sum())) {
    x.inputs().require_finite(rows);
    y.require_finite(rows);
  }

  std::vector<std::int32_t> places(rows.count);
  std::vector<std::int32_t> ends(bands.starts.size());
  for (Index i = 0; i < rows.count; ++i) {
    places[i] = static_cast<std::int32_t>(band_of(bands.starts, values(i, 0)));
  }
  for (const std::int32_t band : places) ++ends[band];
  std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), 0);
  for (std::int32_t& place : places) place = ends[place]++;
  VectorXd dealt(rows.count);
  for (Index j = 0; j < values.cols(); ++j) {
    for (Index i = 0; i < rows.count; ++i) dealt[places[i]] = values(i, j);
    values.col(j) = dealt;
  }

  std::vector<Moments> parts;
  Index first = 0;
  for (const Index end : ends) {
    const auto own = values.middleRows(first, end - first);
    const Expansion functions =
        x.select(bands.functions[parts.size()], std::make_unique<DenseMatrix>(own.leftCols(1)));
    const Weights shares(own.rows(), weighted ? own.rightCols(1).data() : nullptr, execution);
    parts.push_back(
        Moments::from_rows(functions, DenseMatrix(own.middleCols(1, y.cols())), shares, execution));
    first = end;
  }
  return parts;
}

/// The same moments among columns of zeros: `features` in all, of which `first` come before.
Moments widen(const Moments& part, Index first, Index features) {
  using Field = Moments::Field;
  MomentsWriter writer(features, part.targets());
  const Moments& wide = writer.moments();
  writer.set_counts(part.rows(), part.weight(), part.get(Moments::Header::log_weight_sum));
  for (Index j = 0; j < wide.columns(); ++j) {
    writer.set_range(j, 0, 0, float64_precision);
    std::fill_n(writer.covariances(j).hi, wide.row_size(j), 0.0);
    std::fill_n(writer.covariances(j).lo, wide.row_size(j), 0.0);
  }
  for (Index j = 0; j < part.columns(); ++j) {
    const Index place = j < part.features() ? first + j : features + j - part.features();
    for (int field = 0; field < static_cast<int>(Field::count); ++field) {
      writer[static_cast<Field>(field)][place] = part.get(static_cast<Field>(field))[j];
    }
    for (Index k = 0; k + 1 < part.row_size(j); ++k) {
      writer.covariances(place).set(first + k, part.covariances(j)[k]);
    }
    writer.covariances(place).set(wide.row_size(place) - 1, part.variance(j));
  }
  return wide;
}

}  // namespace

std::optional<Moments> banded_moments(const RowSource& x, const RowSource& y,
                                      const Weights& weights, const Execution& execution) {
  const auto* expansion = dynamic_cast<const Expansion*>(&x);
  const auto* targets = dynamic_cast<const Matrix*>(&y);
  if (expansion == nullptr || targets == nullptr) return std::nullopt;
  const Bands bands = expansion->bands();
  const Index count = std::ssize(bands.starts);
  const Index height = std::min(x.rows(), task_values / (1 + y.cols()));
  if (count == 0 || height < least_rows_per_band * std::min<Index>(count, 128) ||
      x.rows() < least_rows_per_band * count ||
      std::ranges::any_of(bands.functions, [&](Range own) { return 4 * own.count > x.cols(); })) {
    return std::nullopt;
  }

  const Index tasks = ceil_divide(x.rows(), height);
  const int workers = execution.workers(tasks, size_product(x.rows(), 1000));
  std::vector<std::vector<Moments>> parts(Execution::reduction_slots(workers));
  std::vector<Moments> totals;
  execution.reduce(
      tasks, workers,
      [&](Index task, int, int slot) {
        const Range rows{task * height, std::min(height, x.rows() - task * height)};
        parts[slot] = sum_bands(*expansion, bands, *targets, weights, rows, execution);
      },
      [&](int slot) {
        if (totals.empty()) {
          totals = parts[slot];
        } else {
          std::ranges::transform(totals, parts[slot], totals.begin(), std::plus{});
        }
      });

  Moments total(x.cols(), y.cols());
  for (Index band = 0; band < count; ++band) {
    execution.checkpoint();
    total = total + widen(totals[band], bands.functions[band].first, x.cols());
  }
  return total;
}

}  // namespace lineal
