// `Number` is a double for one right-hand side, or a Vec for `lanes` of them side by side.

#include "solvers/refinement.hpp"

#include "kernels/pair_ops.hpp"

namespace lineal {
namespace {

constexpr int max_refinements = 8;

// A correction this small, squared, leaves an error that double-double can hardly hold.
constexpr double settled_share = 0x1p-88;

// From this size on, a lone right-hand side does better with vectors that run along the rows.
constexpr Index least_size_by_rows = 8 * lanes;

/// One column of the system.
template <class Number>
struct Unknown {
  Pair<Number> residual;
  Pair<Number> solution;
};

/// residual -= gram step.
[[gnu::flatten]] void take_step(PackedSymmetric gram, std::span<const Vec> step,
                                std::span<Unknown<Vec>> unknowns) {
  // No entry of the gram exceeds the norm of its row's column times that of its own.
  std::vector<Vec> bounds(gram.size);
  Vec reach{};
  for (Index i = 0; i < gram.size; ++i) {
    bounds[i] = broadcast(std::sqrt(std::max(0.0, gram.row(i).hi[i])));
    reach += bounds[i] * magnitude(step[i]);
  }
  for (Vec& bound : bounds) bound *= reach;
  std::vector<BiasedSum> products(gram.size);
  const auto row = [&](Index i) {
    return [entries = gram.row(i)](Index j) {
      return Pair<Vec>{load_broadcast(entries.hi + j), load_broadcast(entries.lo + j)};
    };
  };
  multiply_symmetric(
      gram.size, [&](Index i) { return row(i)(i); }, row, step.data(), bounds.data(),
      products.data());
  for (Index i = 0; i < gram.size; ++i) {
    unknowns[i].residual = unknowns[i].residual - products[i].total(bounds[i]);
  }
}

void take_step(PackedSymmetric gram, std::span<const double> step,
               std::span<Unknown<double>> unknowns) {
  const std::vector<double> zeros(gram.size);
  const PairVector product = gram.times({step.data(), zeros.data()});
  for (Index i = 0; i < gram.size; ++i) unknowns[i].residual = unknowns[i].residual - product[i];
}

template <class Number>
void refine(const RoundedSystem& system, std::span<Unknown<Number>> unknowns) {
  constexpr bool is_lone = std::is_same_v<Number, double>;
  const Index rank = std::ssize(system.kept);
  std::vector<Number> kept_step(round_up(rank, lanes));
  std::vector<Number> step(unknowns.size());
  // A lane that has settled stands still, so that no solution depends on those beside it.
  std::conditional_t<is_lone, bool, Bits> settled{};
  for (int round = 0; round < max_refinements && !all_lanes(Bits{} + settled); ++round) {
    if (round > 0) take_step(system.gram, step, unknowns);
    for (Index k = 0; k < rank; ++k) kept_step[k] = unknowns[system.kept[k]].residual.hi;
    if constexpr (is_lone) {
      system.factor.solve(VectorXd::Map(kept_step.data(), rank));
    } else {
      system.factor.solve_lanes(kept_step);
    }
    Number change{};
    Number length{};
    for (Index k = 0; k < rank; ++k) {
      const Index j = system.kept[k];
      auto& [residual, solution] = unknowns[j];
      step[j] = settled ? Number{} : kept_step[k];
      solution = solution + step[j];
      double diagonal = system.gram.row(j).hi[j];
      if (system.penalty.size() > 0) {
        residual = residual - exact_product(step[j], system.penalty[j] - Number{});
        diagonal += system.penalty[j];
      }
      change += step[j] * step[j] * diagonal;
      length += solution.hi * solution.hi * diagonal;
    }
    settled = change <= settled_share * length;
  }
}

}  // namespace

void solve_by_refinement(const RoundedSystem& system, std::span<const PairView> sides,
                         std::span<PairVector> solutions) {
  const Index size = system.gram.size;
  for (PairVector& solution : solutions) solution.words.resize(size, 2);
  if (sides.size() == 1 && size >= least_size_by_rows) {
    std::vector<Unknown<double>> unknowns(size);
    for (Index j = 0; j < size; ++j) unknowns[j].residual = sides[0][j];
    refine<double>(system, unknowns);
    for (Index j = 0; j < size; ++j) solutions[0].set(j, unknowns[j].solution);
    return;
  }
  std::vector<Unknown<Vec>> unknowns(size);
  for (Index j = 0; j < size; ++j) {
    for (Index lane = 0; lane < std::ssize(sides); ++lane) {
      unknowns[j].residual.hi[lane] = sides[lane].hi[j];
      unknowns[j].residual.lo[lane] = sides[lane].lo[j];
    }
  }
  refine<Vec>(system, unknowns);
  for (Index lane = 0; lane < std::ssize(sides); ++lane) {
    for (Index j = 0; j < size; ++j) {
      solutions[lane].set(j, {unknowns[j].solution.hi[lane], unknowns[j].solution.lo[lane]});
    }
  }
}

}  // namespace lineal
