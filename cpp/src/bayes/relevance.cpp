#include "bayes/relevance.hpp"

#include <limits>

#include "kernels/pair_ops.hpp"

namespace lineal {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// The gram bordered by the target, with the features in the model swept out, in double-double.
///
/// For a feature in the model, the diagonal holds minus its entry of (G + P)^-1 and the border its
/// coefficient. For one outside, they hold what the model leaves of its square and of its product
/// with the target. The corner is the error. Each change to a penalty is one update of rank one.
/// Whole columns are kept only for the features in the model, which are few if the data is wide.
class SweptGram {
 public:
  SweptGram(PackedSymmetric gram, PairView cross, DoubleDouble square, const Execution& execution)
      : execution_(execution),
        gram_(gram),
        columns_(gram.size),
        diagonal_(gram.size),
        border_(cross, gram.size),
        corner_(square),
        penalty_(VectorXd::Constant(gram.size, infinity)) {
    for (Index j = 0; j < gram.size; ++j) diagonal_.set(j, gram(j, j));
  }

  [[nodiscard]] const VectorXd& penalty() const { return penalty_; }
  [[nodiscard]] Index in_model() const { return (penalty_.array() < infinity).count(); }
  [[nodiscard]] double error() const { return std::max(0.0, corner_.hi); }

  /// What the other features leave of this one's square, and of its product with the target.
  [[nodiscard]] std::pair<double, double> left_over(Index j) const {
    if (penalty_[j] == infinity) return {diagonal_[j].hi, border_[j].hi};
    const DoubleDouble pivot = DoubleDouble{-1} / diagonal_[j];
    return {(pivot + -penalty_[j]).hi, border_[j].hi * pivot.hi};
  }

  /// How many slopes the data determine, and the penalty's part of the error.
  [[nodiscard]] std::pair<double, double> determined_and_penalised() const {
    double determined = 0;
    double penalised = 0;
    for (Index j = 0; j < gram_.size; ++j) {
      if (penalty_[j] == infinity) continue;
      determined += 1 + penalty_[j] * diagonal_[j].hi;
      penalised += penalty_[j] * border_[j].hi * border_[j].hi;
    }
    return {determined, penalised};
  }

  void scale_penalties(double factor) {
    for (Index j = 0; j < gram_.size; ++j) {
      if (penalty_[j] != infinity) set_penalty(j, factor * penalty_[j]);
    }
  }

  void set_penalty(Index j, double penalty) {
    execution_.checkpoint();
    const Index size = gram_.size;
    const double before = penalty_[j];
    const PairVector column = before == infinity ? outside_column(j) : std::move(columns_[j]);
    const DoubleDouble one{1};
    // The rest gains factor x column column', and the column is multiplied by `scale`.
    DoubleDouble factor;
    DoubleDouble scale;
    DoubleDouble diagonal;
    if (before == infinity) {
      scale = one / (diagonal_[j] + penalty);
      factor = diagonal = -scale;
    } else if (penalty == infinity) {
      factor = scale = -one / diagonal_[j];
      diagonal = scale + -before;
    } else {
      const DoubleDouble change = exact_sum(penalty, -before);
      scale = one / (one - change * diagonal_[j]);
      factor = change * scale;
      diagonal = diagonal_[j] * scale;
    }
    const auto update = [&](PairVector& other, DoubleDouble shared) {
      add_multiple(other.slice(), factor * shared, column.view(), size);
      other.set(j, shared * scale);
    };
    // With one task for each worker, a column stays in the same cache from step to step.
    const int workers = execution_.workers(size, 64 * size_product(size, in_model()));
    execution_.for_each(workers, workers, [&](Index task, int /*worker*/) {
      for (Index k = task; k < size; k += workers) {
        if (k != j && penalty_[k] != infinity) update(columns_[k], column[k]);
      }
    });
    corner_ = corner_ + factor * border_[j] * border_[j];
    update(border_, border_[j]);
    for_vectors(size, [&](Index i, Index count) {
      const Pair<Vec> entries = load_first(column.view() + i, count);
      store_first(diagonal_.slice() + i,
                  load_first(diagonal_.view() + i, count) + broadcast(factor) * entries * entries,
                  count);
    });
    diagonal_.set(j, diagonal);
    penalty_[j] = penalty;
    columns_[j] = PairVector(penalty == infinity ? 0 : size);
    add_multiple(columns_[j].slice(), scale, column.view(), columns_[j].size());
  }

 private:
  [[nodiscard]] PairVector outside_column(Index j) const {
    PairVector column(gram_.size);
    for (Index i = 0; i < gram_.size; ++i) column.set(i, gram_(i, j));
    for (Index k = 0; k < gram_.size; ++k) {
      if (penalty_[k] == infinity) continue;
      add_multiple(column.slice(), -gram_(k, j), columns_[k].view(), gram_.size);
    }
    for (Index k = 0; k < gram_.size; ++k) {
      if (penalty_[k] != infinity) column.set(k, columns_[k][j]);
    }
    return column;
  }

