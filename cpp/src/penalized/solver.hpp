#pragma once

#include "penalized/newton.hpp"

namespace lineal {

/// The one loop behind every penalty: screen, solve on the working set, verify on all columns.
/// It fits one target, or several jointly, in the coordinates of Columns and Penalty.
class Solver {
 public:
  struct Outcome {
    double gap = 0;
    double violation = 0;  ///< As a multiple of the tolerance; 0 if converged.
    Index sweeps = 0;
  };

  /// Thrown when more rows are in play than `most_active`.
  struct TooManyActive : std::exception {};

  /// `start` has a column per feature. `varying` lists the features that are not constant.
  /// `origin` holds the states at zero, and `square` is the targets' squared length.
  Solver(std::unique_ptr<Columns> columns, Penalty penalty, const PenalizedOptions& options,
         Features varying, MatrixXd origin, double square, MatrixXd start);
  Solver(const Solver&) = delete;
  Solver& operator=(const Solver&) = delete;
  ~Solver() = default;

  /// The top of the path. It first fits the unpenalised features, so ask before follow().
  [[nodiscard]] double largest_alpha();

  /// Solves at each alpha in turn, and reports its position, coefficients and outcome.
  void follow(std::span<const double> alphas,
              const std::function<void(Index, const MatrixXd&, const Outcome&)>& report);

  [[nodiscard]] const Penalty& penalty() const { return penalty_; }

 private:
  /// An alpha to solve at. Those that only give the next a good start have no position.
  struct Stop {
    double alpha;
    std::optional<Index> position;
  };

  [[nodiscard]] std::vector<Stop> plan(std::span<const double> alphas);
  [[nodiscard]] MatrixXd pulls_of(const MatrixXd& all, Index stop) const;
  [[nodiscard]] bool rank(const MatrixXd& pulls, bool later);
  void screen(double share);
  void extrapolate(double alpha);
  void refresh();
  [[nodiscard]] Outcome descend(double looseness, Index sweeps);
  [[nodiscard]] bool sweep(Features features);
  [[nodiscard]] double duality_gap(const MatrixXd& pulls) const;
  void save(MatrixXd& rows) const;
  void load(const MatrixXd& rows);

  std::unique_ptr<Columns> columns_;
  Penalty penalty_;
  const PenalizedOptions* options_;
  Features varying_;
  Newton newton_;
  MatrixXd origin_;
  double square_;
  MatrixXd origin_pulls_;  // Like the next two, with a column per feature.
  MatrixXd coef_;
  MatrixXd earlier_coef_;
  MatrixXd states_;
  MatrixXd pulls_;  // At the last verified stop.
  double rounding_ = 0;
  std::optional<double> alpha_;  // At which coef_, and earlier_coef_, are the solution.
  std::optional<double> earlier_alpha_;
  std::vector<Index> working_;  // In rising order. Every other row is zero.
  VectorXd urgency_;            // Above 1 for a row outside it that should not be zero.
};

}  // namespace lineal
