#include "solvers/refinement.hpp"

#include "kernels/pair_ops.hpp"

namespace lineal {
namespace {

constexpr int max_refinements = 8;

// A correction this small, squared, leaves an error that double-double can hardly hold.
constexpr double settled_share = 0x1p-88;

/// One column of the system, with a right-hand side in each lane.
struct Unknown {
  Pair<Vec> residual;
  Pair<Vec> solution;
  Vec step{};
  BiasedSum product;
  double norm = 0;
};

/// residual -= (gram + diag(penalty)) step, reading the triangle once.
[[gnu::flatten]] void take_step_from_residuals(const RoundedSystem& system,
                                               std::span<Unknown> unknowns) {
  // No entry of the gram exceeds the norm of its row's column times that of its own.
  Vec reach{};
  for (const Unknown& unknown : unknowns) reach += unknown.norm * magnitude(unknown.step);
  for (Index i = 0; i < system.gram.size; ++i) {
    const PairView row = system.gram.row(i);
    const Vec step = unknowns[i].step;
    BiasedSum own(reach * unknowns[i].norm);
    own.add(broadcast(row[i]), step);
    for (Index j = 0; j < i; ++j) {
      const Pair<Vec> entry{load_broadcast(row.hi + j), load_broadcast(row.lo + j)};
      own.add(entry, unknowns[j].step);
      unknowns[j].product.add(entry, step);
    }
    unknowns[i].product = own;
  }
  for (Index i = 0; i < system.gram.size; ++i) {
    Unknown& unknown = unknowns[i];
    unknown.residual = unknown.residual - unknown.product.total(reach * unknown.norm);
    if (system.penalty.size() == 0) continue;
    unknown.residual = unknown.residual - exact_product(unknown.step, broadcast(system.penalty[i]));
  }
}

}  // namespace

void solve_by_refinement(const RoundedSystem& system, std::span<const PairView> sides,
                         std::span<PairVector> solutions) {
  const Index size = system.gram.size;
  const Index rank = std::ssize(system.kept);
  std::vector<Unknown> unknowns(size);
  for (Index j = 0; j < size; ++j) {
    unknowns[j].norm = std::sqrt(std::max(0.0, system.gram.row(j).hi[j]));
    for (Index lane = 0; lane < std::ssize(sides); ++lane) {
      unknowns[j].residual.hi[lane] = sides[lane].hi[j];
      unknowns[j].residual.lo[lane] = sides[lane].lo[j];
    }
  }

  std::vector<Vec> steps(round_up(rank, lanes));
  // A lane that has settled stands still, so that no solution depends on those beside it.
  Bits settled{};
  for (int round = 0; round < max_refinements && !all_lanes(settled); ++round) {
    if (round > 0) take_step_from_residuals(system, unknowns);
    for (Index k = 0; k < rank; ++k) steps[k] = unknowns[system.kept[k]].residual.hi;
    system.factor.solve_lanes(steps);
    Vec change{};
    Vec length{};
    for (Index k = 0; k < rank; ++k) {
      const Index j = system.kept[k];
      Unknown& unknown = unknowns[j];
      unknown.step = settled ? Vec{} : steps[k];
      unknown.solution = unknown.solution + unknown.step;
      const double diagonal =
          unknown.norm * unknown.norm + (system.penalty.size() > 0 ? system.penalty[j] : 0);
      change += unknown.step * unknown.step * diagonal;
      length += unknown.solution.hi * unknown.solution.hi * diagonal;
    }
    settled = change <= settled_share * length;
  }

  for (Index lane = 0; lane < std::ssize(sides); ++lane) {
    solutions[lane].words.resize(size, 2);
    for (Index j = 0; j < size; ++j) {
      solutions[lane].set(j, {unknowns[j].solution.hi[lane], unknowns[j].solution.lo[lane]});
    }
  }
}

}  // namespace lineal
