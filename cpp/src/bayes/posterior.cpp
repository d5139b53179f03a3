#include "bayes/evidence.hpp"
#include "bayes/relevance.hpp"
#include "kernels/pair_ops.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/decompositions.hpp"
#include "lineal/gram_factor.hpp"
#include "runtime/message.hpp"

namespace lineal {
namespace {

using Learn = BayesOptions::Learn;

/// The prior's precision for the scaled coefficients, up to a factor.
class Shape {
 public:
  Shape(const Problem& problem, const BayesOptions& options, const Execution& execution) {
    const Index p = problem.features();

    VectorXd factors = problem.summary()
                           .scales(options.scaling, problem.fit_intercept())
                           .cwiseQuotient(problem.units());
    if (options.learn != Learn::nothing) {
      for (Index j = 0; options.scaling != Scaling::none && j < p; ++j) {
        if (problem.gram()(j, j).hi == 0) factors[j] = 1;
      }
      factors /= factors.maxCoeff();
      diagonal_ = factors.cwiseAbs2();
    } else if (options.precision.cols() == 1) {
      diagonal_ = options.precision.col(0).cwiseProduct(factors).cwiseProduct(factors);
    } else {
      full_ = factors.asDiagonal() * options.precision * factors.asDiagonal();
      diagonal_ = full_.diagonal();
    }
    require(diagonal_.allFinite() && diagonal_.minCoeff() > 0,
            "the prior's precision is out of float64's range at the scale of X; use "
            "scaling='zscore'");
    if (full_.size() == 0) return;
    root_ = Cholesky::factor(
        p, [&](Index j, double* out) { std::copy_n(&full_(0, j), j + 1, out); }, execution);
    require(root_.has_value(), "prior_precision is not positive definite");
  }

  [[nodiscard]] const VectorXd& diagonal() const { return diagonal_; }

  /// Empty for a diagonal prior.
  [[nodiscard]] const MatrixXd& full() const { return full_; }

  /// The logarithm of the determinant once the diagonal is scaled to ones.
  [[nodiscard]] double log_correlation() const {
    double total = 0;
    for (Index j = 0; root_ && j < diagonal_.size(); ++j) {
      total += std::log((*root_)(j, j) * (*root_)(j, j) / diagonal_[j]);
    }
    return total;
  }

  /// Takes columns of one entry per feature to the basis in which the shape is the identity.
  void whiten(MatrixXd& columns, const Execution& execution) const {
    if (root_) {
      root_->solve_lower(columns, execution);
    } else {
      columns.array().colwise() /= diagonal_.array().sqrt();
    }
  }

 private:
  VectorXd diagonal_;
  MatrixXd full_;
  std::optional<Cholesky> root_;
};

/// One target, less what the prior's mean predicts.
struct Target {
  Target(const Problem& problem, const BayesOptions& options, Index k)
      : index(k),
        unit(problem.moments().unit(problem.features() + k)),
        mean(problem.to_scaled(options.mean.col(k), k)),
        cross(problem.cross(k), problem.features()) {
    add_multiple(cross.slice(), {-1}, problem.gram().times(mean.view()).view(), cross.size());
    const double weight = problem.moments().weight().hi;
    noise = {Noise::Kind::learnt,
             0,
             {},
             weight,
             problem.fit_intercept() ? weight - 1 : weight,
             float64_precision * float64_precision / 64};
    if (options.noise_prior) {
      noise.kind = Noise::Kind::averaged;
      noise.prior = {options.noise_prior->shape, options.noise_prior->rate / weight / unit / unit};
      require(noise.count + 2 * noise.prior.shape > 0,
              "sample_weight counts repeats of rows, and its sum is too small for noise_prior");
    } else if (options.noise_precision.size() > 0) {
      noise.kind = Noise::Kind::known;
      noise.given = 1 / (options.noise_precision[k] * unit * unit * weight);
    } else if (noise.count < 0.5) {
      require(problem.moments().rows() == 1, "sample_weight counts repeats of rows, but sums to ",
              weight, ", too few to learn the noise from; rescale it or give noise_precision");
      // One row says nothing of the noise, but a stream must be able to start with it.
      noise.kind = Noise::Kind::known;
      noise.given = 0x1p100;
    } else if (options.learn == Learn::nothing) {
      noise.kind = Noise::Kind::tied;
      noise.given = 1 / unit / unit;
    }
  }

