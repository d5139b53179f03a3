#include "moments/plan.hpp"

#include "kernels/whole_numbers.hpp"
#include "lineal/column_summary.hpp"

namespace lineal {
namespace {

Vec median(Vec a, Vec b, Vec c) { return maximum(minimum(a, b), minimum(maximum(a, b), c)); }

/// Whether a column varies by less than `fraction` of its size.
bool is_narrow(double min, double max, double fraction) {
  return max - min < fraction * std::max(-min, max);
}

/// Up to `count` rows of positive weight, evenly spaced, and repeated if there are too few.
std::vector<Index> sample_rows(const Weights& weights, Index count) {
  std::vector<Index> rows;
  rows.reserve(count);
  Index row = -1;
  for (Index k = 0; k < count; ++k) {
    const Index start = (2 * k + 1) * weights.rows() / (2 * count);
    if (row < start) {
      row = start;
      while (row < weights.rows() && weights[row] == 0) ++row;
    }
    if (row < weights.rows()) rows.push_back(row);
  }
  for (row = 0; rows.empty(); ++row) {
    if (weights[row] > 0) rows.push_back(row);
  }
  rows.resize(count, rows.back());
  return rows;
}

}  // namespace

Plan plan_from_sample(const Table& table, bool compensated) {
  // The median of medians of three takes a few vector operations, and is near enough.
  const Index count = compensated && table.weights->rows() < 4096 ? 3 : 27;
  Panel sample(count, table.cols);
  Panel one_row(1, table.cols);
  Index filled = 0;
  for (const Index row : sample_rows(*table.weights, count)) {
    table.pack({row, 1}, one_row);
    for (Index s = 0; s < table.strips; ++s) {
      store(sample.strip(s) + filled * lanes, load(one_row.strip(s)));
    }
    ++filled;
  }

  Extent extent(table.strips);
  Eigen::ArrayXd typical(table.strips * lanes);
  for (Index s = 0; s < table.strips; ++s) {
    const auto row = [&](Index i) { return load(sample.strip(s) + i * lanes); };
    const Index col = s * lanes;
    for (Index i = 0; i < count; ++i) {
      store(&extent.min[col], minimum(load(&extent.min[col]), row(i)));
      store(&extent.max[col], maximum(load(&extent.max[col]), row(i)));
      store(&extent.inexactness[col],
            maximum(load(&extent.inexactness[col]), float32_inexactness(row(i))));
    }
    for (Index left = count / 3; left > 0; left /= 3) {
      for (Index i = 0; i < left; ++i) {
        store(sample.strip(s) + i * lanes, median(row(i), row(i + left), row(i + 2 * left)));
      }
    }
    store(&typical[col], row(0));
  }
  return make_plan(table, compensated, std::move(typical), std::move(extent));
}

Plan make_plan(const Table& table, bool compensated, Eigen::ArrayXd typical, Extent extent) {
  const Index padded = table.strips * lanes;
  Plan plan{compensated, std::move(typical), Eigen::ArrayXd::Zero(padded),
            Eigen::ArrayXd::Zero(padded), std::move(extent)};
  for (Index j = 0; j < table.cols; ++j) {
    if (j == table.ones) {
      plan.shift[j] = -1;
      continue;
    }
    const double min = plan.extent.min[j];
    const double max = plan.extent.max[j];
    plan.scale[j] = 1 / unit_above(std::max(-min, max));
    // The compensated kernel shifts only columns that need it, where the subtraction is exact.
    // A small constant is more likely a flag that is rarely off, so it is left as it is.
    const bool is_flag = min == max && std::abs(min) < 1024;
    if (!compensated || (is_narrow(min, max, 0x1p-8) && !is_flag)) {
      plan.shift[j] = plan.typical[j] * plan.scale[j];
    }
  }
  return plan;
}

bool plan_held(const Table& table, const Plan& plan, const Extent& extent) {
  for (Index j = 0; j < table.cols; ++j) {
    if (j == table.ones) continue;
    const double min = extent.min[j];
    const double max = extent.max[j];
    const double size = std::max(-min, max);
    if (size == 0) continue;
    if (!(size * plan.scale[j] > 0x1p-200 && size * plan.scale[j] < 0x1p200)) return false;
    if (!plan.compensated || min == max) continue;
    const bool shifted = plan.shift[j] != 0;
    if (shifted ? !is_narrow(min, max, 0.5) : is_narrow(min, max, 0x1p-12)) return false;
  }
  return true;
}

}  // namespace lineal
