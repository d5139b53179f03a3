// Wide problems: b = A'u, where (AA' + penalty) u = y.

#include "solvers/dual.hpp"

#include "kernels/panel.hpp"
#include "lineal/dense_matrix.hpp"
#include "lineal/gram_factor.hpp"
#include "runtime/message.hpp"
#include "solvers/target_groups.hpp"

namespace lineal {
namespace {

/// The row along the root weights comes first, where the sample that picks a kernel will see it.
class ColumnsAsRows final : public RowSource {
 public:
  ColumnsAsRows(const Design& design, const VectorXd& scales, double first_row_scale)
      : design_(design), scales_(scales), first_row_scale_(first_row_scale) {}

  [[nodiscard]] Index rows() const override { return design_.features() + 1; }
  [[nodiscard]] Index cols() const override { return design_.rows(); }

  void pack(Range rows, Range cols, Panel& panel, Index panel_column) const override {
    require(panel_column % lanes == 0, "these rows must start a strip");
    const Index extra = rows.first == 0 ? 1 : 0;
    const Range features{rows.first + extra - 1, rows.count - extra};
    for (Index j = 0; j < cols.count; j += lanes) {
      const Index width = std::min(lanes, cols.count - j);
      double* strip = panel.column(panel_column + j);
      const Vec roots = load_first(&design_.root_weights()[cols.first + j], width);
      if (extra > 0) store(strip, roots * first_row_scale_);
      strip += extra * lanes;
      design_.x().read(
          cols.first + j, features.first,
          Eigen::Map<MatrixXd, 0, Eigen::OuterStride<>>(strip, width, features.count, lanes));
      for (Index feature = features.first; feature < features.end(); ++feature, strip += lanes) {
        store(strip,
              (load_first(strip, width) - design_.centre()[feature]) * roots * scales_[feature]);
      }
    }
  }

 private:
  const Design& design_;
  const VectorXd& scales_;
  double first_row_scale_;
};

/// Solves (AA' + penalty) u = y by the pseudo-inverse, for one penalty.
class DualSolver {
 public:
  DualSolver(const Problem& dual, const VectorXd& noise, double penalty, const Execution& execution)
      : units_(dual.units()),
        count_(dual.moments().rows()),
        factor_(dual.gram(), (penalty / count_ / units_.array() / units_.array()).min(0x1p900),
                VectorXd(dual.noise() + noise.cwiseQuotient(units_) / std::sqrt(count_)),
                dual.least_eigenvalue(), execution),
        null_space_(factor_, units_.cwiseInverse(), execution) {}

  [[nodiscard]] const GramFactor& factor() const { return factor_; }

  /// The part of y in the range of the matrix.
  [[nodiscard]] PairVector reachable(const VectorView& y) const {
    PairVector part(y.size());
    part.words.col(0) = y.cwiseProduct(units_);
    null_space_.shorten(part.slice());
    part.words.array().colwise() /= units_.array();
    return part;
  }

  [[nodiscard]] MatrixXd solve(MatrixXd y, const Execution& execution) const {
    const double flops = 16 * size_product(y.size(), y.rows());
    execution.for_ranges(y.cols(), 8, flops, [&](Range targets) {
      std::vector<PairVector> sides(targets.count);
      std::vector<PairView> views(targets.count);
      for (Index i = 0; i < targets.count; ++i) {
        sides[i] = reachable(y.col(targets.first + i));
        sides[i].words.array().colwise() /= units_.array();
        views[i] = sides[i].view();
      }
      Index k = targets.first;
      for (const PairVector& u : factor_.solve(views)) {
        y.col(k++) = u.hi().cwiseQuotient(units_) / count_;
      }
    });
    return y;
  }

