// From data and options to solvers, and from their coordinates back to the input's units.

#include "lineal/least_squares.hpp"
#include "penalized/radius.hpp"
#include "penalized/solver.hpp"
#include "runtime/message.hpp"

namespace lineal {
namespace {

// As in scikit-learn, the top of the path when no feature is correlated with the target.
constexpr double least_top = 1e-15;

void validate(const PenalizedOptions& options, const Schedule& schedule, Index features,
              Index targets) {
  LeastSquaresOptions{{}, options.penalty_factor, options.lower, options.upper}.validate(features,
                                                                                         targets);
  const bool plain = options.q == 1 && options.l1_ratio == 1 && options.lower.size() == 0;
  require(options.q > 0 && std::isfinite(options.q), "q must be finite and above zero");
  require(options.l1_ratio >= 0 && options.l1_ratio <= 1, "l1_ratio must be from 0 to 1");
  require(options.q == 1 || options.l1_ratio == 1, "either q or l1_ratio must be 1");
  require(plain || !options.joint, "joint targets take only the plain L1 penalty, with no bounds");
  require(options.tol >= 0, "tol must not be negative");
  require(
      options.start.size() == 0 || (options.start.rows() == features &&
                                    options.start.cols() == targets && options.start.allFinite()),
      "the start must be finite, with a row per feature and a column per target");
  require(schedule.values.allFinite() && (schedule.values.array() >= 0).all(),
          "alpha must be finite and not negative");
  require(schedule.kind != Schedule::Kind::radius ||
              (schedule.values.size() == 1 && targets == 1 && options.q >= 1),
          "a radius needs one target and q of 1 or more");
}

class PathFit {
 public:
  /// `target_lengths` are those of the centred targets.
  PathFit(const PenalizedOptions& options, const Schedule& schedule, const ColumnSummary& summary,
          bool fit_intercept, VectorXd target_lengths)
      : options_(options),
        schedule_(schedule),
        lengths_(summary.norms(fit_intercept)),
        scales_(summary.scales(options.scaling, fit_intercept)),
        target_lengths_(std::move(target_lengths)),
        width_(options.joint ? target_lengths_.size() : 1) {
    validate(options, schedule, lengths_.size(), targets());
    for (Index j = 0; j < lengths_.size(); ++j) {
      if (lengths_[j] > 0) {
        varying_.push_back(j);
      } else {
        lengths_[j] = 1;
      }
    }
  }

  [[nodiscard]] const VectorXd& lengths() const { return lengths_; }

  /// All but the intercepts.
  [[nodiscard]] PenalizedPath solve(const Columns& columns) {
    const Index size = schedule_.values.size() * targets();
    require_memory(8 * size_product(lengths_.size(), size), "the coefficients of the path");
    path_ = {schedule_.values, MatrixXd(lengths_.size(), size),
             VectorXd(size),   VectorXd(size),
             VectorXd(size),   VectorXd(size)};
    const Index count = targets() / width_;
    const Execution& execution = columns.execution();
    const int workers = execution.workers(
        count, 1000 * size_product(size, lengths_.size() + columns.origin().rows()));
    const bool shares = schedule_.kind == Schedule::Kind::shares;
    if (shares && count > 1) {
      VectorXd tops(count);
      execution.for_each(count, workers,
                         [&](Index k, int) { tops[k] = solver_for(columns, k).largest_alpha(); });
      scale_alphas(tops.maxCoeff());
    }
    execution.for_each(count, workers, [&](Index target, int /*worker*/) {
      Solver solver = solver_for(columns, target);
      if (shares && count == 1) scale_alphas(solver.largest_alpha());
      if (schedule_.kind == Schedule::Kind::radius) {
        constrain(solver, schedule_.values[0]);
      } else {
        follow(solver, target);
      }
    });
    return std::move(path_);
  }

 private:
  [[nodiscard]] Index targets() const { return target_lengths_.size(); }

  [[nodiscard]] double length_of(Index target) const {
    return target_lengths_.segment(target, width_).stableNorm();
  }
  [[nodiscard]] double unit_of(Index target) const {
    return length_of(target) > 0 ? length_of(target) : 1;
  }

  void scale_alphas(double top) { path_.alphas *= top > 0 ? top : least_top; }

