// Sparse least squares and ridge: how to scale the columns for LSMR, which fits can share its
// passes, and the correction to the least norm in the input's units.

#include <algorithm>
#include <random>

#include "runtime/message.hpp"
#include "solvers/lsmr.hpp"
#include "solvers/target_groups.hpp"

namespace lineal {
namespace {

/// The least, median and greatest of the columns' norms that are not zero.
struct NormRange {
  explicit NormRange(const VectorXd& norms) {
    // Empty columns come at random, so they are passed over without a branch.
    std::vector<double> sizes(norms.size() + 1);
    std::size_t found = 0;
    for (const double norm : norms) {
      sizes[found] = norm;
      found += static_cast<std::size_t>(norm > 0);
    }
    sizes.resize(found);
    if (sizes.empty()) return;
    least = VectorXd::Map(sizes.data(), std::ssize(sizes)).minCoeff();
    most = norms.maxCoeff();
    // The median of a sample will do.
    const std::size_t stride = sizes.size() / 256 + 1;
    const std::size_t count = sizes.size() / stride;
    for (std::size_t k = 0; k < count; ++k) sizes[k] = sizes[k * stride];
    sizes.resize(count);
    std::ranges::nth_element(sizes, sizes.begin() + std::ssize(sizes) / 2);
    median = sizes[count / 2];
  }

  /// Once a penalty adds root^2 to each square.
  [[nodiscard]] NormRange damped(double root) const {
    NormRange range = *this;
    for (double* norm : {&range.least, &range.median, &range.most}) *norm = std::hypot(*norm, root);
    return range;
  }

  /// Columns within this factor of the median share its scale. One scale for all leads straight to
  /// the least norm, and keeps a penalty from spreading the spectrum. That matters most if wide.
  [[nodiscard]] double reach(bool wide) const { return wide ? 1000 : (most < 8 * least ? 8 : 1); }
  [[nodiscard]] bool is_small(double norm, bool wide) const { return norm < median / reach(wide); }
  [[nodiscard]] bool is_large(double norm, bool wide) const { return norm > median * reach(wide); }
  [[nodiscard]] bool is_even(bool wide) const {
    return !is_small(least, wide) && !is_large(most, wide);
  }

  double least = 1;
  double median = 1;
  double most = 1;
};

class IterativeFit {
 public:
  IterativeFit(const Design& design, const SparseMatrix& x, const LeastSquaresOptions& options,
               LsmrLimits limits)
      : fit(start_fit(design, options)),
        design_(design),
        x_(x),
        options_(options),
        limits_(limits),
        wide_(design.features() > design.rows()),
        norms_(design.summary().norms(design.fit_intercept())),
        factor_roots_(penalty_factors(options, design.features()).cwiseSqrt()) {}

  /// Makes the fits whose penalty is a multiple of the identity once the columns are divided by
  /// the factors' roots, if that leaves them of like size. Returns the other alphas and targets.
  [[nodiscard]] auto solve_even_penalties() {
    auto groups = targets_by_alpha(options_, fit.coef.cols());
    if (options_.alpha.isZero(0) || !(factor_roots_.array() > 0).all()) return groups;
    const NormRange range(norms_.cwiseQuotient(factor_roots_));
    std::vector<Index> targets;
    std::erase_if(groups, [&](const auto& group) {
      const double root = root_of(group.first);
      const bool even =
          root > 0 && root < 0x1p200 * range.median && range.damped(root).is_even(wide_);
      if (even) targets.insert(targets.end(), group.second.begin(), group.second.end());
      return even;
    });
    if (targets.empty()) return groups;
    const VectorXd scales = unless_constant((range.median * factor_roots_).cwiseInverse());
    solve(solver_for(scales), scales, targets, 1 / range.median);
    return groups;
  }

  void solve_uneven_penalty(double alpha, const std::vector<Index>& targets) {
    const VectorXd roots = factor_roots_ * root_of(alpha);
    const VectorXd scales =
        scales_for(norms_.binaryExpr(roots, [](double a, double b) { return std::hypot(a, b); }));
    solve(solver_for(scales, roots.cwiseProduct(scales)), scales, targets, 0);
  }

