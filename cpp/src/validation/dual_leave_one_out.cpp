// With K = (AA' + penalty)^-1, the error of row i under the fit to the others is (K y)_i / K_ii.

#include "linalg/decompositions.hpp"
#include "runtime/message.hpp"
#include "solvers/dual.hpp"
#include "validation/spectrum.hpp"
#include "validation/tally.hpp"

namespace lineal {

LeaveOneOut leave_one_out(const Design& design, const LeaveOneOutOptions& options) {
  const Index n = design.rows();
  const VectorXd target_units =
      design.targets().cwiseAbs().colwise().maxCoeff().unaryExpr(&unit_above);
  Tally tally(options, design.weights(), target_units);
  require((options.penalty_factor.array() > 0).all(),
          "penalty_factor must be positive for the dual solver");
  const Dual whole(design, penalty_scales(options, design.summary(), design.fit_intercept()), {});
  const Problem& dual = whole.problem;
  const VectorXd inverse_units =
      Eigen::Map<const VectorXd>(dual.moments().get(Moments::Field::unit), n).cwiseInverse();
  const VectorXd roots =
      inverse_units / whole.unit / std::sqrt(design.weights().sum().hi * dual.moments().rows());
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
    MatrixXd inverse_diagonals = product(MatrixXd(basis.cwiseAbs2()), spectrum.gains);
    for (auto diagonal : inverse_diagonals.colwise()) {
      diagonal = (root.array() > 0).select(diagonal.cwiseInverse(), 0.0);
    }
    const Index count = std::ssize(band);
    const double flops = 2 * size_product(basis.size(), count, targets.cols());
    // Each target has sums of its own.
    design.execution().for_ranges(targets.cols(), targets_together(count), flops, [&](Range some) {
      const MatrixXd loads = transposed_product(basis, targets.middleCols(some.first, some.count));
      MatrixXd errors = product(basis, spectrum.coordinates(loads));
      for (Index i = 0; i < errors.cols(); ++i) {
        errors.col(i).array() *= inverse_diagonals.col(i % count).array();
        tally.add(0, errors.col(i), band[i % count], some.first + i / count, sums);
      }
    });
  }
  tally.fold(sums);
  LeaveOneOut result = tally.finish();
  result.dual = dual.moments();
  return result;
}

}  // namespace lineal