  const Execution& execution_;
  PackedSymmetric gram_;
  std::vector<PairVector> columns_;  // Their own diagonal entries are not kept up.
  PairVector diagonal_;
  PairVector border_;
  DoubleDouble corner_;
  VectorXd penalty_;
};

/// What MacKay's update of the noise and of the prior's size would multiply every penalty by.
double common_factor(const SweptGram& swept, const Noise& noise, double spread) {
  if (noise.kind == Noise::Kind::known) return 1;
  const auto [determined, penalised] = swept.determined_and_penalised();
  const double count = noise.count + 2 * noise.prior.shape;
  return determined / penalised * (spread * count - penalised) / (count - determined);
}

}  // namespace

// Tipping and Faul (2003) give the best penalty for one feature in closed form. Each step makes the
// change that gains most, so the order of the columns does not matter.
bool determine_relevance(PackedSymmetric gram, PairView cross, DoubleDouble square, Index rank,
                         const Noise& noise, VectorSlice penalty, const Execution& execution) {
  // The least shares of a feature's square that its penalty may be. Collinear features start in the
  // model together, so the first is the larger.
  constexpr double starting_share = 1e-10;
  constexpr double least_share = 1e-18;
  const Index features = gram.size;
  require_memory(16 * size_product(features, features), "relevance determination");
  SweptGram swept(gram, cross, square, execution);
  // Starting with all features finds those that matter only together, but costs too much if wide.
  for (Index j = 0; 2 * rank > features && j < features; ++j) {
    const double lowest = starting_share * gram(j, j).hi;
    if (lowest > 0) swept.set_penalty(j, std::max(penalty[j], lowest));
  }

  VectorXd least(features);
  for (Index j = 0; j < features; ++j) least[j] = least_share * gram(j, j).hi;
  Index next_rescaling = features / 4;
  bool converged = false;
  for (Index steps = 0; !converged && steps < 10'000 + 200 * features; ++steps) {
    // With as many features as rows, the evidence can creep up for ever as the noise shrinks. Once
    // the rows are fitted to rounding, that no longer moves the coefficients.
    const bool saturated = size_product(swept.in_model()) >= 0.9 * noise.count;
    double least_gain = steps < 300 + features + 30 * rank ? 1e-10 : 1e-5;
    if (saturated && swept.error() < 1e-14 * square.hi) least_gain = 1e-2;
    // The error is a difference here, so it has half the digits that it has elsewhere.
    const double spread = noise.spread(1, swept.error() + 1e-24 * square.hi);
    // Where the noise is falling, all penalties must fall together, and one at a time they creep.
    if (steps >= next_rescaling) {
      next_rescaling = steps + 16 + 2 * swept.in_model();
      // The update falls far short of where it leads, so it is taken several times over.
      const double common = common_factor(swept, noise, spread);
      const double factor =
          std::max(std::pow(common, saturated ? 8 : 4), saturated ? 0x1p-12 : 0x1p-6);
      if (common > 0 && common < 0.99 &&
          (factor * swept.penalty().array() >= least.array()).all()) {
        swept.scale_penalties(factor);
        continue;
      }
    }
    Index chosen = 0;
    double chosen_penalty = infinity;
    double chosen_gain = 0;
    for (Index j = 0; j < features; ++j) {
      const auto [rest, product] = swept.left_over(j);
      const double signal = product * product / spread;
      const double best = rest > 1e-8 * least[j] && signal > rest
                              ? std::max(least[j], rest * rest / (signal - rest))
                              : infinity;
      if (best == swept.penalty()[j]) continue;
      const double before = 1 / swept.penalty()[j];
      const double after = 1 / best;
      const double change = (after - before) / (1 + before * rest);
      const double fitting = signal * change / (1 + after * rest);
      const double ratio = (1 + after * rest) / (1 + before * rest);
      // The logarithm is at least 1 - 1 / ratio, which rules out most features without it.
      if (best != infinity && fitting + 1 / ratio - 1 < chosen_gain) continue;
      const double gain = fitting - std::log(ratio);
      // A feature that should go does so however little that gains, which makes its zero exact.
      if (const double worth = best == infinity ? std::max(gain, 2 * least_gain) : gain;
          worth > chosen_gain) {
        chosen = j;
        chosen_penalty = best;
        chosen_gain = worth;
      }
    }
    converged = chosen_gain < least_gain;
    if (!converged) swept.set_penalty(chosen, chosen_penalty);
  }
  penalty = swept.penalty();
  return converged;
}

}  // namespace lineal
