#include "moments/narrow_worker.hpp"

#include "kernels/pair_ops.hpp"
#include "kernels/plain_pieces.hpp"
#include "kernels/whole_numbers.hpp"
#include "lineal/dense_matrix.hpp"

namespace lineal {
namespace {

constexpr Index most_columns = 12;

// Each of these takes a register while the leading columns are summed.
constexpr Index most_beside_leading = 6;

// Preparing a vector counts as this many operations when prefetching is paced.
constexpr Index column_operations = 6;
constexpr Index leading_operations = column_operations + OwnProducts::rotations;

Index count_leading(const Table& table, const Plan& plan) {
  const Block* block = static_cast<const DenseMatrix*>(table.x)->as_block();
  const Index count = std::min(table.ones, lanes);
  if (2 * count <= lanes || table.cols - count > most_beside_leading) return 0;
  if (block == nullptr || !with_plain_rows(*block, [](auto) {})) return 0;
  for (Index j = 0; j < count; ++j) {
    if (table.may_be_whole(j, plan)) return 0;
  }
  return count;
}

}  // namespace

bool NarrowWorker::suits(const Table& table, const Plan& plan) {
  return !plan.compensated && table.cols <= most_columns && table.cols <= 2 * table.ones + 4 &&
         dynamic_cast<const DenseMatrix*>(table.x) != nullptr &&
         dynamic_cast<const DenseMatrix*>(table.y) != nullptr;
}

NarrowWorker::NarrowWorker(const Table& table, const Plan& plan)
    : table_(table),
      plan_(plan),
      leading_(count_leading(table, plan)),
      height_(std::min<Index>(2400 / table.cols / 32 * 32, 512)),
      // The extra rows keep the columns out of each other's cache sets.
      panel_(MatrixXd::Zero(height_ + 8, table.cols)),
      products_(lanes * table.cols, table.cols),
      seen_(table.cols),
      leading_products_(table.cols - leading_) {}

void NarrowWorker::add(Range rows, Sums& sums, const Execution& /*execution*/) {
  const auto& x = static_cast<const DenseMatrix&>(*table_.x);
  const auto& y = static_cast<const DenseMatrix&>(*table_.y);
  const double* weights = table_.weights->values();
  products_.setZero();
  for (Index j = 0; j < table_.cols; ++j) {
    seen_[j] = {broadcast(plan_.typical[j]), broadcast(plan_.typical[j]), Vec{}};
  }
  const Vec typical = load_first(plan_.typical.data(), leading_);
  leading_seen_ = {typical, typical, Vec{}};
  leading_own_ = {};
  std::ranges::fill(leading_products_, Vec{});
  panel_.col(table_.ones).setOnes();
  const Index others = table_.cols - leading_;
  const Index operations = others * (others + 1) / 2 + column_operations * (others - 1) +
                           (leading_ > 0 ? lanes * (leading_operations + others) : 0);

  for (Index top = rows.first; top < rows.end(); top += height_) {
    const Index count = std::min(height_, rows.end() - top);
    const Index padded = round_up(count, lanes);
    const Index ahead = top + count;
    table_.list_cache_lines({ahead, std::min(height_, rows.end() - ahead)}, {0, table_.strips},
                            upcoming_.clear());
    upcoming_.start(size_product(padded / lanes, operations));
    std::array<const double*, most_columns> columns{};
    x.find_columns(top, leading_, panel_.block(0, leading_, count, table_.ones - leading_),
                   columns.data() + leading_);
    y.find_columns(top, 0, panel_.topRightCorner(count, y.cols()),
                   columns.data() + table_.ones + 1);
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

    for (Index j = leading_; j < table_.cols; ++j) {
      if (j == table_.ones) continue;
      // The last vector must not be read past the input's end.
      if (padded > count && columns[j] != panel_.col(j).data()) {
        std::copy_n(std::exchange(columns[j], panel_.col(j).data()), count, panel_.col(j).data());
      }
      weighted ? prepare_column<true>(j, columns[j], padded)
               : prepare_column<false>(j, columns[j], padded);
    }
    add_products(padded);
    if (leading_ > 0) add_leading_products({top, count});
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

/// The products of the leading columns with each other, and with the prepared ones.
template <bool Weighted, Index Others, class T>
[[gnu::flatten, gnu::noinline]] void NarrowWorker::add_leading_products(const Block& rows) {
  const Index width = leading_;
  const Preparation preparation{load_first(plan_.scale.data(), width),
                                -load_first(plan_.shift.data(), width),
                                load_first(plan_.typical.data(), width)};
  const std::byte* row = rows.data;
  const Index row_stride = rows.row_stride;
  const double* others = panel_.col(leading_).data();
  const Index stride = panel_.rows();
  const Index factor_offset = (table_.ones - leading_) * stride;
  Vec least = leading_seen_.least;
  Vec most = leading_seen_.most;
  OwnProducts own;
  std::array<Vec, Others> products{};
  upcoming_.for_rows(rows.rows, leading_operations + Others, [&] {
    const Vec z = preparation.apply<Weighted>(load_first(reinterpret_cast<const T*>(row), width),
                                              broadcast(others[factor_offset]), least, most);
    own.add(z);
    unroll<Others>([&](Index k) {
      products[k] = multiply_add(load_broadcast(others + k * stride), z, products[k]);
    });
    row += row_stride;
    ++others;
  });
  leading_seen_ = {least, most, Vec{}};
  leading_own_.add(own);
  unroll<Others>([&](Index k) { leading_products_[k] += products[k]; });
}

void NarrowWorker::add_leading_products(Range rows) {
  const Block& whole = *static_cast<const DenseMatrix*>(table_.x)->as_block();
  const Block block = sub_block(whole, rows, {0, whole.cols});
  with_plain_rows(block, [&]<class T>(T) {
    with_constant<1, most_beside_leading, 2>(table_.cols - leading_, [&]<Index Others>() {
      table_.weights->values() != nullptr ? add_leading_products<true, Others, T>(block)
                                          : add_leading_products<false, Others, T>(block);
    });
  });
}

void NarrowWorker::add_products(Index rows) {
  const Index cols = table_.cols;
  for (Index i = leading_; i < cols; i += dot_tile_side) {
    const Index height = std::min(dot_tile_side, cols - i);
    for (Index j = leading_; j <= i; j += dot_tile_side) {
      add_dot_tile(&panel_(0, i), height, &panel_(0, j), panel_.rows(), rows / lanes,
                   {&products_(j * lanes, i), products_.rows(), lanes}, upcoming_);
    }
  }
}

void NarrowWorker::flush(Sums& sums) const {
  Extent& extent = sums.extent;
  const Square own = leading_own_.triangle();
  for (Index j = 0; j < leading_; ++j) {
    extent.min[j] = std::min(extent.min[j], leading_seen_.least[j]);
    extent.max[j] = std::max(extent.max[j], leading_seen_.most[j]);
    for (Index i = j; i < table_.cols; ++i) {
      sums.words[table_.offset(i, j)] +=
          i < leading_ ? own[i][j] : leading_products_[i - leading_][j];
    }
  }
  for (Index i = leading_; i < table_.cols; ++i) {
    const auto& [least, most, inexactness] = seen_[i];
    for (Index lane = 0; lane < lanes; ++lane) {
      extent.min[i] = std::min(extent.min[i], least[lane]);
      extent.max[i] = std::max(extent.max[i], most[lane]);
      extent.inexactness[i] = std::max(extent.inexactness[i], inexactness[lane]);
    }
    for (Index j = leading_; j <= i; ++j) {
      if (j <= table_.ones || j == i) {
        sums.words[table_.offset(i, j)] += sum_lanes(load(&products_(j * lanes, i)));
      }
    }
  }
}

}  // namespace lineal
