// Row i's error under the fit to the others is its residual over one minus its leverage.

#include <map>
#include <mutex>
#include <numeric>

#include "kernels/product.hpp"
#include "kernels/tile.hpp"
#include "linalg/decompositions.hpp"
#include "lineal/dense_matrix.hpp"
#include "lineal/gram_factor.hpp"
#include "lineal/least_squares.hpp"
#include "lineal/validation.hpp"
#include "runtime/message.hpp"
#include "solvers/dual.hpp"
#include "solvers/target_groups.hpp"

namespace lineal {
namespace {

// One spectrum serves alphas that are at most this far apart, to about ten digits.
constexpr double widest_band = 1e12;

// Closer to a leverage of one than this, the formula has cancelled, and the row is refitted.
constexpr double least_slack = 0x1p-26;

/// The inverse of gram + alpha diag(roots)^2 for a band of alphas, as basis diag(gains) basis'.
///
/// The matrix at the middle alpha is factored as R'R, and the rest follows from the singular values
/// of diag(roots) / R. Those lie in [0, 1] whatever the scales and conditioning of the columns, so
/// nothing is lost to either.
struct Spectrum {
  /// `roots` and `basis` are in the problem's units.
  Spectrum(const Problem& problem, const VectorXd& roots, const VectorXd& alphas,
           const Execution& execution) {
    const double middle = std::sqrt(alphas.minCoeff()) * std::sqrt(alphas.maxCoeff());
    const VectorXd penalty_roots = (roots * std::sqrt(middle)).cwiseMin(0x1p200);
    // Past a moderate size, double-double would cost far more than its digits are worth to a score.
    const auto goal =
        problem.features() <= 600 ? GramFactor::Goal::inverse : GramFactor::Goal::solutions;
    const GramFactor factor(problem.gram(), penalty_roots.cwiseAbs2(), problem.noise(),
                            problem.well_conditioned(), execution, goal);
    const Index rank = factor.rank();
    require_memory(32 * size_product(rank, problem.features()), "leave-one-out");
    MatrixXd inverse = factor.inverse_lower(execution).transpose();
    // The penalty's share of the curvature along each column of the basis.
    VectorXd shares = VectorXd::Zero(rank);
    if (alphas.size() > 1) {
      MatrixXd weighted = inverse;
      for (Index i = 0; i < rank; ++i) weighted.row(i) *= penalty_roots[factor.kept()[i]];
      const Svd svd(weighted, false);
      shares = svd.values.cwiseAbs2().cwiseMin(1.0);
      inverse = product(inverse, svd.v);
    }
    basis = MatrixXd::Zero(problem.features(), rank);
    for (Index k = 0; k < rank; ++k) {
      for (Index i = 0; i < rank; ++i) basis(factor.kept()[i], k) = inverse(i, k);
    }
    gains.resize(rank, alphas.size());
    for (Index a = 0; a < alphas.size(); ++a) {
      gains.col(a) = (1 - shares.array() + alphas[a] / middle * shares.array()).inverse();
    }
  }

  /// The solution at each alpha, given the right side's products with the basis.
  [[nodiscard]] MatrixXd solve(const VectorView& loads) const {
    return product(basis, MatrixXd(loads.asDiagonal() * gains));
  }

  MatrixXd basis;
  MatrixXd gains;  ///< A column per alpha.
};

VectorXd checked_factors(const LeaveOneOutOptions& options, Index features) {
  const LeastSquaresOptions ridge{{}, options.penalty_factor, {}, {}};
  ridge.validate(features, 1);
  return penalty_factors(ridge, features);
}

/// Groups the positions of the alphas. `rows` are those that each band's basis must multiply.
std::vector<std::vector<Index>> bands_of(const VectorXd& alphas, Index size, Index rows) {
  std::vector<Index> order(alphas.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index a) { return alphas[a]; });
  // An SVD takes as long as about 50 factors, and cannot be interrupted.
  const bool share =
      size_product(alphas.size() - 1, 2 * size + rows) > size_product(100, size) || size <= 64;
  std::vector<std::vector<Index>> bands;
  for (const Index a : order) {
    if (bands.empty() || !share || alphas[a] > widest_band * alphas[bands.back().front()]) {
      bands.emplace_back();
    }
    bands.back().push_back(a);
  }
  return bands;
}

/// Collects sqrt(w_i / sum(w)) r_i, in each target's unit.
class Tally {
 public:
  Tally(const LeaveOneOutOptions& options, const Weights& weights, VectorXd units)
      : weights_(&weights), units_(std::move(units)), alphas_(options.alphas.size()) {
    require(options.alphas.allFinite() && (options.alphas.array() > 0).all(),
            "alphas must be finite and above zero for leave-one-out");
    require(weights.positive() > 1, "leave-one-out needs 2 rows or more, but there is 1 sample");
    totals_ = blank();
    if (!options.keep_residuals) return;
    require_memory(8 * size_product(weights.rows(), totals_.cols()), "the residuals of all alphas");
    residuals_.resize(weights.rows(), totals_.cols());
  }