  /// With one scale for all columns, if that can give the fit. Returns whether it did.
  [[nodiscard]] bool solve_even(const std::vector<Index>& targets) {
    const NormRange range(norms_);
    // Wide data seldom needs its smallest columns, and scaling them up costs many solves.
    if (!range.is_even(wide_) && (!wide_ || range.is_large(range.most, wide_))) return false;
    const VectorXd scales = unless_constant(VectorXd::Constant(norms_.size(), 1 / range.median));
    solve(solver_for(scales), scales, targets, 0);
    return range.is_even(wide_) || std::ranges::all_of(targets, [&](Index k) {
             const auto target = design_.targets().col(k);
             const VectorXd pull =
                 design_.transposed_times(target - design_.times(fit.coef.col(k)));
             return (pull.array().abs() <= 1e-10 * target.stableNorm() * norms_.array()).all();
           });
  }

  void solve_uneven(const std::vector<Index>& targets) {
    const VectorXd scales = scales_for(norms_);
    const Lsmr solver = solver_for(scales);
    for_each(std::ssize(targets), [&](Index task, bool& converged) {
      const Index k = targets[task];
      VectorXd x = solver.solve(design_.targets().col(k), VectorXd::Zero(1), converged);
      shorten(solver, scales, x, converged);
      fit.coef.col(k) = scales.cwiseProduct(x);
    });
  }

  /// Those whose penalty does not rule out a direction in which the data barely varies.
  [[nodiscard]] std::vector<Index> undamped_targets() const {
    const double typical =
        norms_.cwiseQuotient(factor_roots_).stableNorm() / std::sqrt(size_product(norms_.size()));
    std::vector<Index> targets;
    for (Index k = 0; k < fit.coef.cols(); ++k) {
      if (!(root_of(options_.alpha_of(k)) >= typical / 64)) targets.push_back(k);
    }
    return targets;
  }

  /// Whether the finished fit leaves nothing of a target, so that it has missed no direction.
  [[nodiscard]] bool is_perfect(Index k) const {
    return std::isnormal(fit.rss[k]) &&
           root_of(fit.rss[k]) <= 1e-13 * design_.targets().col(k).stableNorm();
  }

  LeastSquaresFit fit;

 private:
  /// From a weighted sum of squares, or a penalty on one, to a root mean square.
  [[nodiscard]] double root_of(double sum) const {
    return std::sqrt(sum / design_.weights().sum().hi);
  }

  [[nodiscard]] VectorXd unless_constant(const VectorXd& scales) const {
    return (norms_.array() > 0).select(scales, 0.0);
  }

  /// Scales that give each column a norm near one.
  [[nodiscard]] VectorXd scales_for(const VectorXd& norms) const {
    const NormRange range(unless_constant(norms));
    return unless_constant(norms.unaryExpr([&](double norm) {
      return 1 / (range.is_small(norm, wide_) || range.is_large(norm, wide_) ? norm : range.median);
    }));
  }

  [[nodiscard]] Lsmr solver_for(const VectorXd& scales, VectorXd damping = {}) const {
    const bool by_row = x_.is_best_by_row() || damping.size() > 0;
    return {{design_, x_, scales, by_row}, std::move(damping), limits_};
  }

  /// Fits these targets, each with its penalty's root times `root_scale`. Equal targets, as along
  /// a path, share their passes.
  void solve(const Lsmr& solver, const VectorXd& scales, std::vector<Index> targets,
             double root_scale) {
    const auto precedes = [&](Index a, Index b) {
      return std::ranges::lexicographical_compare(design_.targets().col(a),
                                                  design_.targets().col(b));
    };
    std::map<Index, std::vector<Index>, decltype(precedes)> copies(precedes);
    for (const Index k : targets) copies[k].push_back(k);
    targets.clear();
    for (const auto& entry : copies) targets.push_back(entry.first);
    for_each(std::ssize(targets), [&](Index task, bool& converged) {
      const std::vector<Index>& same = copies.at(targets[task]);
      VectorXd roots(same.size());
      for (Index i = 0; i < roots.size(); ++i) {
        roots[i] = root_scale > 0 ? root_of(options_.alpha_of(same[i])) * root_scale : 0;
      }
      const MatrixXd x = solver.solve(design_.targets().col(same[0]), roots, converged);
      for (Index i = 0; i < x.cols(); ++i) fit.coef.col(same[i]) = scales.cwiseProduct(x.col(i));
    });
  }

  /// Runs body(task, converged) for each task.
  void for_each(Index tasks, const std::function<void(Index, bool&)>& body) {
    const Execution& execution = design_.execution();
    std::atomic<bool> failed = false;
    const int workers = execution.workers(tasks, 1000 * x_.stored() * size_product(tasks));
    execution.for_each(tasks, workers, [&](Index task, int /*worker*/) {
      bool converged = true;
      body(task, converged);
      if (!converged) failed = true;
    });
    if (failed) fit.converged = false;
  }