  Index index;
  double unit;
  PairVector mean;
  PairVector cross;
  Noise noise{};
};

/// A root of the gram in the prior's metric, made bidiagonal. It comes from the exact factor,
/// because reducing the gram itself would keep half the digits.
class Reduction {
 public:
  Reduction(const Problem& problem, const Shape& shape, const std::vector<Target>& targets,
            const Execution& execution)
      : problem_(problem),
        factor_(problem, execution),
        explained_(explained_by(targets)),
        root_(whitened_root(shape, execution), explained_, execution) {
    for (const Index j : factor_.dependent()) {
      least_size_ = std::max(least_size_, 1e-20 * problem.gram()(j, j).hi / shape.diagonal()[j]);
    }
  }

  [[nodiscard]] Index rank() const { return factor_.rank(); }

  [[nodiscard]] Reduced of_target(Index k) const {
    const PairVector fitted = factor_.solve(problem_.cross(k));
    return {root_, explained_.col(k), problem_.scaled_error(fitted.view(), k).hi, least_size_};
  }

 private:
  [[nodiscard]] MatrixXd explained_by(const std::vector<Target>& targets) const {
    MatrixXd explained(rank(), targets.size());
    for (const Target& target : targets) {
      explained.col(target.index) = factor_.solve_lower(target.cross.view());
    }
    return explained;
  }

  /// Features x rank.
  [[nodiscard]] MatrixXd whitened_root(const Shape& shape, const Execution& execution) const {
    const MatrixXd upper = factor_.upper();
    const std::vector<Index>& kept = factor_.kept();
    const std::vector<Index>& dependent = factor_.dependent();
    MatrixXd relations(rank(), dependent.size());
    for (Index i = 0; i < relations.cols(); ++i) {
      for (Index k = 0; k < rank(); ++k) relations(k, i) = factor_.relation(i)[kept[k]].hi;
    }
    relations = product(upper, relations);
    MatrixXd root(problem_.features(), rank());
    for (Index k = 0; k < rank(); ++k) root.row(kept[k]) = upper.col(k).transpose();
    for (Index i = 0; i < relations.cols(); ++i)
      root.row(dependent[i]) = relations.col(i).transpose();
    shape.whiten(root, execution);
    return root;
  }

