#include "lineal/column_summary.hpp"

#include <bit>
#include <limits>

#include "data/summarizing.hpp"
#include "kernels/panel.hpp"
#include "kernels/whole_numbers.hpp"
#include "runtime/message.hpp"

namespace lineal {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// The range and mean of `lanes` columns, and their spread about a centre.
struct Accumulator {
  Vec min = broadcast(infinity);
  Vec max = broadcast(-infinity);
  Vec inexactness{};
  Vec mean{};
  Vec centre{};
  Vec inverse_unit{};
  Vec drift{};
  Vec squares{};

  /// `share` is the row's part of the total weight. Even a zero one lets a NaN through.
  void locate(Vec values, double share) {
    mean = multiply_add(values, broadcast(share), mean);
    if (share == 0) return;
    min = minimum(min, values);
    max = maximum(max, values);
    inexactness = maximum(inexactness, float32_inexactness(values));
  }

  /// Starts the spread afresh, about the mean of the rows so far, which have this share.
  void recentre(double share) {
    centre = mean / share;
    inverse_unit = 1 / floor_power_of_two(maximum(size(), broadcast(0x1p-1000)));
    drift = squares = Vec{};
  }

  void spread(Vec values, double share) {
    if (share == 0) return;
    const Vec deviation = values * inverse_unit - centre * inverse_unit;
    drift = multiply_add(deviation, broadcast(share), drift);
    squares = multiply_add(deviation * share, deviation, squares);
  }

  [[nodiscard]] Vec size() const { return maximum(magnitude(min), magnitude(max)); }

  /// Whether the centre and the unit were near enough to cost the spread no accuracy.
  [[nodiscard]] bool was_well_centred() const {
    return all_lanes(min == max ||
                     (2 * drift * drift < squares && size() * inverse_unit < 0x1p200));
  }

  void write(const Matrix& x, Index lane, Index col, ColumnSummary& summary) const {
    if (!std::isfinite(mean[lane])) x.require_finite({0, x.rows()});
    summary.min[col] = min[lane];
    summary.max[col] = max[lane];
    summary.mean[col] = centre[lane];
    finish_column(col, drift[lane], squares[lane], inverse_unit[lane], summary);
    summary.precision[col] = inexactness[lane] > 0 ? x.precision(col) : float64_precision;
  }
};

/// Takes the centre from the first rows, and reads the columns again only if those misled.
[[gnu::flatten]] void summarize_dense(const Matrix& x, Range cols, const Shares& shares,
                                      ColumnSummary& summary) {
  const Index height = std::min<Index>(64, x.rows());
  Panel panel(height, cols.count);
  std::vector<Accumulator> strips(panel.strips());
  const auto add_panel = [&](Index top, auto add) {
    const Index count = std::min(height, x.rows() - top);
    for (Index s = 0; s < panel.strips(); ++s) {
      Accumulator local = strips[s];
      for (Index i = 0; i < count; ++i)
        add(local, load(panel.strip(s) + i * lanes), shares[top + i]);
      strips[s] = local;
    }
  };
  const auto add_rows_from = [&](Index top, auto add) {
    for (; top < x.rows(); top += height) {
      x.pack({top, std::min(height, x.rows() - top)}, cols, panel, 0);
      add_panel(top, add);
    }
  };
  const auto spread = [](Accumulator& strip, Vec values, double share) {
    strip.spread(values, share);
  };

  x.pack({0, height}, cols, panel, 0);
  add_panel(0, [](Accumulator& strip, Vec values, double share) { strip.locate(values, share); });
  double first_share = 0;
  for (Index i = 0; i < height; ++i) first_share += shares[i];
  for (Accumulator& strip : strips) strip.recentre(first_share);
  add_panel(0, spread);
  add_rows_from(height, [](Accumulator& strip, Vec values, double share) {
    strip.locate(values, share);
    strip.spread(values, share);
  });
  if (!std::ranges::all_of(strips, &Accumulator::was_well_centred)) {
    for (Accumulator& strip : strips) strip.recentre(1);
    add_rows_from(0, spread);
  }
  for (Index j = 0; j < cols.count; ++j) {
    strips[j / lanes].write(x, j % lanes, cols.first + j, summary);
  }
}

}  // namespace

double unit_above(double magnitude) {
  if (magnitude == 0) return 1;
  const auto bits = std::bit_cast<std::uint64_t>(std::clamp(magnitude, 0x1p-1000, 0x1p1021));
  return 2 * std::bit_cast<double>(bits & 0x7ff0'0000'0000'0000U);
}

VectorXd ColumnSummary::norms(bool centred) const {
  if (centred) return deviation;
  // Unlike std::hypot, this vectorises.
  const Eigen::ArrayXd larger = deviation.cwiseMax(mean.cwiseAbs());
  const auto ratio = deviation.cwiseMin(mean.cwiseAbs()).array() / larger.max(0x1p-1074);
  return larger * (1 + ratio.square()).sqrt();
}

VectorXd ColumnSummary::scales(Scaling scaling, bool fit_intercept) const {
  if (scaling == Scaling::none) return VectorXd::Ones(mean.size());
  VectorXd sizes = norms(fit_intercept);
  if (scaling == Scaling::minmax && fit_intercept) sizes = max - min;
  if (scaling == Scaling::minmax && !fit_intercept) sizes = max.cwiseMax(-min);
  return (sizes.array() > 0).select(sizes, 1.0);
}

VectorXd ColumnSummary::origins(Scaling scaling, bool fit_intercept) const {
  if (scaling == Scaling::none || !fit_intercept) return VectorXd::Zero(mean.size());
  return scaling == Scaling::zscore ? mean : min;
}

VectorXd ColumnSummary::rounding_noise() const { return 8 * precision.cwiseProduct(norms(false)); }

ColumnSummary summarize(const Matrix& x, const Weights& weights, const Execution& execution) {
  require(weights.rows() == x.rows(), x.label, " has ", x.rows(), " rows but there are ",
          weights.rows(), " weights");
  weights.require_positive();
  const VectorXd blank(x.cols());
  ColumnSummary summary{blank, blank, blank, blank, blank};
  if (const auto* sparse = dynamic_cast<const SparseMatrix*>(&x)) {
    summarize_sparse(*sparse, weights, execution, summary);
    return summary;
  }
  const Shares shares(weights);
  execution.for_ranges(x.cols(), x.cols() > 1024 ? 256 : 64, 64 * x.stored(),
                       [&](Range cols) { summarize_dense(x, cols, shares, summary); });
  return summary;
}

}  // namespace lineal