  /// Sums of squares and of fourth powers, with a column per alpha for each target in turn.
  [[nodiscard]] MatrixXd blank() const { return MatrixXd::Zero(2, alphas_ * units_.size()); }

  /// Different rows may be added at once, to different sums.
  void add(Index first_row, const VectorView& errors, Index alpha, Index target, MatrixXd& sums) {
    const Index place = target * alphas_ + alpha;
    sums(0, place) += errors.squaredNorm();
    sums(1, place) += errors.cwiseAbs2().squaredNorm();
    for (Index i = 0; residuals_.size() > 0 && i < errors.size(); ++i) {
      const double share = (*weights_)[first_row + i] / weights_->sum().hi;
      residuals_(first_row + i, place) =
          share > 0 ? errors[i] * units_[target] / std::sqrt(share) : 0;
    }
  }

  void fold(const MatrixXd& sums) { totals_ += sums; }

  [[nodiscard]] LeaveOneOut finish() {
    const auto count = size_product(weights_->positive());
    LeaveOneOut result{MatrixXd(alphas_, units_.size()), MatrixXd(alphas_, units_.size()),
                       std::move(residuals_)};
    for (Index place = 0; place < totals_.cols(); ++place) {
      const double squares = totals_(0, place);
      const double excess = count * totals_(1, place) / squares / squares - 1;
      result.error(place) =
          std::sqrt(squares * weights_->sum().hi / count) * units_[place / alphas_];
      result.spread(place) = excess > 0 ? std::sqrt(excess / (count - 1)) : 0;
    }
    return result;
  }

 private:
  const Weights* weights_;
  VectorXd units_;
  Index alphas_;
  MatrixXd totals_;
  MatrixXd residuals_;
};

/// out = block x factors, where the block's height is a whole number of tiles. `upper` promises
/// that the factors are zero below the diagonal.
void multiply_block(const MatrixXd& block, Index depth, const Panel& factors, Index cols,
                    MatrixXd& out, bool upper = false) {
  constexpr Index piece = 256;
  out.setZero(block.rows(), round_up(cols, lanes));
  for (Index top = 0; top < depth; top += piece) {
    for (Index k = upper ? top : 0; k < cols; k += lanes) {
      const Index length = std::min(top + piece, upper ? std::min(depth, k + lanes) : depth) - top;
      for (Index i = 0; i < block.rows(); i += tile_vectors * lanes) {
        add_tile(factors.strip(k / lanes) + top * lanes, cols - k,
                 {&block(i, top), lanes, block.rows()}, tile_vectors, length,
                 {&out(i, k), out.rows(), lanes});
      }
    }
  }
}

/// The square roots of the penalties at alpha = 1, in the problem's units.
VectorXd roots_for(const Problem& problem, const VectorXd& factors, const VectorXd& scales) {
  VectorXd roots(factors.size());
  const Moments& moments = problem.moments();
  for (Index j = 0; j < roots.size(); ++j) {
    roots[j] = std::sqrt(factors[j] / moments.weight().hi) * (scales[j] / moments.unit(j));
  }
  return roots;
}

/// The covariance of each target (columns) with each vector of the basis (rows).
MatrixXd loads_of(const Problem& problem, const Spectrum& spectrum) {
  MatrixXd cross(problem.features(), problem.targets());
  for (Index k = 0; k < cross.cols(); ++k) {
    std::copy_n(problem.cross(k).hi, cross.rows(), cross.col(k).data());
  }
  return transposed_product(spectrum.basis, cross);
}

/// The positions of the alphas at which a row all but alone determines some direction, as an
/// outlier or a category of one does.
using LoneRows = std::map<Index, std::vector<Index>>;

/// Calls report(row, position of the alpha, target, error) from a fit to all other rows.
void refit_without(const LoneRows& lone, const Matrix& x, const Matrix& y, const Weights& weights,
                   bool fit_intercept, const VectorXd& alphas, const VectorXd& factors,
                   const VectorXd& scales, const Execution& execution,
                   const std::function<void(Index, Index, Index, double)>& report) {
  MatrixXd lone_x(lone.size(), x.cols());
  MatrixXd lone_y(lone.size(), y.cols());
  VectorXd lone_weights(lone.size());
  VectorXd other_weights(x.rows());
  for (Index i = 0; i < x.rows(); ++i) other_weights[i] = weights[i];
  Index i = 0;
  for (const auto& [row, positions] : lone) {
    x.read(row, 0, lone_x.middleRows(i, 1));
    y.read(row, 0, lone_y.middleRows(i, 1));
    lone_weights[i++] = std::exchange(other_weights[row], 0);
  }
  const auto moments_of = [&](const Matrix& features, const Matrix& targets, const VectorXd& w) {
    return Moments::from_rows(features, targets, {w.size(), w.data(), execution}, execution);
  };
  const Moments others = moments_of(x, y, other_weights);
  i = 0;
  for (const auto& [row, positions] : lone) {
    VectorXd kept = lone_weights;
    kept[i] = 0;
    const Problem problem(others + moments_of(DenseMatrix(lone_x), DenseMatrix(lone_y), kept),
                          fit_intercept);
    const VectorXd chosen = alphas(positions);
    for (const std::vector<Index>& band : bands_of(chosen, x.cols(), 0)) {
      execution.checkpoint();
      const Spectrum spectrum(problem, roots_for(problem, factors, scales), chosen(band),
                              execution);
      const MatrixXd loads = loads_of(problem, spectrum);
      for (Index k = 0; k < y.cols(); ++k) {
        const MatrixXd scaled = spectrum.solve(loads.col(k));
        for (Index a = 0; a < scaled.cols(); ++a) {
          PairVector coef(x.cols());
          coef.words.col(0) = scaled.col(a);
          const double fitted = problem.intercept(coef.view(), k) +
                                lone_x.row(i).dot(problem.from_scaled(coef.view(), k));
          report(row, positions[band[a]], k, lone_y(i, k) - fitted);
        }
      }
    }
    ++i;
  }
}

}  // namespace

