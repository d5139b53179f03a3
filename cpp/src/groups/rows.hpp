#pragma once

#include <array>

#include "kernels/panel.hpp"
#include "lineal/dense_matrix.hpp"
#include "lineal/groups.hpp"
#include "lineal/moments.hpp"

namespace lineal {

/// The input of some small fits, checked. It borrows all of its arguments.
class GroupedData {
 public:
  /// Reads the rows once: for missing values, for the precision of float32 columns, and to copy
  /// them into the order of their groups if they would be slow to pick out.
  GroupedData(const Matrix& x_rows, const Matrix& y_rows, const Weights& row_weights,
              const Grouping& groups, bool skip_missing, const Execution& execution);

  /// Zero for a row that does not count.
  [[nodiscard]] double weight(Index position) const {
    if (weights.values() == nullptr && missing_.empty()) return 1;
    const Index row = grouping.order[position];
    return !missing_.empty() && missing_[row] != 0 ? 0 : weights[row];
  }

  /// Writes the features and then the targets at these positions into the panel.
  void pack(Range positions, Panel& panel) const;

  /// For positions that have no missing values.
  [[nodiscard]] Moments moments(Range positions, const Execution& execution) const;

  const Matrix& x;
  const Matrix& y;
  const Weights& weights;
  const Grouping& grouping;
  VectorXd precision;

 private:
  [[nodiscard]] Index columns() const { return x.cols() + y.cols(); }
  [[nodiscard]] DenseMatrix arranged(Range positions, Range cols) const;
  void find_missing(Panel& panel, Range rows);

  Buffer arranged_;                    // [X, Y] position by position, or null.
  std::vector<std::uint8_t> missing_;  // One per row, if any may be.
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

  void fill(Page& page, Index position);

  const GroupedData* data_;
  std::array<Page, 4> pages_;
  Page evicted_;  // Spares two runs that share a place from reading their pages in turns.
};

}  // namespace lineal
