// Reduces the rows to a triangle block by block, then finds its rank by pivoted QR or the SVD.

#include <algorithm>
#include <numeric>

#include "linalg/decompositions.hpp"
#include "solvers/target_groups.hpp"

namespace lineal {
namespace {

/// The least-squares problem |a x - b|, up to a constant.
struct System {
  MatrixXd a;
  MatrixXd b;

  /// Adds rows, and rotates the whole down to no more rows than columns.
  void absorb(const System& other, const Execution& execution) {
    MatrixXd stacked(a.rows() + other.a.rows(), a.cols());
    stacked << a, other.a;
    MatrixXd targets(stacked.rows(), b.cols());
    targets << b, other.b;
    const Qr qr(std::move(stacked), Pivoting::none, execution);
    qr.apply_q_transposed(targets);
    a = qr.upper();
    b = targets.topRows(a.rows());
  }
};

System triangularise(const Design& design, const VectorXd& scales) {
  const Index p = design.features();
  const Index height = std::max<Index>(4 * p, 512);
  const Index task_rows = 8 * height;
  const Index tasks = ceil_divide(design.rows(), task_rows);
  const int workers = design.execution().workers(tasks, 4 * size_product(design.rows(), p, p + 16));
  require_memory(32 * size_product(std::min(design.rows(), 5 * height), p, workers),
                 "the QR decomposition");
  const System empty{MatrixXd(0, p), MatrixXd(0, design.targets().cols())};
  System total = empty;
  std::vector<System> parts(Execution::reduction_slots(workers));
  design.execution().reduce(
      tasks, workers,
      [&](Index task, int /*worker*/, int slot) {
        System& part = parts[slot] = empty;
        const Index end = std::min(design.rows(), (task + 1) * task_rows);
        for (Index top = task * task_rows; top < end; top += height) {
          const Index count = std::min(height, end - top);
          System block{MatrixXd(count, p), design.targets().middleRows(top, count)};
          design.read(top, 0, block.a);
          block.a *= scales.asDiagonal();
          part.absorb(block, design.execution());
        }
      },
      [&](int slot) {
        if (total.a.rows() == 0) {
          total = std::move(parts[slot]);
        } else {
          total.absorb(parts[slot], design.execution());
        }
      });
  return total;
}

/// An equivalent system of full row rank. The columns' noise is about one each.
System truncate(System system, Decomposition decomposition, const Execution& execution) {
  if (decomposition == Decomposition::svd) {
    // The SVD is accurate only next to the largest column, so they are given equal norms. A
    // direction is kept if it stands above the noise of the columns that make it up.
    const VectorXd norms = system.a.colwise().norm().cwiseMax(1.0);
    const Svd svd(system.a * norms.cwiseInverse().asDiagonal());
    std::vector<Index> kept;
    for (Index k = 0; k < svd.values.size(); ++k) {
      if (svd.values[k] > svd.v.col(k).cwiseQuotient(norms).lpNorm<1>()) kept.push_back(k);
    }
    const MatrixXd rows = svd.values.asDiagonal() * svd.v.transpose() * norms.asDiagonal();
    return {rows(kept, Eigen::all), transposed_product(svd.u, system.b)(kept, Eigen::all)};
  }
  const double threshold = std::sqrt(size_product(system.a.cols()));
  const Qr qr(system.a, Pivoting::columns, execution);
  qr.apply_q_transposed(system.b);
  const MatrixXd upper = qr.upper();
  const Index rank = (upper.diagonal().array().abs() > threshold).count();
  System result{MatrixXd(rank, upper.cols()), system.b.topRows(rank)};
  result.a(Eigen::all, qr.order()) = upper.topRows(rank);
  return result;
}

/// The earliest columns that span the others, by Gram-Schmidt.
std::vector<Index> independent_columns(const MatrixXd& a) {
  std::vector<Index> kept;
  MatrixXd basis(a.rows(), a.rows());
  for (Index j = 0; j < a.cols() && std::ssize(kept) < a.rows(); ++j) {
    if (a.cols() - j == a.rows() - std::ssize(kept)) {
      kept.push_back(j);  // All the columns that are left are needed.
      continue;
    }
    const auto known = basis.leftCols(std::ssize(kept));
    MatrixXd rest = a.col(j);
    for (int pass = 0; pass < 2; ++pass) rest -= product(known, transposed_product(known, rest));
    if (rest.norm() <= std::sqrt(size_product(a.cols()))) continue;
    basis.col(known.cols()) = rest.normalized();
    kept.push_back(j);
  }
  return kept;
}

/// The shortest solution of a system of full row rank, measured as |scales x|. Returns scales x.
MatrixXd shortest_solution(const System& system, const VectorXd& scales,
                           const Execution& execution) {
  const double least = (scales.array() > 0).select(scales, scales.maxCoeff()).minCoeff();
  const VectorXd sizes = (scales.array() > 0).select(least / scales.array(), 0.0);
  // With pivoting and the largest rows first, QR is accurate for each row on its own scale.
  std::vector<Index> order(scales.size());
  std::iota(order.begin(), order.end(), Index{0});
  std::ranges::sort(order, {}, [&](Index j) { return std::pair{-sizes[j], j}; });
  const MatrixXd rows = sizes.asDiagonal() * system.a.transpose();
  const Qr qr(rows(order, Eigen::all), Pivoting::columns, execution);
  MatrixXd x = MatrixXd::Zero(scales.size(), system.b.cols());
  x.topRows(system.a.rows()) = system.b(qr.order(), Eigen::all);
  solve_upper_transposed(qr.upper(), x.topRows(system.a.rows()));
  qr.apply_q(x);
  MatrixXd result(x.rows(), x.cols());
  result(order, Eigen::all) = x * least;
  return result;
}

}  // namespace

LeastSquaresFit solve_orthogonal(const Design& design, Decomposition decomposition,
                                 const LeastSquaresOptions& options) {
  LeastSquaresFit fit = start_fit(design, options);
  const Execution& execution = design.execution();
  const Index p = design.features();
  const VectorXd norms = design.summary().norms(design.fit_intercept());
  const VectorXd noise = design.summary().rounding_noise() + 0x1p-44 * norms;
  const VectorXd data_scales = (norms.array() > 0).select(noise.cwiseInverse(), 0.0);
  const System triangle = truncate(triangularise(design, data_scales), decomposition, execution);

  for (const auto& [alpha, targets] : targets_by_alpha(options, fit.coef.cols())) {
    System system{triangle.a, triangle.b(Eigen::all, targets)};
    VectorXd scales = data_scales;
    if (alpha > 0) {
      require_memory(64 * size_product(p, p), "the QR decomposition of the penalised problem");
      const VectorXd roots =
          (penalty_factors(options, p) * (alpha / design.weights().sum().hi)).cwiseSqrt();
      scales = (norms.array() > 0).select((noise + 0x1p-44 * roots).cwiseInverse(), 0.0);
      system.a *= noise.cwiseProduct(scales).asDiagonal();
      system.absorb({roots.cwiseProduct(scales).asDiagonal(), MatrixXd::Zero(p, system.b.cols())},
                    execution);
      system = truncate(std::move(system), decomposition, execution);
    }
    const Index rank = system.a.rows();
    const std::vector<Index> kept = independent_columns(system.a);
    MatrixXd coef = MatrixXd::Zero(p, system.b.cols());
    if (rank == (scales.array() > 0).count() || options.collinear == Collinear::drop) {
      coef(kept, Eigen::all) =
          Qr(system.a(Eigen::all, kept), Pivoting::none, execution).solve(system.b);
      coef = scales.asDiagonal() * coef;
    } else if (rank > 0) {
      coef = shortest_solution(system, scales, execution);
    }
    fit.coef(Eigen::all, targets) = coef;
    fit.rank = rank;
    fit.dependent.clear();
    for (Index j = 0; j < p; ++j) {
      if (!std::ranges::binary_search(kept, j)) fit.dependent.push_back(j);
    }
  }
  finish_fit(design, fit);
  return fit;
}

}  // namespace lineal
