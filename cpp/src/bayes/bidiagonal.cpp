// Householder's reduction. Memory limits it, so each step reads the matrix only once: the
// reflection from the right is found during the pass that applies the one from the left, and is
// applied during the next.

#include "bayes/bidiagonal.hpp"

#include "kernels/pair_ops.hpp"
#include "lineal/column_summary.hpp"

namespace lineal {
namespace {

/// I - factor w w', which takes a vector to (image, 0, 0, ...). w[0] is one.
struct Reflection {
  /// Overwrites the vector with w.
  explicit Reflection(VectorSlice vector) : image(vector[0]) {
    const double norm = vector.norm();
    // Beside a largest entry near one, less than this is nothing, and its square would underflow.
    if (norm > 0x1p-480) {
      image = std::copysign(norm, -vector[0]);
      divisor = vector[0] - image;
      factor = -divisor / image;
      vector /= divisor;
    }
    vector[0] = 1;
  }

  double image;
  double divisor = 1;
  double factor = 0;
};

/// The vectors of one step. They are zero above the rows that it may change.
struct Step {
  const double* owed;  // The last reflection from the right takes a multiple of it off each column.
  const double* left;
  double left_factor;
  Index row;
  Index end;
};

/// Updates `Count` columns. `entries` gives their multiples of `owed`, and gets their entries in
/// the step's row. Adds the columns times those entries to `sums`.
template <Index Count>
void update_columns(Step step, double* columns, double* entries, double* sums) {
  const Index first = step.row / lanes * lanes;
  std::array<Vec, Count> owed;
  std::array<Vec, Count> dots{};
  unroll<Count>([&](Index c) { owed[c] = broadcast(-entries[c]); });
  for (Index i = first; i < step.end; i += lanes) {
    const Vec debt = load(step.owed + i);
    const Vec left = load(step.left + i);
    unroll<Count>([&](Index c) {
      const Vec values = multiply_add(owed[c], debt, load(columns + c * step.end + i));
      store(columns + c * step.end + i, values);
      dots[c] = multiply_add(values, left, dots[c]);
    });
  }
  std::array<Vec, Count> weights;
  unroll<Count>([&](Index c) {
    dots[c] = broadcast(-step.left_factor * sum_lanes(dots[c]));
    entries[c] = columns[c * step.end + step.row] + dots[c][0];
    weights[c] = broadcast(entries[c]);
  });
  for (Index i = first; i < step.end; i += lanes) {
    const Vec left = load(step.left + i);
    Vec sum = load(sums + i);
    unroll<Count>([&](Index c) {
      const Vec values = multiply_add(dots[c], left, load(columns + c * step.end + i));
      store(columns + c * step.end + i, values);
      sum = multiply_add(values, weights[c], sum);
    });
    store(sums + i, sum);
  }
}

}  // namespace

Bidiagonal::Bidiagonal(MatrixXd a, MatrixXd& vectors, const Execution& execution)
    : diagonal(a.cols()), beside(VectorXd::Zero(a.cols())) {
  constexpr Index together = 2;
  const Index size = a.cols();
  if (size == 0) return;
  const double unit = unit_above(a.cwiseAbs().maxCoeff());
  const Index end = round_up(a.rows(), lanes);
  a /= unit;
  a.conservativeResizeLike(MatrixXd::Zero(end, size));
  // A part keeps the same columns from step to step, and so in its own thread's cache.
  const Index parts = a.size() < 0x8000 ? 1 : (a.size() < 0x200000 ? 2 : 8);
  constexpr Index run = 8 * together;
  MatrixXd sums(end, parts);
  VectorXd owed = VectorXd::Zero(end);
  VectorXd left = VectorXd::Zero(end);
  VectorXd right = VectorXd::Zero(size);
  for (Index k = 0; k < size; ++k) {
    execution.checkpoint();
    left.tail(end - k) = a.col(k).tail(end - k) - right[k] * owed.tail(end - k);
    const Reflection from_left(left.tail(end - k));
    diagonal[k] = from_left.image * unit;
    const Index rest = size - k - 1;
    if (rest == 0) break;

    const Step step{owed.data(), left.data(), from_left.factor, k, end};
    const int workers = execution.workers(parts, 40 * size_product(end - k, rest));
    execution.for_each(parts, workers, [&](Index part, int /*worker*/) {
      sums.col(part).setZero();
      for (Index start = part * run; start < size; start += parts * run) {
        const Index stop = std::min(start + run, size);
        Index j = std::max(start, k + 1);
        for (; j + together <= stop; j += together) {
          update_columns<together>(step, &a(0, j), &right[j], &sums(0, part));
        }
        for (; j < stop; ++j) update_columns<1>(step, &a(0, j), &right[j], &sums(0, part));
      }
    });

    const Reflection from_right(right.tail(rest));
    beside[k] = from_right.image * unit;
    owed = -from_right.image * a.col(k + 1);
    for (Index part = 0; part < parts; ++part) owed += sums.col(part);
    owed *= from_right.factor / from_right.divisor;
    owed.head(k + 1).setZero();
    left[k] = 0;
    for (auto vector : vectors.colwise()) {
      vector.tail(rest) -=
          from_right.factor * vector.tail(rest).dot(right.tail(rest)) * right.tail(rest);
    }
  }
}

double Bidiagonal::eigenvalue_floor() const {
  // One over the squared norm of the inverse, which is summed column by column.
  double total = 0;
  double carried = 0;
  for (Index i = 0; i < diagonal.size(); ++i) {
    const double column = (1 + carried) / diagonal[i] / diagonal[i];
    if (!std::isfinite(column)) return 0;
    total += column;
    carried = beside[i] * column * beside[i];
  }
  return 1 / total;
}

}  // namespace lineal
