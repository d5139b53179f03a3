#include "lineal/gram_factor.hpp"

#include <numeric>

#include "kernels/pair_ops.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/decompositions.hpp"
#include "solvers/refinement.hpp"

namespace lineal {
namespace {

constexpr double borderline_ratio = 1000;

// Up to this size, factoring in double-double is quicker than factoring, checking and refining.
constexpr Index small_size = 24;

// Refinement gains about -log2(inflation x 2^-53) bits a step.
constexpr double largest_inflation = 0x1p36;

using ConstVector = Eigen::Map<const VectorXd>;

}  // namespace

GramFactor::GramFactor(PackedSymmetric gram, VectorXd penalty, const VectorView& noise,
                       double least_eigenvalue, const Execution& execution, Goal goal)
    : gram_(gram), penalty_(std::move(penalty)) {
  kept_.reserve(gram.size);
  const bool small = gram.size <= small_size && goal != Goal::many_solutions;
  if (small || !factor_in_float64(noise, least_eigenvalue, goal, execution)) {
    factor_in_double_double(noise, execution);
  }
}

DoubleDouble GramFactor::diagonal(Index j) const {
  return penalty_.size() > 0 ? gram_(j, j) + penalty_[j] : gram_(j, j);
}

bool GramFactor::factor_in_float64(const VectorView& noise, double least_eigenvalue, Goal goal,
                                   const Execution& execution) {
  std::vector<Index> kept;
  std::vector<Index> constant;
  for (Index j = 0; j < gram_.size; ++j) (diagonal(j).hi == 0 ? constant : kept).push_back(j);
  const Index size = std::ssize(kept);
  const Index* columns = kept.data();
  auto factor = Cholesky::factor(
      size,
      [&](Index j, double* out) {
        const double* row = gram_.row(columns[j]).hi;
        if (columns[j] == j) {
          std::copy_n(row, j, out);
        } else {
          for (Index i = 0; i < j; ++i) out[i] = row[columns[i]];
        }
        out[j] = diagonal(columns[j]).hi;
      },
      execution);
  if (!factor) return false;

  VectorXd norms(size);
  VectorXd kept_noise(size);
  double least = 1;
  for (Index j = 0; j < size; ++j) {
    const double whole = diagonal(columns[j]).hi;
    const double penalty = penalty_.size() > 0 ? penalty_[columns[j]] : 0;
    least = std::min(least, least_eigenvalue + (1 - least_eigenvalue) * penalty / whole);
    norms[j] = std::sqrt(whole);
    kept_noise[j] = noise[columns[j]];
  }
  const double limit =
      goal == Goal::inverse ? largest_mean_inflation * size_product(size) : largest_inflation;
  // The scaled matrix has no eigenvalue below `least`, which bounds the inflation and every b / d.
  const bool vouched_for =
      size_product(size) <= limit * least &&
      borderline_ratio * kept_noise.cwiseQuotient(norms).norm() < std::sqrt(least);
  // Row j of the inverse of R' is b / d for column j. A bound on it often spares finding it.
  const auto bounded = [&] {
    return factor->bound_lower_solution(norms).squaredNorm() <= limit &&
           (borderline_ratio * factor->bound_lower_solution(kept_noise).array() < 1).all();
  };
  std::vector<Index> borderline;
  if (!vouched_for && !bounded()) {
    VectorXd closeness = VectorXd::Zero(size);
    double inflation = 0;
    constexpr Index width = 384;
    for (Index left = 0; left < size; left += width) {
      MatrixXd inverse = MatrixXd::Zero(size, std::min(width, size - left));
      inverse.diagonal(-left).setOnes();
      factor->solve_lower(inverse, execution);
      for (Index k = 0; k < inverse.cols(); ++k) {
        closeness += inverse.col(k).cwiseAbs() * kept_noise[left + k];
        inflation += (inverse.col(k) * norms[left + k]).squaredNorm();
      }
    }
    if (!(inflation <= limit) || (closeness.array() >= 0.5).any()) return false;
    for (Index j = 0; j < size; ++j) {
      if (closeness[j] * borderline_ratio > 1) borderline.push_back(columns[j]);
    }
  }
  kept_ = std::move(kept);
  dependent_ = std::move(constant);
  borderline_ = std::move(borderline);
  relations_.assign(dependent_.size(), PairVector(gram_.size));
  rounded_ = std::make_shared<Cholesky>(std::move(*factor));
  return true;
}

void GramFactor::factor_in_double_double(const VectorView& noise, const Execution& execution) {
  const Index size = gram_.size;
  require_memory(24 * size_product(size, size), "the Cholesky factor");
  exact_.words.resize(size * (size + 1) / 2, 2);
  VectorXd kept_noise(size);
  VectorXd coefficients(size);
  for (Index j = 0; j < size; ++j) {
    if (j > small_size) execution.checkpoint();
    const Index r = rank();
    const Index* columns = kept_.data();
    const PairSlice row = exact_.slice() + r * (r + 1) / 2;
    for (Index k = 0; k < r; ++k) row.set(k, gram_.row(j)[columns[k]]);
    substitute_forward(row);
    const DoubleDouble residual = diagonal(j) - dot(row, row, r);

    // The threshold needs only the size of the coefficients, so float64 will do for them.
    std::copy_n(row.hi, r, coefficients.data());
    double threshold = noise[j];
    for (Index k = r - 1; k >= 0; --k) {
      const double* earlier = exact_row(k).hi;
      const double b = coefficients[k] * earlier[k];
      threshold += std::abs(b) * kept_noise[k];
      for_vectors(k, [&](Index i, Index count) {
        store_first(&coefficients[i],
                    load_first(&coefficients[i], count) - b * load_first(earlier + i, count),
                    count);
      });
    }

    const double distance = std::sqrt(std::max(0.0, residual.hi));
    if (distance > threshold) {
      if (distance < borderline_ratio * threshold) borderline_.push_back(j);
      row.set(r, DoubleDouble{1} / sqrt(residual));
      kept_noise[r] = noise[j];
      kept_.push_back(j);
      continue;
    }
    PairVector relation(row, r);
    substitute_backward(relation.slice());
    for (Index k = 0; k < r; ++k) {
      // Noise on a column of tiny scale would otherwise pass for a large coefficient.
      const double contribution = std::abs(relation[k].hi) * std::sqrt(diagonal(columns[k]).hi);
      if (8 * contribution <= noise[j]) relation.set(k, {});
    }
    relations_.push_back(spread(relation));
    dependent_.push_back(j);
  }
}

void GramFactor::substitute_forward(PairSlice values, Index leading_zeros) const {
  for (Index k = leading_zeros; k < rank(); ++k) {
    const DoubleDouble known =
        dot(exact_row(k) + leading_zeros, values + leading_zeros, k - leading_zeros);
    values.set(k, (values[k] - known) * exact_row(k)[k]);
  }
}

void GramFactor::substitute_backward(PairSlice values) const {
  for (Index k = rank() - 1; k >= 0; --k) {
    values.set(k, values[k] * exact_row(k)[k]);
    add_multiple(values, -values[k], exact_row(k), k);
  }
}

/// One value per column, to one per kept column.
PairVector GramFactor::select(PairView values) const {
  PairVector result(rank());
  Index k = 0;
  for (const Index j : kept_) result.set(k++, values[j]);
  return result;
}

/// One value per kept column, to one per column.
PairVector GramFactor::spread(const PairVector& values) const {
  PairVector result(gram_.size);
  Index k = 0;
  for (const Index j : kept_) result.set(j, values[k++]);
  return result;
}

MatrixXd GramFactor::upper() const {
  MatrixXd result = MatrixXd::Zero(rank(), rank());
  for (Index j = 0; j < rank(); ++j) {
    for (Index i = 0; i <= j; ++i) result(i, j) = rounded_ ? (*rounded_)(i, j) : exact_row(j).hi[i];
    if (!rounded_) result(j, j) = 1 / result(j, j);
  }
  return result;
}

MatrixXd GramFactor::inverse_lower(const Execution& execution) const {
  MatrixXd result = MatrixXd::Identity(rank(), rank());
  if (rounded_) {
    rounded_->solve_lower(result, execution);
    return result;
  }
  execution.for_ranges(rank(), 8, 8 * size_product(rank(), rank(), rank()), [&](Range columns) {
    for (Index j = columns.first; j < columns.end(); ++j) {
      PairVector values(rank());
      values.set(j, {1});
      substitute_forward(values.slice(), j);
      result.col(j) = values.hi();
    }
  });
  return result;
}

VectorXd GramFactor::solve_lower(PairView rhs) const {
  PairVector values = select(rhs);
  if (rounded_) {
    rounded_->solve_lower(values.words.leftCols(1), Execution(1));
  } else {
    substitute_forward(values.slice());
  }
  return values.hi();
}

PairVector GramFactor::solve(PairView rhs) const { return std::move(solve({&rhs, 1}).front()); }

std::vector<PairVector> GramFactor::solve(std::span<const PairView> sides) const {
  std::vector<PairVector> solutions(sides.size());
  if (rounded_) {
    for_vectors(std::ssize(sides), [&](Index first, Index count) {
      solve_by_refinement({gram_, penalty_, kept_, *rounded_}, sides.subspan(first, count),
                          std::span(solutions).subspan(first, count));
    });
    return solutions;
  }
  for (std::size_t k = 0; k < sides.size(); ++k) {
    PairVector& values = solutions[k] = select(sides[k]);
    substitute_forward(values.slice());
    substitute_backward(values.slice());
    if (!dependent_.empty()) values = spread(values);
  }
  return solutions;
}

NullSpace::NullSpace(const GramFactor& factor, const VectorView& metric, const Execution& execution)
    : factor_(&factor), metric_(metric) {
  const Index* dependent = factor.dependent().data();
  for (Index i = 0; i < std::ssize(factor.dependent()); ++i) {
    if ((factor.relation(i).hi().array() != 0).any()) used_.push_back(i);
  }
  MatrixXd basis(metric.size(), std::ssize(used_));
  lengths_.resize(basis.cols());
  Index k = 0;
  for (const Index i : used_) {
    basis.col(k) = factor.relation(i).hi().cwiseProduct(metric);
    basis(dependent[i], k) = -metric[dependent[i]];
    lengths_[k] = basis.col(k).cwiseAbs().maxCoeff();
    basis.col(k) /= lengths_[k];
    ++k;
  }
  basis_ = std::make_shared<Qr>(std::move(basis), Pivoting::none, execution);
}

void NullSpace::shorten(PairSlice values) const {
  if (used_.empty()) return;
  const Index size = metric_.size();
  const Index* dependent = factor_->dependent().data();
  // The amounts are found in float64 but applied in double-double, so their errors never change
  // the fit. A second round removes what the first left.
  for (int round = 0; round < 2; ++round) {
    const MatrixXd amounts = basis_->solve(ConstVector(values.hi, size).cwiseProduct(metric_));
    Index k = 0;
    for (const Index i : used_) {
      const double amount = amounts(k, 0) / lengths_[k];
      ++k;
      if (!std::isfinite(amount)) continue;
      add_multiple(values, {-amount}, factor_->relation(i).view(), size);
      values.set(dependent[i], values[dependent[i]] + amount);
    }
  }
}

}  // namespace lineal
