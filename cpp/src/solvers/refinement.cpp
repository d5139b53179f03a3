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
  double norm = 0;
};

/// residual -= (gram + diag(penalty)) step.
[[gnu::flatten]] void take_step_from_residuals(const RoundedSystem& system,
                                               std::span<const Vec> step,
                                               std::span<Unknown> unknowns) {
  const Index size = system.gram.size;
  // No entry of the gram exceeds the norm of its row's column times that of its own.
  Vec reach{};
  for (Index i = 0; i < size; ++i) reach += unknowns[i].norm * magnitude(step[i]);
  std::vector<Vec> bounds(size);
  for (Index i = 0; i < size; ++i) bounds[i] = reach * unknowns[i].norm;
  std::vector<BiasedSum> products(size);
  const auto row = [&](Index i) {
    return [entries = system.gram.row(i)](Index j) {
      return Pair<Vec>{load_broadcast(entries.hi + j), load_broadcast(entries.lo + j)};
    };
  };
  multiply_symmetric(
      size, [&](Index i) { return row(i)(i); }, row, step.data(), bounds.data(), products.data());
  for (Index i = 0; i < size; ++i) {
    Unknown& unknown = unknowns[i];
    unknown.residual = unknown.residual - products[i].total(bounds[i]);
    if (system.penalty.size() == 0) continue;
    unknown.residual = unknown.residual - exact_product(step[i], broadcast(system.penalty[i]));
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

  std::vector<Vec> kept_step(round_up(rank, lanes));
  std::vector<Vec> step(size);
  // A lane that has settled stands still, so that no solution depends on those beside it.
  Bits settled{};
  for (int round = 0; round < max_refinements && !all_lanes(settled); ++round) {
    if (round > 0) take_step_from_residuals(system, step, unknowns);
    for (Index k = 0; k < rank; ++k) kept_step[k] = unknowns[system.kept[k]].residual.hi;
    system.factor.solve_lanes(kept_step);
    Vec change{};
    Vec length{};
    for (Index k = 0; k < rank; ++k) {
      const Index j = system.kept[k];
      Unknown& unknown = unknowns[j];
      step[j] = settled ? Vec{} : kept_step[k];
      unknown.solution = unknown.solution + step[j];
      const double diagonal =
          unknown.norm * unknown.norm + (system.penalty.size() > 0 ? system.penalty[j] : 0);
      change += step[j] * step[j] * diagonal;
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
