#include "groups/rows.hpp"

#include <mutex>

#include "data/plain_rows.hpp"
#include "kernels/pair_ops.hpp"
#include "kernels/whole_numbers.hpp"
#include "moments/chosen_rows.hpp"
#include "runtime/message.hpp"

namespace lineal {
namespace {

bool pays_to_arrange(const Matrix& x, std::span<const Index> order) {
  // In cache, picking rows out costs little. So it does if they fill cache lines of their own.
  if (x.is_sparse() || x.stored() < 0x1p17 || (x.cols() >= 8 && is_row_major(x))) return false;
  if (8 * x.stored() > std::min(0x1p30, memory_limit() / 16)) return false;
  Index far = 0;
  for (std::size_t i = 1; i < order.size(); i += 16) {
    far += static_cast<Index>(std::abs(order[i] - order[i - 1]) > 1);
  }
  return 64 * far > std::ssize(order);
}

/// The position of each row.
std::vector<std::int32_t> invert(std::span<const Index> order, const Execution& execution) {
  constexpr Index lookahead = 32;
  const Index size = std::ssize(order);
  std::vector<std::int32_t> positions(size);
  execution.for_ranges(size, size / 2 + 1, 100 * size_product(size), [&](Range some) {
    for (Index i = some.first; i < some.end(); ++i) {
      prefetch(&positions[order[std::min(i + lookahead, size - 1)]]);
      positions[order[i]] = static_cast<std::int32_t>(i);
    }
  });
  return positions;
}

bool is_finite(Panel& panel, Index rows, Index cols) {
  Bits bad{};
  for_vectors(cols, [&](Index col, Index count) {
    for (Index i = 0; i < rows; ++i)
      bad |= load_first(panel.column(col) + i * lanes, count) * 0.0 != 0;
  });
  return sum_lanes(bad ? broadcast(1.0) : Vec{}) == 0;
}

}  // namespace

void Grouping::validate(Index rows) const {
  require(!starts.empty() && starts.front() == 0 && starts.back() == rows &&
              std::ranges::is_sorted(starts) && std::ssize(order) == rows &&
              std::ranges::all_of(order, [&](Index i) { return i >= 0 && i < rows; }),
          "the groups do not match the rows");
}

GroupedData::GroupedData(const Matrix& x_rows, const Matrix& y_rows, const Weights& row_weights,
                         const Grouping& groups, bool skip_missing, const Execution& execution)
    : x(x_rows),
      y(y_rows),
      weights(row_weights),
      grouping(groups),
      precision(x.cols()),
      missing_(skip_missing ? x.rows() : 0) {
  require(y.rows() == x.rows() && weights.rows() == x.rows(), "the rows differ in number");
  weights.require_positive();
  grouping.validate(x.rows());
  for (Index j = 0; j < x.cols(); ++j) precision[j] = x.precision(j);
  const bool any_rounded = (precision.array() > float64_precision).any();
  std::vector<std::int32_t> positions;
  if (y.cols() <= x.cols() + lanes && pays_to_arrange(x, grouping.order)) {
    positions = invert(grouping.order, execution);
    arranged_ = allocate(x.rows() * columns());
  }

  std::mutex mutex;
  std::vector<Vec> inexactness(ceil_divide(x.cols(), lanes));
  for_panels(x, &y, execution, [&](Panel& panel, Range rows) {
    constexpr Index lookahead = 16;
    const Index width = columns();
    const auto place_of = [&](Index row) { return arranged_.get() + positions[row] * width; };
    for (Index i = 0; arranged_ && i < rows.count; ++i) {
      const double* coming = place_of(std::min(rows.first + i + lookahead, x.rows() - 1));
      for (Index j = 0; j < width; j += 8) prefetch(coming + j);
      prefetch(coming + width - 1);
      copy_row(panel, i, width, place_of(rows.first + i));
    }
    if (!is_finite(panel, rows.count, width)) find_missing(panel, rows);
    for (Index strip = 0; any_rounded && strip < std::ssize(inexactness); ++strip) {
      Vec worst{};
      for (Index i = 0; i < rows.count; ++i) {
        worst = maximum(worst, float32_inexactness(load(panel.strip(strip) + i * lanes)));
      }
      const std::scoped_lock lock(mutex);
      inexactness[strip] = maximum(inexactness[strip], worst);
    }
  });
  for (Index j = 0; j < x.cols(); ++j) {
    if (inexactness[j / lanes][j % lanes] == 0) precision[j] = float64_precision;
  }
}

/// Marks the rows that hold a NaN if they may be skipped, and refuses any other value not finite.
void GroupedData::find_missing(Panel& panel, Range rows) {
  const Index p = x.cols();
  for (Index i = 0; i < rows.count; ++i) {
    for (Index j = 0; j < columns(); ++j) {
      if (std::isfinite(panel(i, j))) continue;
      if (missing_.empty() || std::isinf(panel(i, j))) {
        (j < p ? x : y).refuse(panel(i, j), rows.first + i, j < p ? j : j - p);
      }
      missing_[rows.first + i] = 1;
    }
  }
}

DenseMatrix GroupedData::arranged(Range positions, Range cols) const {
  using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  return DenseMatrix(RowMajor::Map(arranged_.get(), x.rows(), columns())
                         .block(positions.first, cols.first, positions.count, cols.count));
}

void GroupedData::pack(Range positions, Panel& panel) const {
  if (arranged_) {
    arranged(positions, {0, columns()}).pack({0, positions.count}, {0, columns()}, panel, 0);
  } else {
    ChosenRows(x, grouping.order).pack(positions, {0, x.cols()}, panel, 0);
    ChosenRows(y, grouping.order).pack(positions, {0, y.cols()}, panel, x.cols());
  }
}

Moments GroupedData::moments(Range positions, const Execution& execution) const {
  const auto rows = grouping.order.subspan(positions.first, positions.count);
  if (!arranged_) return moments_of(x, y, weights, rows, execution);
  VectorXd own(weights.values() != nullptr ? positions.count : 0);
  for (Index i = 0; i < own.size(); ++i) own[i] = weights[rows[i]];
  return Moments::from_rows(
      arranged(positions, {0, x.cols()}), arranged(positions, {x.cols(), y.cols()}),
      Weights(positions.count, own.size() > 0 ? own.data() : nullptr, execution), execution);
}

void RowReader::fill(Page& page, Index position) {
  if (page.first >= 0) std::swap(page, evicted_);
  if (page.first == position - position % Index{height}) return;
  const Matrix& x = data_->x;
  if (page.first < 0)
    page.panel = Panel(std::min<Index>(height, x.rows()), x.cols() + data_->y.cols());
  page.first = position - position % Panel::max_rows;
  const Range rows{page.first, std::min(Panel::max_rows, x.rows() - page.first)};
  data_->pack(rows, page.panel);
  for (Index i = 0; i < rows.count; ++i) page.weights[i] = data_->weight(rows.first + i);
}

}  // namespace lineal