  /// Moves x along the null space to where |scales x| is least, by conjugate gradients.
  void shorten(const Lsmr& solver, const VectorXd& scales, VectorXd& x, bool& converged) const {
    constexpr int limit = 500;
    constexpr double noise = 1e-9;
    const auto null_part = [&](const VectorXd& v) -> VectorXd {
      const VectorXd image = design_.times(scales.cwiseProduct(v));
      return v - solver.solve(image, VectorXd::Zero(1), converged);
    };
    // An irregular vector shows which columns depend on others. The rest would only add noise.
    VectorXd probe(x.size());
    std::minstd_rand generator;  // NOLINT(bugprone-random-generator-seed): results must repeat.
    for (double& value : probe) value = static_cast<double>(generator()) * 0x1p-30 - 1;
    VectorXd metric = (null_part(probe).array().abs() > noise).select(scales, 0.0);
    if (metric.isZero(0)) return;
    metric = (metric / metric.maxCoeff()).cwiseAbs2();
    const double unit = unit_above(x.cwiseAbs().maxCoeff());
    x /= unit;
    VectorXd direction = VectorXd::Zero(x.size());
    double previous = 1;
    for (int iteration = 0; converged; ++iteration) {
      const VectorXd full = metric.cwiseProduct(x);
      const VectorXd gradient = null_part(full);
      if (gradient.norm() <= noise * full.norm()) break;
      // Projecting again keeps the first projection's error from growing into a change of the fit.
      direction = null_part(gradient.squaredNorm() / previous * direction - gradient);
      if (direction.norm() < gradient.norm() / 2) break;
      previous = gradient.squaredNorm();
      x -= full.dot(direction) / direction.dot(metric.cwiseProduct(direction)) * direction;
      if (iteration == limit) converged = false;
    }
    x *= unit;
  }

  const Design& design_;
  const SparseMatrix& x_;
  const LeastSquaresOptions& options_;
  LsmrLimits limits_;
  bool wide_;
  VectorXd norms_;
  VectorXd factor_roots_;
};

const SparseMatrix& sparse_features(const Design& design) {
  const auto* x = dynamic_cast<const SparseMatrix*>(&design.x());
  require(x != nullptr, "the iterative solver takes only sparse features");
  return *x;
}

/// The operations that take as long as the dual, or for tall data the moments and their factor.
double direct_cost(const SparseMatrix& x) {
  const Index n = x.rows();
  const Index p = x.cols();
  if (p > n) return size_product(n, p, n + 400);
  const double scattered = 200 * x.stored() * (x.stored() / size_product(n) + 4);
  return size_product(p, p, p) + std::min(scattered, size_product(n, p, p));
}

}  // namespace

LeastSquaresFit solve_lsmr(const Design& design, const LeastSquaresOptions& options) {
  const Index rank =
      options.alpha.isZero(0) ? std::min(design.rows(), design.features()) : design.features();
  IterativeFit fitter(design, sparse_features(design), options, {1e-13, 1000 + 20 * rank});
  for (const auto& [alpha, targets] : fitter.solve_even_penalties()) {
    if (alpha > 0) {
      fitter.solve_uneven_penalty(alpha, targets);
    } else if (!fitter.solve_even(targets)) {
      fitter.solve_uneven(targets);
    }
  }
  finish_fit(design, fitter.fit);
  return std::move(fitter.fit);
}

std::optional<LeastSquaresFit> try_lsmr(const Design& design, const LeastSquaresOptions& options) {
  const SparseMatrix& x = sparse_features(design);
  const Index targets = design.targets().cols();
  options.validate(x.cols(), targets);
  // The passes that take as long as a direct fit, for each target that needs its own.
  const double passes = direct_cost(x) / (100 * x.stored() + 1) *
                        size_product(targets_by_alpha(options, targets).size()) /
                        size_product(targets);
  if (passes < 20) return std::nullopt;
  IterativeFit fitter(design, x, options, {0x1p-49, static_cast<Index>(std::min(passes, 500.0))});
  const std::vector<Index> undamped = fitter.undamped_targets();
  if (!undamped.empty() && x.cols() <= x.rows()) return std::nullopt;
  for (const auto& [alpha, group] : fitter.solve_even_penalties()) {
    if (alpha > 0 || !fitter.solve_even(group)) return std::nullopt;
  }
  finish_fit(design, fitter.fit);
  const auto is_perfect = [&](Index k) { return fitter.is_perfect(k); };
  if (!fitter.fit.converged || !std::ranges::all_of(undamped, is_perfect)) return std::nullopt;
  return std::move(fitter.fit);
}

}  // namespace lineal