  [[nodiscard]] Solver solver_for(const Columns& columns, Index target) const {
    const double unit = unit_of(target);
    MatrixXd start = MatrixXd::Zero(width_, lengths_.size());
    for (Index k = 0; k < width_ && options_.start.size() > 0; ++k) {
      for (const Index j : varying_)
        start(k, j) = options_.start(j, target + k) * lengths_[j] / unit;
    }
    return {columns.share(),
            Penalty(options_, scales_.cwiseQuotient(lengths_), lengths_, unit, width_),
            options_,
            varying_,
            columns.origin().middleCols(target, width_) / unit,
            length_of(target) / unit,
            std::move(start)};
  }

  void follow(Solver& solver, Index target) {
    const double unit = unit_of(target);
    const Penalty& penalty = solver.penalty();
    const auto record = [&](Index position, const MatrixXd& coef, const Solver::Outcome& outcome) {
      for (Index k = 0; k < width_; ++k) {
        const Index place = position * targets() + target + k;
        double* out = &path_.coef(0, place);
        for (Index j = 0; j < coef.cols(); ++j) out[j] = coef(k, j) * unit / lengths_[j];
        for (Index j = 0; j < options_.lower.size(); ++j) {
          out[j] = std::clamp(out[j], options_.lower[j], options_.upper[j]);
          if (coef(k, j) == penalty.lower(j)) out[j] = options_.lower[j];
          if (coef(k, j) == penalty.upper(j)) out[j] = options_.upper[j];
        }
        path_.gap[place] = outcome.gap * unit * unit;
        path_.rounds[place] = static_cast<double>(outcome.rounds);
        path_.violation[place] = outcome.violation;
      }
    };
    solver.follow({path_.alphas.data(), static_cast<std::size_t>(path_.alphas.size())}, record);
  }

  void constrain(Solver& solver, double radius) {
    const double q = options_.l1_ratio > 0 ? options_.q : 2;
    double rounds = 0;
    const auto excess_at = [&](double alpha) {
      path_.alphas[0] = alpha;
      follow(solver, 0);
      path_.rounds[0] = rounds += path_.rounds[0];
      double sum = 0;
      for (Index j = 0; j < lengths_.size(); ++j) {
        sum += std::pow(std::abs(path_.coef(j, 0)) * scales_[j], q) *
               (options_.penalty_factor.size() > 0 ? options_.penalty_factor[j] : 1);
      }
      return std::pow(sum / radius, 1 / q) - 1;
    };
    const double excess = meet_radius(excess_at, solver.largest_alpha(), q);
    // What the tolerance leaves over the radius is scaled away, where no bound forbids it.
    for (Index j = 0; excess > 0 && j < lengths_.size(); ++j) {
      double& coef = path_.coef(j, 0);
      coef /= 1 + excess;
      if (options_.lower.size() > 0) coef = std::clamp(coef, options_.lower[j], options_.upper[j]);
    }
  }

  const PenalizedOptions& options_;
  const Schedule& schedule_;
  VectorXd lengths_;
  VectorXd scales_;
  VectorXd target_lengths_;
  Index width_;
  std::vector<Index> varying_;
  PenalizedPath path_;
};

}  // namespace

PenalizedPath solve_path(const Problem& problem, const PenalizedOptions& options,
                         const Schedule& schedule, const Execution& execution) {
  const ColumnSummary targets = problem.moments().summary({problem.features(), problem.targets()});
  PathFit fit(options, schedule, problem.summary(), problem.fit_intercept(),
              targets.norms(problem.fit_intercept()));
  PenalizedPath path = fit.solve(*gram_columns(problem, fit.lengths(), execution));
  for (Index i = 0; i < path.coef.cols(); ++i) {
    const Index target = i % problem.targets();
    path.intercept[i] =
        problem.intercept(problem.to_scaled(path.coef.col(i), target).view(), target);
  }
  return path;
}

PenalizedPath solve_path(const Design& design, const PenalizedOptions& options,
                         const Schedule& schedule) {
  const Index targets = design.targets().cols();
  VectorXd target_lengths(targets);
  for (Index k = 0; k < targets; ++k) target_lengths[k] = design.targets().col(k).stableNorm();
  PathFit fit(options, schedule, design.summary(), design.fit_intercept(), target_lengths);
  const auto columns = design.x().is_sparse()
                           ? sparse_columns(design, fit.lengths())
                           : dense_columns(design, fit.lengths(), options.most_held);
  PenalizedPath path = fit.solve(*columns);
  for (Index i = 0; i < path.coef.cols(); i += targets) {
    path.intercept.segment(i, targets) = design.intercepts(path.coef.middleCols(i, targets));
  }
  return path;
}

}  // namespace lineal
