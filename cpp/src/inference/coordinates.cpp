#include "inference/coordinates.hpp"

#include <limits>

#include "kernels/pair_ops.hpp"
#include "kernels/tile.hpp"
#include "runtime/message.hpp"

namespace lineal {
namespace {

Index null_column_of(const Estimate& estimate) { return round_up(estimate.dimensions(), lanes); }

/// Calls visit(coordinates, rows) for each block of rows, once it has been read.
void for_blocks(const Estimate& estimate, const Matrix& x, const Matrix* y,
                const Execution& execution, const std::function<void(Coordinates&, Range)>& visit) {
  const double flops = size_product(x.rows(), x.cols() + 32, x.cols() + 8);
  // A few blocks of wide rows are work enough for a thread.
  const Index blocks = std::clamp<Index>(512 / (x.cols() + 1), 2, 64);
  execution.for_ranges(x.rows(), blocks * Coordinates::height, flops, [&](Range task) {
    Coordinates coordinates(estimate, x, y);
    for (Index top = task.first; top < task.end(); top += Coordinates::height) {
      const Range rows{top, std::min(Coordinates::height, task.end() - top)};
      coordinates.read(rows);
      visit(coordinates, rows);
      execution.checkpoint();
    }
  });
}

}  // namespace

Panel Coordinates::pack_map(const Estimate& estimate) {
  const Index p = estimate.problem->features();
  const Index first = estimate.basis.rows() - p;
  const Index null_column = null_column_of(estimate);
  Panel map(p, null_column + estimate.null_vectors.cols());
  for (Index j = 0; j < p; ++j) {
    for (Index k = first; k < estimate.dimensions(); ++k) map(j, k) = estimate.basis(first + j, k);
    for (Index k = 0; k < estimate.null_vectors.cols(); ++k) {
      map(j, null_column + k) = estimate.null_vectors(first + j, k);
    }
  }
  return map;
}

Coordinates::Coordinates(const Estimate& estimate, const Matrix& x, const Matrix* y)
    : estimate_(&estimate),
      x_(&x),
      y_(y),
      null_column_(null_column_of(estimate)),
      packed_(height, estimate.problem->moments().columns()),
      centred_(estimate.problem->moments().columns(), height),
      z_(height, null_column_ + estimate.null_vectors.cols()),
      distances_(height),
      residuals_(height, y != nullptr ? y->cols() : 0) {
  require(x.cols() == estimate.problem->features() &&
              (y == nullptr || (y->cols() == estimate.problem->targets() && y->rows() == x.rows())),
          "the rows do not match the shape of the fit");
}

[[gnu::flatten]] void Coordinates::centre(Index columns) {
  const Moments& moments = estimate_->problem->moments();
  for_vectors(columns, [&](Index col, Index count) {
    const Vec units = load_first(moments.get(Moments::Field::unit) + col, count);
    const Vec scale = units > 0 ? 1 / units : Vec{};
    const Pair<Vec> mean = estimate_->problem->fit_intercept()
                               ? load_first(moments.means() + col, count)
                               : Pair<Vec>{};
    for (Index row = 0; row < rows_; row += lanes) {
      const double* source = packed_.column(col) + row * lanes;
      Square square;
      unroll<lanes>([&](Index i) {
        square[i] = multiply_add(load(source + i * lanes), scale, -mean.hi) - mean.lo;
      });
      transpose(square);
      unroll<lanes>([&](Index j) { store(centred(row, col + j), square[j]); });
    }
  });
}

void Coordinates::read(Range rows) {
  const Index p = x_->cols();
  rows_ = rows.count;
  x_->pack(rows, {0, p}, packed_, 0);
  if (y_ != nullptr) y_->pack(rows, {0, y_->cols()}, packed_, p);
  centre(p + residuals_.cols());
  for (Index k = 0; k < residuals_.cols(); ++k) {
    const double* slopes = estimate_->parameters.col(k).tail(p).data();
    // Several chains at once hide the latency of each. The rows past the end are never used.
    constexpr Index chains = 4;
    for (Index row = 0; row < rows_; row += chains * lanes) {
      std::array<Vec, chains> left;
      unroll<chains>([&](Index c) { left[c] = load(centred(row + c * lanes, p + k)); });
      for (Index j = 0; j < p; ++j) {
        const Vec slope = broadcast(-slopes[j]);
        unroll<chains>([&](Index c) {
          left[c] = multiply_add(load(centred(row + c * lanes, j)), slope, left[c]);
        });
      }
      unroll<chains>([&](Index c) { store(&residuals_(row + c * lanes, k), left[c]); });
    }
    if (!std::isfinite(residuals_.col(k).head(rows_).sum())) {
      x_->require_finite(rows);
      y_->require_finite(rows);
    }
  }
  const Range next{rows.end(), std::min(height, x_->rows() - rows.end())};
  x_->list_cache_lines(next, {0, p}, upcoming_.clear());
}

void Coordinates::transform(const Panel& map) {
  const Index p = x_->cols();
  const Index first = estimate_->basis.rows() - p;
  upcoming_.start(size_product(rows_, p, z_.strips() + 1) / 2);
  for (Index s = 0; s < z_.strips(); ++s) std::fill_n(z_.strip(s), height * lanes, 0.0);
  for (Index s = 0; s < z_.strips(); s += tile_vectors) {
    const Index width = std::min<Index>(tile_vectors, z_.strips() - s);
    // The map is triangular: a coordinate depends on no feature after its own.
    const Index end = (s + width) * lanes;
    const Index depth = end < estimate_->dimensions() ? estimate_->kept[end - first] : p;
    for (Index row = 0; row < rows_; row += lanes) {
      add_tile(centred(row, 0), lanes, {map.strip(s), map.stride()}, width, depth,
               {z_.strip(s) + row * lanes, lanes, z_.stride()}, &upcoming_);
    }
  }
  Vec ones{};
  ones[0] = static_cast<double>(first);
  for (Index row = 0; row < rows_; row += lanes) {
    Square square{};
    for (Index s = 0; s < null_column_ / lanes; ++s) {
      double* place = z_.strip(s) + row * lanes;
      unroll<lanes>([&](Index i) {
        const Vec values = load(place + i * lanes) + (s == 0 ? ones : Vec{});
        if (s == 0) store(place + i * lanes, values);
        square[i] = multiply_add(values, values, square[i]);
      });
    }
    store(&distances_[row], sum_each(square));
  }
}

bool Coordinates::is_estimable(Index row) {
  for (Index k = 0; k < estimate_->null_vectors.cols(); ++k) {
    const double gap = z_(row, null_column_ + k);
    if (!(gap * gap <= 1 + distances_[row])) return false;
  }
  return true;
}

VectorXd squared_distances(const Estimate& estimate, const Matrix& x, const Execution& execution) {
  require_memory(8 * size_product(x.rows()), "the leverages");
  const Panel map = Coordinates::pack_map(estimate);
  VectorXd result(x.rows());
  for_blocks(estimate, x, nullptr, execution, [&](Coordinates& coordinates, Range rows) {
    coordinates.transform(map);
    for (Index i = 0; i < rows.count; ++i) {
      result[rows.first + i] = coordinates.is_estimable(i)
                                   ? coordinates.squared_distance(i)
                                   : std::numeric_limits<double>::quiet_NaN();
    }
    if (!std::isfinite(result.segment(rows.first, rows.count).sum())) x.require_finite(rows);
  });
  return result;
}

MatrixXd residuals(const Estimate& estimate, const Matrix& x, const Matrix& y,
                   const Execution& execution) {
  require_memory(8 * size_product(y.rows(), y.cols()), "the residuals");
  MatrixXd result(y.rows(), y.cols());
  for_blocks(estimate, x, &y, execution, [&](Coordinates& coordinates, Range rows) {
    for (Index k = 0; k < y.cols(); ++k) {
      const double unit = estimate.problem->moments().unit(x.cols() + k);
      for (Index i = 0; i < rows.count; ++i) {
        result(rows.first + i, k) = coordinates.residual(i, k) * unit;
      }
    }
  });
  return result;
}

}  // namespace lineal
