// Fits y = 3 + 2 t to a stream of timestamps, a batch at a time.

#include <cmath>
#include <iostream>
#include <lineal/dense_matrix.hpp>
#include <lineal/least_squares.hpp>

int main() {
  using namespace lineal;
  constexpr Index rows = 1000;
  const Execution execution;

  Moments moments(/*features=*/1, /*targets=*/1);
  for (int batch = 0; batch < 10; ++batch) {
    const double start = 1.7e9 + batch * rows;
    const VectorXd t = VectorXd::LinSpaced(rows, start, start + rows - 1);
    const VectorXd y = 3 + 2 * t.array();
    const Weights equal(rows, nullptr, execution);
    moments = moments + Moments::from_rows(DenseMatrix(t), DenseMatrix(y), equal, execution);
  }

  const LeastSquaresFit fit =
      solve_cholesky(Problem(moments, /*fit_intercept=*/true), {}, execution);
  std::cout << "y = " << fit.intercept[0] << " + " << fit.coef(0, 0) << " t\n";
  return std::abs(fit.intercept[0] - 3) < 1e-12 && fit.coef(0, 0) == 2 ? 0 : 1;
}
