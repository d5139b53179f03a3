#include "moments/narrow_worker.hpp"

#include "kernels/pair_ops.hpp"
#include "kernels/tile.hpp"
#include "kernels/whole_numbers.hpp"
#include "lineal/dense_matrix.hpp"

namespace lineal {
namespace {

constexpr Index most_columns = 12;

// Preparing a vector counts as this many operations when prefetching is paced.
constexpr Index column_operations = 6;

}  // namespace

bool NarrowWorker::suits(const Table& table, const Plan& plan) {
  return !plan.compensated && table.cols <= most_columns && table.cols <= 2 * table.ones + 4 &&
         dynamic_cast<const DenseMatrix*>(table.x) != nullptr &&
         dynamic_cast<const DenseMatrix*>(table.y) != nullptr;
}

NarrowWorker::NarrowWorker(const Table& table, const Plan& plan)
    : table_(table),
      plan_(plan),
      height_(std::min<Index>(2400 / table.cols / 32 * 32, 512)),
      // The extra rows keep the columns out of each other's cache sets.
      panel_(MatrixXd::Zero(height_ + 8, table.cols)),
      products_(lanes * table.cols, table.cols),
      seen_(table.cols) {}

void NarrowWorker::add(Range rows, Sums& sums, const Execution& /*execution*/) {
  const auto& x = static_cast<const DenseMatrix&>(*table_.x);
  const auto& y = static_cast<const DenseMatrix&>(*table_.y);
  const double* weights = table_.weights->values();
  products_.setZero();
  for (Index j = 0; j < table_.cols; ++j) {
    seen_[j] = {broadcast(plan_.typical[j]), broadcast(plan_.typical[j]), Vec{}};
  }
  panel_.col(table_.ones).setOnes();
  const Index operations =
      table_.cols * (table_.cols + 1) / 2 + column_operations * (table_.cols - 1);

  for (Index top = rows.first; top < rows.end(); top += height_) {
    const Index count = std::min(height_, rows.end() - top);
    const Index padded = round_up(count, lanes);
    const Index ahead = top + count;
    table_.list_cache_lines({ahead, std::min(height_, rows.end() - ahead)}, {0, table_.strips},
                            upcoming_.clear());
    upcoming_.start(size_product(padded / lanes, operations));
    std::array<const double*, most_columns> columns{};
    x.find_columns(top, panel_.topLeftCorner(count, table_.ones), columns.data());
    y.find_columns(top, panel_.topRightCorner(count, y.cols()), columns.data() + table_.ones + 1);
    // Rows that only fill up the last vector get a weight of zero.
    const bool weighted = weights != nullptr || padded > count;
    if (weighted) {
      for_vectors(count, [&](Index i, Index width) {
        const Vec w = weights != nullptr
                          ? load_first(weights + top + i, width) * table_.weights->scale()
                          : load_first(&panel_(i, table_.ones), width);
        store(&panel_(i, table_.ones), square_root(w));
      });
    }

    for (Index j = 0; j < table_.cols; ++j) {
      if (j == table_.ones) continue;
      // The last vector must not be read past the input's end.
      if (padded > count && columns[j] != panel_.col(j).data()) {
        std::copy_n(std::exchange(columns[j], panel_.col(j).data()), count, panel_.col(j).data());
      }
      weighted ? prepare_column<true>(j, columns[j], padded)
               : prepare_column<false>(j, columns[j], padded);
    }
    add_products(padded);
  }
  flush(sums);
}

/// Turns a column of x into weighted z, and notes its range.
template <bool Weighted>
[[gnu::flatten]] void NarrowWorker::prepare_column(Index col, const double* source, Index rows) {
  const Preparation preparation{broadcast(plan_.scale[col]), broadcast(-plan_.shift[col]),
                                broadcast(plan_.typical[col])};
  double* data = panel_.col(col).data();
  const double* factors = panel_.col(table_.ones).data();
  auto& [least, most, inexactness] = seen_[col];
  if (table_.may_be_whole(col, plan_)) {
    for (Index i = 0; i < rows; i += lanes) {
      const Vec worst = maximum(inexactness, float32_inexactness(load(source + i)));
      inexactness = load(factors + i) > 0 ? worst : inexactness;
    }
  }
  Vec min = least;
  Vec max = most;
  upcoming_.for_rows(rows / lanes, column_operations, [&] {
    store(data, preparation.apply<Weighted>(load(source), load(factors), min, max));
    source += lanes;
    data += lanes;
    factors += lanes;
  });
  least = min;
  most = max;
}

void NarrowWorker::add_products(Index rows) {
  const Index cols = table_.cols;
  for (Index i = 0; i < cols; i += dot_tile_side) {
    const Index height = std::min(dot_tile_side, cols - i);
    for (Index j = 0; j <= i; j += dot_tile_side) {
      add_dot_tile(&panel_(0, i), height, &panel_(0, j), panel_.rows(), rows / lanes,
                   {&products_(j * lanes, i), products_.rows(), lanes}, upcoming_);
    }
  }
}

void NarrowWorker::flush(Sums& sums) const {
  Extent& extent = sums.extent;
  for (Index i = 0; i < table_.cols; ++i) {
    const auto& [least, most, inexactness] = seen_[i];
    for (Index lane = 0; lane < lanes; ++lane) {
      extent.min[i] = std::min(extent.min[i], least[lane]);
      extent.max[i] = std::max(extent.max[i], most[lane]);
      extent.inexactness[i] = std::max(extent.inexactness[i], inexactness[lane]);
    }
    for (Index j = 0; j <= i; ++j) {
      if (j <= table_.ones || j == i) {
        sums.words[table_.offset(i, j)] += sum_lanes(load(&products_(j * lanes, i)));
      }
    }
  }
}

}  // namespace lineal
