#pragma once

#include "penalized/subproblem.hpp"

namespace lineal {

/// The one loop behind every penalty: screen, solve on the working set, verify on all columns.
/// It fits one target, or several jointly, in the coordinates of Columns and Penalty.
class Solver {
 public:
  struct Outcome {
    double gap = 0;
    double violation = 0;  ///< As a multiple of the tolerance; 0 if converged.
    Index rounds = 0;
  };

  /// Takes an alpha's position, the coefficients there, and the outcome.
  using Report = std::function<void(Index, const MatrixXd&, const Outcome&)>;

  /// `start` has a column per feature. `varying` lists the features that are not constant.
  /// `origin` holds the states at zero, and `length` is that of the targets.
  Solver(std::unique_ptr<Columns> columns, Penalty penalty, const PenalizedOptions& options,
         Features varying, MatrixXd origin, double length, MatrixXd start);
  Solver(const Solver&) = delete;
  Solver& operator=(const Solver&) = delete;
  ~Solver() = default;

  /// The top of the path. It first fits the unpenalised features, so ask before follow().
  [[nodiscard]] double largest_alpha();

  /// Solves at each alpha in turn.
  void follow(std::span<const double> alphas, const Report& report);

  [[nodiscard]] const Penalty& penalty() const { return penalty_; }

 private:
  /// An alpha to solve at. A *waypoint* only gives the next a good start, and has no position.
  struct Stop {
    double alpha;
    std::optional<Index> position;
    bool is_far;  ///< Whether it is the first or follows a waypoint, so screening is only a guess.
  };
  using Stops = std::span<const Stop>;

  /// A solution on the working set.
  struct Trial {
    MatrixXd rows;
    Subproblem::Outcome outcome;
  };

  enum class Plan : std::uint8_t { solve, solve_roughly, give_up };

  [[nodiscard]] bool screens() const { return columns_->kind() != Columns::Kind::gram; }
  [[nodiscard]] double top() const;
  [[nodiscard]] bool will_outgrow(double alpha) const;
  [[nodiscard]] std::vector<Stop> route(std::span<const double> alphas) const;
  [[nodiscard]] MatrixXd pulls_of(const MatrixXd& all, Index stop) const;
  [[nodiscard]] double urgency(Index j, const MatrixXd& pulls) const;
  void rank();
  [[nodiscard]] std::vector<Index> support() const;
  [[nodiscard]] Plan screen(Stops batch);
  void extrapolate(double alpha);
  [[nodiscard]] Index solve(Stops batch, bool rough, const Report& report);
  [[nodiscard]] bool verify(const Stop& stop, Subproblem::Outcome outcome, const Report& report);
  [[nodiscard]] double duality_gap() const;

  std::unique_ptr<Columns> columns_;
  Penalty penalty_;
  const PenalizedOptions* options_;
  Features varying_;
  double length_;
  Subproblem fit_;
  MatrixXd origin_pulls_;        // Like the next, with a column per feature.
  MatrixXd pulls_;               // At the last stop that was checked on all columns.
  std::optional<double> alpha_;  // That of the last solution, and of the one before.
  std::optional<double> earlier_alpha_;
  VectorXd urgency_;            // Above 1 for a row at zero that should not be.
  Index missed_ = 0;            // How many of those the working set lacks.
  Index screened_support_ = 0;  // The size of the support when the working set was chosen.
  Index carried_ = 0;  // Rounds at waypoints, which count towards the next alpha but not its limit.
  std::optional<Index> resumed_;  // The rounds so far, if the next stop has failed verification.
};

}  // namespace lineal