  const Problem& problem_;
  GramFactor factor_;
  MatrixXd explained_;
  Bidiagonal root_;
  double least_size_ = 0;
};

/// The kept features' gram plus `size` x a full shape, or else plus their penalties.
PairVector penalised_gram(PackedSymmetric gram, std::span<const Index> kept, const Shape& shape,
                          double size, const VectorXd& diagonal) {
  const Index count = std::ssize(kept);
  PairVector sum(count * (count + 1) / 2);
  for (Index j = 0; j < count; ++j) {
    const PairSlice row = sum.slice() + j * (j + 1) / 2;
    const PairView whole = gram.row(kept[j]);
    for (Index i = 0; i <= j; ++i) row.set(i, whole[kept[i]]);
    if (shape.full().size() == 0) {
      row.set(j, row[j] + diagonal[j]);
      continue;
    }
    // Rounding a stiff prior would swamp the data in the directions that it leaves free.
    for (Index i = 0; i <= j; ++i) row.set(i, row[i] + exact_product(size, shape.full()(i, j)));
  }
  return sum;
}

/// A feature with an infinite penalty is left out, which only a diagonal shape allows.
Posterior condition(const Problem& problem, const Shape& shape, const Target& target, double size,
                    const VectorXd& penalty, const Execution& execution) {
  const Index p = problem.features();
  std::vector<Index> kept;
  for (Index j = 0; j < p; ++j) {
    if (std::isfinite(penalty[j])) kept.push_back(j);
  }
  const Index count = std::ssize(kept);
  const VectorXd diagonal = penalty(kept);
  const PairVector sum = penalised_gram(problem.gram(), kept, shape, size, diagonal);
  PairVector cross(count);
  // The prior tells collinear columns apart, so only the arithmetic's own rounding limits the rank.
  VectorXd rounding(count);
  for (Index j = 0; j < count; ++j) {
    cross.set(j, target.cross[kept[j]]);
    rounding[j] = 0x1p-48 * std::sqrt(problem.gram()(kept[j], kept[j]).hi);
  }
  // A diagonal prior can only improve the conditioning, but a full one can spoil it.
  const double least_eigenvalue = shape.full().size() > 0 ? 0 : problem.least_eigenvalue();
  const GramFactor factor({sum.view(), count}, {}, rounding, least_eigenvalue, execution,
                          GramFactor::Goal::inverse);
  require(factor.rank() == count,
          "prior_precision is too small to tell the collinear columns of X apart; raise it");

  Posterior result;
  result.root = factor.inverse_lower(execution);
  const PairVector solved = factor.solve(cross.view());
  PairVector scaled = target.mean;
  double log_determinant = -shape.log_correlation();
  for (Index j = 0; j < count; ++j) {
    log_determinant -= 2 * std::log(result.root(j, j) * std::sqrt(diagonal[j]));
    scaled.set(kept[j], scaled[kept[j]] + solved[j]);
  }

  // The sum of r P r' over the rows r.
  const auto penalty_of = [&](const MatrixView& rows) {
    if (shape.full().size() > 0) return size * product(rows, shape.full()).cwiseProduct(rows).sum();
    double total = 0;
    for (Index j = 0; j < count; ++j) total += (rows.col(j) * diagonal[j]).dot(rows.col(j));
    return total;
  };
  result.effective_parameters += size_product(count) - penalty_of(result.root);
  const double error = problem.scaled_error(scaled.view(), target.index).hi +
                       penalty_of(MatrixXd(solved.hi().transpose()));
  if (count < p) {
    const MatrixXd small = std::exchange(result.root, MatrixXd::Zero(p, p));
    result.root(kept, kept) = small;
  }

  const Noise& noise = target.noise;
  const double deviation = std::sqrt(noise.spread(size, error)) * target.unit;
  result.coef = problem.from_scaled(scaled.view(), target.index);
  result.intercept = problem.intercept(scaled.view(), target.index);
  result.noise_deviation = deviation * std::sqrt(noise.weight);
  result.log_evidence = noise.log_evidence(size, error, log_determinant) -
                        noise.count * std::log(target.unit) -
                        (problem.fit_intercept() ? std::log(noise.weight) / 2 : 0);
  const double reference =
      noise.kind == Noise::Kind::averaged ? 1 / std::sqrt(noise.weight) : deviation;
  result.prior_precision.resize(p);
  for (Index j = 0; j < p; ++j) {
    const double unit = problem.moments().unit(j);
    result.root.col(j) *= deviation / unit;
    result.prior_precision[j] = penalty[j] * (unit / reference) * (unit / reference);
  }
  return result;
}

}  // namespace

void BayesOptions::validate(Index features, Index targets) const {
  require(features > 0, "a Bayesian fit needs a feature beside the intercept");
  require(learn != Learn::nothing || (precision.rows() == features &&
                                      (precision.cols() == 1 || precision.cols() == features)),
          "prior_precision must have one row per feature");
  require(mean.rows() == features && mean.cols() == targets,
          "prior_mean must have one value per feature and target");
  require(noise_precision.size() == 0 || noise_precision.size() == targets,
          "noise_precision must have one value per target");
}

std::vector<Posterior> solve_bayes(const Problem& problem, const BayesOptions& options,
                                   const Execution& execution) {
  const Index p = problem.features();
  const Index targets = problem.targets();
  options.validate(p, targets);
  require_memory(8 * size_product(p, p, 3 * targets + 8), "the posterior covariances");
  const Shape shape(problem, options, execution);
  std::vector<Target> prepared;
  prepared.reserve(targets);
  for (Index k = 0; k < targets; ++k) prepared.emplace_back(problem, options, k);
  std::optional<Reduction> reduction;
  if (options.learn != Learn::nothing ||
      (options.noise_precision.size() == 0 && !options.noise_prior)) {
    reduction.emplace(problem, shape, prepared, execution);
  }

  std::vector<Posterior> posteriors(targets);
  const int workers = execution.workers(targets, size_product(targets, p, p * p + 10'000));
  execution.for_each(targets, workers, [&](Index k, int) {
    const Target& target = prepared[k];
    const Noise& noise = target.noise;
    double size = noise.kind == Noise::Kind::averaged ? 1 / noise.weight
                                                      : noise.given * target.unit * target.unit;
    if (reduction && (options.learn != Learn::nothing || noise.kind == Noise::Kind::tied)) {
      size = best_size(reduction->of_target(k), noise);
    }
    VectorXd penalty = size * shape.diagonal();
    require(penalty.minCoeff() > 0 && (penalty.array() < 0x1p900).all(),
            "the ratio of prior_precision to noise_precision is out of float64's range");
    const bool converged = !reduction || options.learn != Learn::relevance ||
                           determine_relevance(problem.gram(), target.cross.view(),
                                               problem.scaled_error(target.mean.view(), k),
                                               reduction->rank(), noise, penalty, execution);
    posteriors[k] = condition(problem, shape, target, size, penalty, execution);
    posteriors[k].converged = converged;
  });
  return posteriors;
}

}  // namespace lineal
