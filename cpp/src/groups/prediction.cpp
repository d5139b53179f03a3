#include <limits>

#include "data/plain_rows.hpp"
#include "lineal/groups.hpp"
#include "runtime/message.hpp"

namespace lineal {

void predict_each(const Matrix& x, std::span<const Index> fit_of_row, const MatrixView& coef,
                  const VectorView& intercept, MatrixSlice out, const Execution& execution) {
  const Index targets = out.rows();
  require(coef.rows() == x.cols() && intercept.size() == coef.cols() && out.cols() == x.rows() &&
              std::ssize(fit_of_row) == x.rows() &&
              std::ranges::all_of(fit_of_row,
                                  [&](Index fit) { return (fit + 1) * targets <= coef.cols(); }),
          "the coefficients do not match the shape of ", x.label);
  for_panels(x, nullptr, execution, [&](Panel& panel, Range rows) {
    for (Index i = 0; i < rows.count; ++i) {
      const Index fit = fit_of_row[rows.first + i];
      if (fit < 0) out.col(rows.first + i).setConstant(std::numeric_limits<double>::quiet_NaN());
      for (Index k = 0; k < targets && fit >= 0; ++k) {
        const double* slopes = coef.col(fit * targets + k).data();
        Vec total{};
        for_vectors(x.cols(), [&](Index j, Index count) {
          total = multiply_add(load_first(panel.column(j) + i * lanes, count),
                               load_first(slopes + j, count), total);
        });
        out(k, rows.first + i) = sum_lanes(total) + intercept[fit * targets + k];
      }
    }
  });
}

}  // namespace lineal
