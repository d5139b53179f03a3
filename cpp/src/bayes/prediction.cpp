#include "linalg/decompositions.hpp"
#include "lineal/bayes.hpp"
#include "runtime/message.hpp"

namespace lineal {

VectorXd variances_along(const Matrix& x, const VectorView& centre, const MatrixView& upper,
                         double unit, const Execution& execution) {
  const Index height = std::min<Index>(240, round_up(x.rows() / 2 + 1, 24));
  constexpr Index width = 32;
  const double inverse_unit = 1 / unit;
  const Index p = x.cols();
  require(centre.size() == p && upper.rows() == p && upper.cols() == p,
          "the posterior does not match the shape of ", x.label);
  require_memory(8 * size_product(x.rows()), "the predictive variances");
  VectorXd variances = VectorXd::Zero(x.rows());
  execution.for_ranges(x.rows(), height, size_product(x.rows(), p, p + 32), [&](Range rows) {
    MatrixXd block(rows.count, p);
    x.read(rows.first, 0, block);
    block.rowwise() -= centre.transpose();
    auto sums = variances.segment(rows.first, rows.count);
    for (Index left = 0; left < p; left += width) {
      const Index end = std::min(p, left + width);
      const MatrixXd part = product(block.leftCols(end), upper.block(0, left, end, end - left));
      for (Index j = 0; j < part.cols(); ++j) sums += (part.col(j) * inverse_unit).cwiseAbs2();
    }
    if (!std::isfinite(sums.sum())) x.require_finite(rows);
  });
  return variances;
}

}  // namespace lineal