LeaveOneOut leave_one_out(const Problem& problem, const Matrix& x, const Matrix& y,
                          const Weights& weights, const LeaveOneOutOptions& options,
                          const Execution& execution) {
  const Index p = problem.features();
  const Index targets = problem.targets();
  require(
      x.cols() == p && y.cols() == targets && y.rows() == x.rows() && weights.rows() == x.rows(),
      "the rows do not match their moments");
  const Moments& moments = problem.moments();
  const Eigen::Map<const VectorXd> units(moments.get(Moments::Field::unit), p + targets);
  const VectorXd centres =
      moments.summary({0, p + targets}).origins(Scaling::zscore, problem.fit_intercept());
  Tally tally(options, weights, units.tail(targets));
  const VectorXd factors = checked_factors(options, p);
  const VectorXd scales = problem.summary().scales(options.scaling, problem.fit_intercept());
  const VectorXd roots = roots_for(problem, factors, scales);
  LoneRows lone;
  std::mutex lone_mutex;

  for (const std::vector<Index>& band : bands_of(options.alphas, p, x.rows())) {
    const Index count = std::ssize(band);
    const Spectrum spectrum(problem, roots, options.alphas(band), execution);
    const Index rank = spectrum.basis.cols();
    const MatrixXd loads = loads_of(problem, spectrum);
    const Panel basis = pack_whole(spectrum.basis);
    const Panel gains = pack_whole(spectrum.gains);
    require_memory(8 * size_product(targets, rank + lanes, count + lanes), "leave-one-out");
    std::vector<Panel> fits;
    fits.reserve(targets);
    for (Index k = 0; k < targets; ++k) {
      fits.push_back(pack_whole(MatrixXd(loads.col(k).asDiagonal() * spectrum.gains)));
    }

    // An odd number of vectors keeps the columns of a block out of each other's cache sets.
    constexpr Index height = 120;
    constexpr Index task_rows = 16 * height;
    const Index tasks = ceil_divide(x.rows(), task_rows);
    const int workers =
        execution.workers(tasks, 2 * size_product(x.rows(), p + 16, p + count * (targets + 1)));
    std::vector<MatrixXd> sums(Execution::reduction_slots(workers));
    const auto compute = [&](Index task, int /*worker*/, int slot) {
      sums[slot] = tally.blank();
      MatrixXd block = MatrixXd::Zero(height, p + targets);
      MatrixXd projected;
      MatrixXd squared;
      MatrixXd slack;
      MatrixXd fitted;
      VectorXd root(height);
      const Index end = std::min(x.rows(), (task + 1) * task_rows);
      for (Index top = task * task_rows; top < end; top += height) {
        execution.checkpoint();
        const Index rows = std::min(height, end - top);
        x.read(top, 0, block.topLeftCorner(rows, p));
        y.read(top, 0, block.topRightCorner(rows, targets));
        for (Index i = 0; i < height; ++i) {
          root[i] = i < rows ? std::sqrt(weights[top + i] / moments.weight().hi) : 0;
        }
        for (Index j = 0; j < block.cols(); ++j) {
          block.col(j) = (block.col(j).array() - centres[j]) * root.array() * (1 / units[j]);
        }
        multiply_block(block, p, basis, rank, projected, count == 1 && rank == p);
        squared = projected.cwiseAbs2();
        multiply_block(squared, rank, gains, count, slack);
        const VectorXd rest = 1 - root.array().square() * (problem.fit_intercept() ? 1 : 0);
        for (Index a = 0; a < count; ++a) slack.col(a) = rest - slack.col(a);
        const bool any_lone = slack.leftCols(count).minCoeff() < least_slack;
        for (Index place = 0; any_lone && place < height * count; ++place) {
          if (slack(place) >= least_slack) continue;
          slack(place) = std::numeric_limits<double>::infinity();
          const std::scoped_lock lock(lone_mutex);
          lone[top + place % height].push_back(band[place / height]);
        }
        for (Index k = 0; k < targets; ++k) {
          multiply_block(projected, rank, fits[k], count, fitted);
          for (Index a = 0; a < count; ++a) {
            fitted.col(a) = (block.col(p + k) - fitted.col(a)).cwiseQuotient(slack.col(a));
            tally.add(top, fitted.col(a).head(rows), band[a], k, sums[slot]);
          }
        }
      }
    };
    execution.reduce(tasks, workers, compute, [&](int slot) { tally.fold(sums[slot]); });
  }
  if (lone.empty()) return tally.finish();

  MatrixXd sums = tally.blank();
  refit_without(lone, x, y, weights, problem.fit_intercept(), options.alphas, factors, scales,
                execution, [&](Index row, Index alpha, Index target, double error) {
                  const double root = std::sqrt(weights[row] / moments.weight().hi);
                  tally.add(row, VectorXd::Constant(1, error / units[p + target] * root), alpha,
                            target, sums);
                });
  tally.fold(sums);
  return tally.finish();
}

