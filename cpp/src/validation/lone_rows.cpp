#include "validation/lone_rows.hpp"

#include <utility>

#include "linalg/decompositions.hpp"
#include "lineal/dense_matrix.hpp"
#include "validation/spectrum.hpp"

namespace lineal {

void refit_without(const LoneRows& lone, const Matrix& x, const Matrix& y, const Weights& weights,
                   bool fit_intercept, const VectorXd& alphas, const VectorXd& scales,
                   const Execution& execution,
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
      const Spectrum spectrum(problem, penalty_roots(problem, scales), chosen(band), execution);
      const MatrixXd loads = spectrum.loads(problem);
      for (Index k = 0; k < y.cols(); ++k) {
        const MatrixXd scaled = product(spectrum.basis, spectrum.coordinates(loads.col(k)));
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

}  // namespace lineal
