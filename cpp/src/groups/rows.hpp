#pragma once

#include <array>

#include "kernels/panel.hpp"
#include "lineal/dense_matrix.hpp"
#include "lineal/groups.hpp"

namespace lineal {

/// The input of some small fits, checked. It borrows all of its arguments.
struct GroupedData {
  /// Reads the rows once, for missing values and for the precision of float32 columns.
  GroupedData(const Matrix& x_rows, const Matrix& y_rows, const Weights& row_weights,
              const Grouping& groups, bool skip_missing, const Execution& execution);

  /// Zero for a row that does not count.
  [[nodiscard]] double weight(Index position) const {
    if (weights.values() == nullptr && missing.empty()) return 1;
    const Index row = grouping.order[position];
    return !missing.empty() && missing[row] != 0 ? 0 : weights[row];
  }

  Buffer copied_values;
  std::unique_ptr<DenseMatrix> copy;  ///< The features row by row, where that pays.
  const Matrix& x;
  const Matrix& y;
  const Weights& weights;
  const Grouping& grouping;
  VectorXd precision;
  std::vector<std::uint8_t> missing;  ///< One per row, if any may be.
};

/// The features and then the targets of one row, in strips that are `step` doubles apart.
struct Row {
  const double* values;
  Index step;
  double weight;

  [[nodiscard]] Vec strip(Index s) const { return load(values + s * step); }
  [[nodiscard]] double operator[](Index j) const { return values[j / lanes * step + j % lanes]; }
};

/// One thread's access to rows by position. It is quick for runs in either direction.
class RowReader {
 public:
  explicit RowReader(const GroupedData& data) : data_(&data) {}

  /// Valid until the next call.
  [[nodiscard]] Row operator()(Index position) {
    const auto place = static_cast<std::size_t>(position);
    Page& page = pages_[place / height % pages_.size()];
    if (page.first != position - static_cast<Index>(place % height)) fill(page, position);
    return {page.panel.strip(0) + place % height * lanes, page.panel.stride(),
            page.weights[place % height]};
  }

 private:
  static constexpr std::size_t height = Panel::max_rows;

  struct Page {
    Index first = -1;
    Panel panel{1, 1};
    std::array<double, height> weights{};
  };

  void fill(Page& page, Index position) const;

  const GroupedData* data_;
  std::array<Page, 4> pages_;
};

}  // namespace lineal
