#include "lineal/moments.hpp"

#include <algorithm>

#include "kernels/pair_ops.hpp"
#include "lineal/problem.hpp"
#include "moments/writer.hpp"
#include "runtime/buffer.hpp"
#include "runtime/message.hpp"

namespace lineal {

using Field = Moments::Field;
using Header = Moments::Header;

namespace {

std::shared_ptr<double[]> allocate_state(Index features, Index targets, Index size) {
  require_memory(
      8 * size_product(features + 9, features + 2 * targets),
      features > 1000 ? message("the moments of ", features, " features") : "the moments");
  return allocate(size);
}

/// One side of a merge, as seen in the merged units.
struct Part {
  Part(const Moments& source, const Moments& merged)
      : moments(&source), ratio(source.columns()), mean(source.columns()) {
    // Scaling first keeps the quotient within the range of Dekker's product.
    const double scale = 1 / unit_above(merged.weight().hi);
    share = rescaled(source.weight(), scale) / rescaled(merged.weight(), scale);
    for (Index j = 0; j < source.columns(); ++j) {
      // Only a column of zeros has a larger unit than the merged one, and then any ratio will do.
      ratio[j] = std::min(1.0, source.unit(j) / merged.unit(j));
      mean.set(j, rescaled(source.means()[j], ratio[j]));
    }
  }

  /// This side's contribution to `count` covariances of column i, from column j, stored at `at`.
  [[nodiscard]] Pair<Vec> covariances(Index i, Index j, Index at, Index count) const {
    return rescaled(load_first(moments->covariances(i) + at, count),
                    load_first(ratio.data() + j, count) * ratio[i]) *
           broadcast(share);
  }

  [[nodiscard]] double shifted_square(Index j) const {
    return share.hi * ratio[j] * ratio[j] * moments->get(Field::shifted_square)[j];
  }

  const Moments* moments;
  DoubleDouble share;
  VectorXd ratio;
  PairVector mean;
};

}  // namespace

MomentsWriter::MomentsWriter(Index features, Index targets)
    : moments_(features, targets,
               allocate_state(features, targets, Moments::state_size(features, targets))) {
  std::fill(moments_.data_.get(), moments_.locate(Field::count), 0.0);
  (*this)[Header::features] = static_cast<double>(features);
  (*this)[Header::targets] = static_cast<double>(targets);
}

void MomentsWriter::set_counts(double rows, DoubleDouble weight, double log_weight_sum) {
  (*this)[Header::rows] = rows;
  (*this)[Header::weight_hi] = weight.hi;
  (*this)[Header::weight_lo] = weight.lo;
  (*this)[Header::log_weight_sum] = log_weight_sum;
}

double MomentsWriter::set_range(Index column, double min, double max, double precision) {
  (*this)[Field::min][column] = min;
  (*this)[Field::max][column] = max;
  (*this)[Field::precision][column] = precision;
  return (*this)[Field::unit][column] = unit_above(std::max(-min, max));
}

Moments::Moments(Index features, Index targets)
    : Moments(MomentsWriter(features, targets).moments()) {
  std::fill_n(locate(Field::unit), columns(), 1.0);
  std::fill_n(locate(Field::count), 2 * row_offset(features_, columns()), 0.0);
}

Index Moments::state_size(Index features, Index targets) {
  const Index columns = features + targets;
  return static_cast<Index>(Header::count) + static_cast<Index>(Field::count) * columns +
         2 * row_offset(features, columns);
}

Moments Moments::borrow(std::span<const double> state) {
  const auto count = [&](Header field) {
    const auto place = static_cast<std::size_t>(field);
    const double value = place < state.size() ? state[place] : -1;
    require(value >= 0 && value < 1e9 && value == std::floor(value), "the moments are corrupt");
    return static_cast<Index>(value);
  };
  const Index features = count(Header::features);
  const Index targets = count(Header::targets);
  require(std::ssize(state) == state_size(features, targets), "the moments are corrupt");
  // No owner, and no writes: only a MomentsWriter writes, and only to its own allocation.
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast)
  return {features, targets, {std::shared_ptr<void>(), const_cast<double*>(state.data())}};
}

ColumnSummary Moments::summary(Range range) const {
  const auto field = [&](Field name) {
    return Eigen::Map<const VectorXd>(get(name) + range.first, range.count);
  };
  ColumnSummary result{field(Field::mean_hi).cwiseProduct(field(Field::unit)), field(Field::unit),
                       field(Field::min), field(Field::max), field(Field::precision)};
  for (Index j = 0; j < range.count; ++j) {
    result.deviation[j] *= std::sqrt(std::max(0.0, variance(range.first + j).hi));
  }
  return result;
}

Moments operator+(const Moments& a, const Moments& b) {
  require(a.features() == b.features() && a.targets() == b.targets(), "cannot add the moments of ",
          a.features(), " features and ", a.targets(), " targets to those of ", b.features(),
          " features and ", b.targets(), " targets");
  MomentsWriter writer(a.features(), a.targets());
  const Moments& merged = writer.moments();
  if (a.rows() == 0 || b.rows() == 0) {
    std::ranges::copy((a.rows() == 0 ? b : a).state(), merged.data_.get());
    return merged;
  }
  writer.set_counts(a.rows() + b.rows(), a.weight() + b.weight(),
                    a.get(Header::log_weight_sum) + b.get(Header::log_weight_sum));
  require(std::isfinite(merged.weight().hi),
          "sample_weight is too large: its sum overflows float64");
  for (Index j = 0; j < a.columns(); ++j) {
    writer.set_range(j, std::min(a.get(Field::min)[j], b.get(Field::min)[j]),
                     std::max(a.get(Field::max)[j], b.get(Field::max)[j]),
                     std::max(a.get(Field::precision)[j], b.get(Field::precision)[j]));
  }

  const Part left(a, merged);
  const Part right(b, merged);
  const DoubleDouble both = left.share * right.share;
  PairVector gap(a.columns());
  for (Index j = 0; j < a.columns(); ++j) {
    gap.set(j, right.mean[j] - left.mean[j]);
    // Moving from the heavier side keeps the mean accurate when the other side is an outlier.
    writer.means().set(j, left.share.hi >= 0.5 ? left.mean[j] + gap[j] * right.share
                                               : right.mean[j] - gap[j] * left.share);
    writer[Field::shifted_square][j] =
        left.shifted_square(j) + right.shifted_square(j) + both.hi * gap[j].hi * gap[j].hi;
  }
  for (Index i = 0; i < a.columns(); ++i) {
    const Pair<Vec> between = broadcast(both * gap[i]);
    const auto write = [&](Index j, Index at, Index count) {
      store_first(writer.covariances(i) + at,
                  left.covariances(i, j, at, count) + right.covariances(i, j, at, count) +
                      between * load_first(gap.view() + j, count),
                  count);
    };
    const Index last = a.row_size(i) - 1;
    for_vectors(last, [&](Index j, Index count) { write(j, j, count); });
    write(i, last, 1);
  }
  return merged;
}

}  // namespace lineal