 private:
  VectorXd units_;
  double count_;
  GramFactor factor_;
  NullSpace null_space_;
};

Moments moments_of_columns(const Design& design, const VectorXd& scales) {
  const Execution& execution = design.execution();
  const double norm = design.summary().norms(true).cwiseProduct(scales).norm();
  const double first_row_scale =
      design.fit_intercept() ? std::max(norm, 0.5) / std::sqrt(size_product(design.rows())) : 0;
  const ColumnsAsRows columns(design, scales, first_row_scale);
  return Moments::from_rows(columns, DenseMatrix(columns.rows()),
                            Weights(columns.rows(), nullptr, execution), execution);
}

VectorXd varying_inverses(const Design& design, const VectorXd& values) {
  const VectorXd norms = design.summary().norms(design.fit_intercept());
  return (norms.array() > 0).select(values.cwiseInverse(), 0.0);
}

}  // namespace

Dual::Dual(const Design& design, const VectorXd& penalty_scales,
           const std::optional<Moments>& known)
    : unit(unit_above(
          design.summary().norms(design.fit_intercept()).cwiseQuotient(penalty_scales).maxCoeff())),
      scales(varying_inverses(design, penalty_scales) / unit),
      problem(known ? *known : moments_of_columns(design, scales), false) {
  require(problem.features() == design.rows(), "the moments of the dual do not match the rows");
}

std::optional<LeastSquaresFit> solve_dual(const Design& design, const LeastSquaresOptions& options,
                                          const std::optional<Moments>& known) {
  LeastSquaresFit fit = start_fit(design, options);
  const Execution& execution = design.execution();
  const Index p = design.features();
  const VectorXd factors = penalty_factors(options, p);
  require((factors.array() > 0).all(), "penalty_factor must be positive for the dual solver");

  const auto [unit, scales, dual] = Dual(design, factors.cwiseSqrt(), known);
  const VectorXd norms = design.summary().norms(design.fit_intercept()).cwiseProduct(scales);
  const VectorXd column_noise = design.summary().rounding_noise().cwiseProduct(scales);
  const bool scales_clash =
      ((norms.array() > 0) && (norms.array() < 0x1p10 * (column_noise.maxCoeff() + 0x1p-44))).any();

  const VectorXd noise = design.root_weights() * column_noise.norm();
  // Forming A'u cancels heavily if AA' is ill conditioned, and refinement takes that error out.
  const bool well_conditioned = dual.moments().get(Moments::Header::passed_gate) != 0;
  const int rounds = well_conditioned ? 1 : 4;
  // What no column can reach would make u as large as 1 / penalty, only for A' to cancel it.
  std::optional<DualSolver> unpenalised;
  if (!well_conditioned && !scales_clash && !options.alpha.isZero(0))
    unpenalised.emplace(dual, noise, 0, execution);

  for (const auto& [alpha, targets] : targets_by_alpha(options, fit.coef.cols())) {
    const double penalty = alpha / design.weights().sum().hi / unit / unit;
    if (penalty > 0x1p400) {
      // The data no longer matters to the matrix, and the scaled penalty may have overflowed.
      fit.coef(Eigen::all, targets) =
          (factors * (alpha / design.weights().sum().hi)).cwiseInverse().asDiagonal() *
          design.transposed_times(design.targets()(Eigen::all, targets));
      continue;
    }
    const DualSolver solver(dual, noise, penalty, execution);
    const Index rank = solver.factor().rank();
    if (scales_clash && rank < design.weights().positive()) return std::nullopt;

    MatrixXd y = design.targets()(Eigen::all, targets);
    const VectorXd y_units = y.cwiseAbs().colwise().maxCoeff().unaryExpr(&unit_above);
    y *= y_units.cwiseInverse().asDiagonal();
    for (Index k = 0; unpenalised && k < y.cols(); ++k)
      y.col(k) = unpenalised->reachable(y.col(k)).hi();
    MatrixXd u = MatrixXd::Zero(y.rows(), y.cols());
    MatrixXd coef = MatrixXd::Zero(p, y.cols());
    for (int round = 0; round < rounds; ++round) {
      const MatrixXd step =
          solver.solve(round == 0 ? y : y - design.times(coef) - penalty * u, execution);
      u += step;
      coef += scales.asDiagonal() * (scales.asDiagonal() * design.transposed_times(step)).eval();
    }
    fit.coef(Eigen::all, targets) = coef * y_units.asDiagonal();
    if (alpha == 0) fit.rank = std::max<Index>(0, rank - (design.fit_intercept() ? 1 : 0));
  }
  finish_fit(design, fit);
  return fit;
}

}  // namespace lineal
