#include "groups/rows.hpp"

#include <limits>
#include <mutex>

#include "kernels/block_ops.hpp"
#include "kernels/pair_ops.hpp"
#include "kernels/whole_numbers.hpp"
#include "moments/chosen_rows.hpp"
#include "runtime/message.hpp"

namespace lineal {
namespace {

/// Calls visit(panel, rows) for each panel's worth of [X, Y], on several threads. `y` may be null.
void for_panels(const Matrix& x, const Matrix* y, const Execution& execution,
                const std::function<void(Panel&, Range)>& visit) {
  const Index cols = x.cols() + (y != nullptr ? y->cols() : 0);
  const Index length = round_up(1 + 0x20000 / cols, Panel::max_rows);
  execution.for_ranges(x.rows(), length, 32 * size_product(x.rows(), cols), [&](Range task) {
    Panel panel(Panel::max_rows, cols);
    for (Index top = task.first; top < task.end(); top += Panel::max_rows) {
      const Range rows{top, std::min(Panel::max_rows, task.end() - top)};
      x.pack(rows, {0, x.cols()}, panel, 0);
      if (y != nullptr) y->pack(rows, {0, y->cols()}, panel, x.cols());
      visit(panel, rows);
    }
  });
}

/// Whether each value would otherwise come with a cache line of its own, and a copy is small.
bool pays_to_copy(const Matrix& x, std::span<const Index> order) {
  const auto* dense = dynamic_cast<const DenseMatrix*>(&x);
  const double bytes = 8 * x.stored();
  if (dense == nullptr || x.cols() < 10 || bytes < 0x1p24 ||
      bytes > std::min(0x1p30, memory_limit() / 16)) {
    return false;
  }
  const Block* block = dense->as_block();
  if (block != nullptr && has_plain_rows(*block, block->type)) return false;
  Index far = 0;
  for (std::size_t i = 1; i < order.size(); i += 16) {
    far += static_cast<Index>(std::abs(order[i] - order[i - 1]) >= 8);
  }
  return 32 * far > std::ssize(order);
}

std::unique_ptr<DenseMatrix> view_rows(const Buffer& values, const Matrix& like) {
  using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  if (!values) return nullptr;
  return std::make_unique<DenseMatrix>(
      Eigen::Map<const RowMajor>(values.get(), like.rows(), like.cols()));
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
    : copied_values(pays_to_copy(x_rows, groups.order) ? allocate(x_rows.rows() * x_rows.cols())
                                                       : nullptr),
      copy(view_rows(copied_values, x_rows)),
      x(copy ? *copy : x_rows),
      y(y_rows),
      weights(row_weights),
      grouping(groups),
      precision(VectorXd::Constant(x.cols(), float64_precision)),
      missing(skip_missing ? x.rows() : 0) {
  require(y.rows() == x.rows() && weights.rows() == x.rows(), "the rows differ in number");
  weights.require_positive();
  grouping.validate(x.rows());
  const Index p = x.cols();
  std::vector<Index> narrow;
  for (Index j = 0; j < p; ++j) {
    if (x_rows.precision(j) > float64_precision) narrow.push_back(j);
  }
  std::mutex mutex;
  for_panels(x_rows, &y, execution, [&](Panel& panel, Range rows) {
    for (Index i = 0; copy && i < rows.count; ++i) {
      double* row = copied_values.get() + (rows.first + i) * p;
      for_vectors(p, [&](Index j, Index count) {
        store_first(row + j, load(panel.column(j) + i * lanes), count);
      });
    }
    bool finite = true;
    for_vectors(p + y.cols(), [&](Index col, Index count) {
      Bits bad{};
      for (Index i = 0; i < rows.count; ++i) {
        bad |= load_first(panel.column(col) + i * lanes, count) * 0.0 != 0;
      }
      unroll<lanes>([&](std::size_t lane) { finite &= bad[lane] == 0; });
    });
    for (Index i = 0; i < rows.count && !finite; ++i) {
      for (Index j = 0; j < p + y.cols(); ++j) {
        if (std::isfinite(panel(i, j))) continue;
        if (!skip_missing || std::isinf(panel(i, j))) {
          (j < p ? x_rows : y).refuse(panel(i, j), rows.first + i, j < p ? j : j - p);
        }
        missing[rows.first + i] = 1;
      }
    }
    Index strip = -1;
    Vec worst{};
    for (const Index j : narrow) {
      if (std::exchange(strip, j / lanes) != j / lanes) {
        worst = Vec{};
        for (Index i = 0; i < rows.count; ++i) {
          worst = maximum(worst, float32_inexactness(load(panel.strip(strip) + i * lanes)));
        }
      }
      const std::lock_guard lock(mutex);
      if (worst[j % lanes] > 0) precision[j] = float32_precision;
    }
  });
}

void RowReader::fill(Page& page, Index position) const {
  const Matrix& x = data_->x;
  const Matrix& y = data_->y;
  if (page.first < 0) page.panel = Panel(height, x.cols() + y.cols());
  page.first = position - position % Panel::max_rows;
  const Range rows{page.first, std::min(Panel::max_rows, x.rows() - page.first)};
  ChosenRows(x, data_->grouping.order).pack(rows, {0, x.cols()}, page.panel, 0);
  ChosenRows(y, data_->grouping.order).pack(rows, {0, y.cols()}, page.panel, x.cols());
  for (Index i = 0; i < rows.count; ++i) page.weights[i] = data_->weight(rows.first + i);
}

void predict_each(const Matrix& x, std::span<const Index> fit_of_row, const MatrixView& coef,
                  const VectorView& intercept, MatrixSlice out, const Execution& execution) {
  const Index targets = out.rows();
  require(coef.rows() == x.cols() && intercept.size() == coef.cols() && out.cols() == x.rows() &&
              std::ssize(fit_of_row) == x.rows() &&
              std::ranges::all_of(fit_of_row,
                                  [&](Index fit) { return (fit + 1) * targets <= coef.cols(); }),
          "the coefficients do not match the shape of ", x.label);
  for_panels(x, nullptr, execution, [&](Panel& panel, Range rows) {
    for (Index i = 0; i < rows.count; ++i) {
      const Index fit = fit_of_row[rows.first + i];
      if (fit < 0) out.col(rows.first + i).setConstant(std::numeric_limits<double>::quiet_NaN());
      for (Index k = 0; k < targets && fit >= 0; ++k) {
        const double* slopes = coef.col(fit * targets + k).data();
        Vec total{};
        for_vectors(x.cols(), [&](Index j, Index count) {
          total = multiply_add(load_first(panel.column(j) + i * lanes, count),
                               load_first(slopes + j, count), total);
        });
        out(k, rows.first + i) = sum_lanes(total) + intercept[fit * targets + k];
      }
    }
  });
}

}  // namespace lineal