// With K = (AA' + penalty)^-1, the error of row i is (K y)_i / K_ii.
LeaveOneOut leave_one_out(const Design& design, const LeaveOneOutOptions& options) {
  const Index n = design.rows();
  const ColumnSummary& summary = design.summary();
  const VectorXd target_units =
      design.targets().cwiseAbs().colwise().maxCoeff().unaryExpr(&unit_above);
  Tally tally(options, design.weights(), target_units);
  const VectorXd factors = checked_factors(options, design.features());
  require((factors.array() > 0).all(), "penalty_factor must be positive for the dual solver");

  const VectorXd norms = summary.norms(design.fit_intercept());
  VectorXd scales =
      factors.cwiseSqrt().cwiseProduct(summary.scales(options.scaling, design.fit_intercept()));
  scales = (norms.array() > 0).select(scales.cwiseInverse(), 0.0);
  const double unit = unit_above(norms.cwiseProduct(scales).maxCoeff());
  const Problem dual = dual_problem(design, scales / unit);
  const VectorXd inverse_units =
      Eigen::Map<const VectorXd>(dual.moments().get(Moments::Field::unit), n).cwiseInverse();
  const VectorXd roots =
      inverse_units / unit / std::sqrt(design.weights().sum().hi * dual.moments().rows());
  const MatrixXd targets = design.targets() * target_units.cwiseInverse().asDiagonal();

  MatrixXd sums = tally.blank();
  const VectorXd& root = design.root_weights();
  for (const std::vector<Index>& band : bands_of(options.alphas, n, 0)) {
    design.execution().checkpoint();
    Spectrum spectrum(dual, roots, options.alphas(band), design.execution());
    MatrixXd& basis = spectrum.basis;
    basis = inverse_units.asDiagonal() * basis;
    for (Index k = 0; design.fit_intercept() && k < basis.cols(); ++k) {
      basis.col(k) -= root * root.dot(basis.col(k));
    }
    const MatrixXd loads = transposed_product(basis, targets);
    const MatrixXd diagonals = product(MatrixXd(basis.cwiseAbs2()), spectrum.gains);
    for (Index k = 0; k < targets.cols(); ++k) {
      const MatrixXd solved = spectrum.solve(loads.col(k));
      for (Index a = 0; a < solved.cols(); ++a) {
        const VectorXd errors =
            (root.array() > 0).select(solved.col(a).cwiseQuotient(diagonals.col(a)), 0.0);
        tally.add(0, errors, band[a], k, sums);
      }
    }
  }
  tally.fold(sums);
  return tally.finish();
}

}  // namespace lineal
