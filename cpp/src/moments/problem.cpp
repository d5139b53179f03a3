#include "lineal/problem.hpp"

#include "kernels/pair_ops.hpp"
#include "runtime/buffer.hpp"
#include "runtime/message.hpp"

namespace lineal {
namespace {

using Field = Moments::Field;

// column_resolution without its margin: a smaller residual norm is reported as a perfect fit.
constexpr double residual_resolution = 0x1p-47;

}  // namespace

PairVector::PairVector(PairView values, Index size) : words(size, 2) {
  std::copy_n(values.hi, size, slice().hi);
  std::copy_n(values.lo, size, slice().lo);
}

PairVector PackedSymmetric::times(PairView v) const {
  PairVector result(size);
  for (Index i = 0; i < size; ++i) {
    result.set(i, dot(row(i), v, i + 1));
    if (v[i].hi != 0) add_multiple(result.slice(), v[i], row(i), i);
  }
  return result;
}

Problem::Problem(Moments moments, bool fit_intercept)
    : moments_(std::move(moments)), fit_intercept_(fit_intercept) {
  require(moments_.rows() > 0,
          "there is nothing to fit: there are no rows, or sample_weight is zero for all of them");
  if (!fit_intercept) uncentre();
  summed_sizes_.resize(moments_.columns());
  for (Index j = 0; j < moments_.columns(); ++j) {
    summed_sizes_[j] = std::sqrt(
        std::max(moments_.get(Field::shifted_square)[j], row(j).hi[moments_.row_size(j) - 1]));
  }
}

[[gnu::flatten]] void Problem::uncentre() {
  const PairView first = moments_.covariances(0);
  const PairView means = moments_.means();
  uncentred_.words.resize(first.lo - first.hi, 2);
  prefer_huge_pages(uncentred_.words.data(), uncentred_.words.size());
  for (Index i = 0; i < moments_.columns(); ++i) {
    const PairView centred = moments_.covariances(i);
    const PairSlice out = uncentred_.slice() + (centred.hi - first.hi);
    const Index last = moments_.row_size(i) - 1;
    const Pair<Vec> mean = broadcast(means[i]);
    for_vectors(last, [&](Index j, Index count) {
      store_first(out + j, load_first(centred + j, count) + mean * load_first(means + j, count),
                  count);
    });
    out.set(last, centred[last] + means[i] * means[i]);
  }
}

PairView Problem::row(Index column) const {
  const PairView centred = moments_.covariances(column);
  return fit_intercept_ ? centred : uncentred_.view() + (centred.hi - moments_.covariances(0).hi);
}

double Problem::least_eigenvalue() const {
  if (moments_.get(Moments::Header::passed_gate) == 0) return 0;
  if (fit_intercept_) return gate_share;
  // The means add to the diagonal, but not to the share of each variance that the gate vouches for.
  double least = 1;
  double leverage = 0;
  Index constants = 0;
  for (Index j = 0; j < features(); ++j) {
    const double vouched = gate_share * moments_.variance(j).hi;
    const double square = row(j).hi[j];
    if (vouched > 0) {
      least = std::min(least, vouched / square);
      leverage += square / vouched;
    } else if (square > 0) {
      ++constants;
    }
  }
  // A constant column stands in for the intercept, which the others imitate only so well.
  return constants == 0 ? least : constants == 1 ? 1 / (2 + 4 * leverage) : 0;
}

VectorXd Problem::noise() const {
  VectorXd result(features());
  for (Index j = 0; j < features(); ++j) {
    const double mean = moments_.means()[j].hi;
    const double square = std::max(0.0, moments_.variance(j).hi) + mean * mean;
    const double summed =
        moments_.get(Field::shifted_square)[j] + (fit_intercept_ ? 0 : mean * mean);
    result[j] = 8 * moments_.get(Field::precision)[j] * std::sqrt(square) +
                column_resolution * std::sqrt(summed);
  }
  return result;
}

MatrixXd Problem::dense_gram(const VectorView& scales) const {
  const Index p = features();
  require_memory(8 * size_product(p, p), "the Gram matrix");
  const VectorXd factors = units().cwiseQuotient(scales);
  MatrixXd result(p, p);
  prefer_huge_pages(result.data(), result.size());
  for (Index j = 0; j < p; ++j) {
    result.col(j).head(j + 1) =
        Eigen::Map<const VectorXd>(row(j).hi, j + 1).cwiseProduct(factors.head(j + 1)) * factors[j];
  }
  // Mirroring in small squares keeps both sides in cache.
  constexpr Index side = 32;
  for (Index left = 0; left < p; left += side) {
    for (Index top = left; top < p; top += side) {
      for (Index j = left; j < std::min(p, left + side); ++j) {
        for (Index i = std::max(top, j + 1); i < std::min(p, top + side); ++i)
          result(i, j) = result(j, i);
      }
    }
  }
  return result;
}

MatrixXd Problem::dense_cross(const VectorView& scales) const {
  MatrixXd result(features(), targets());
  for (Index k = 0; k < targets(); ++k) {
    for (Index j = 0; j < features(); ++j) {
      result(j, k) =
          cross(k).hi[j] * (moments_.unit(j) / scales[j]) * moments_.unit(features() + k);
    }
  }
  return result;
}

PairVector Problem::to_scaled(const VectorView& coef, Index target) const {
  require(coef.size() == features(), "there are ", coef.size(), " coefficients for ", features(),
          " features");
  PairVector scaled(features());
  for (Index j = 0; j < features(); ++j) {
    scaled.set(j, {coef[j] * moments_.unit(j) / moments_.unit(features() + target)});
  }
  return scaled;
}

VectorXd Problem::from_scaled(PairView scaled, Index target) const {
  return (Eigen::Map<const VectorXd>(scaled.hi, features()) * moments_.unit(features() + target))
      .cwiseQuotient(units());
}

double Problem::intercept(PairView scaled, Index target) const {
  if (!fit_intercept_) return 0;
  const Index column = features() + target;
  return (moments_.means()[column] - dot(moments_.means(), scaled, features())).hi *
         moments_.unit(column);
}

DoubleDouble Problem::scaled_error(PairView scaled, Index target) const {
  DoubleDouble error = square(target);
  for (Index j = 0; j < features(); ++j) {
    if (scaled.hi[j] == 0) continue;
    const DoubleDouble others = dot(row(j), scaled, j) - cross(target)[j];
    error = error + scaled[j] * (rescaled(others, 2.0) + scaled[j] * row(j)[j]);
  }
  return above_resolution(error, scaled, target);
}

DoubleDouble Problem::scaled_error_at_minimum(PairView scaled, const VectorXd& penalty,
                                              Index target) const {
  // There, gram b = cross - penalty b.
  PairVector pull(cross(target), features());
  for_vectors(penalty.size(), [&](Index j, Index count) {
    const Pair<Vec> held_back = load_first(scaled + j, count) * load_first(&penalty[j], count);
    store_first(pull.slice() + j, load_first(pull.view() + j, count) + held_back, count);
  });
  return above_resolution(square(target) - dot(scaled, pull.view(), features()), scaled, target);
}

DoubleDouble Problem::above_resolution(DoubleDouble error, PairView scaled, Index target) const {
  const Eigen::Map<const VectorXd> coef(scaled.hi, features());
  const double least = residual_resolution * (summed_sizes_[features() + target] +
                                              coef.cwiseAbs().dot(summed_sizes_.head(features())));
  return error.hi <= least * least ? DoubleDouble{} : error;
}

double Problem::residual_sum_of_squares(DoubleDouble scaled_error, Index target) const {
  const double unit = moments_.unit(features() + target);
  return scaled_error.hi * moments_.weight().hi * unit * unit;
}

}  // namespace lineal
