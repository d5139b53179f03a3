// The order of the rows, the learning rate, and when to stop.

#include "lineal/descent.hpp"
#include "runtime/message.hpp"
#include "solvers/row_learners.hpp"

namespace lineal {
namespace {

/// The rows of positive weight, with their targets measured from the centre in this unit.
std::vector<Example> examples_of(const Design& design, double unit) {
  const Weights& weights = design.weights();
  const double mean_weight = weights.sum().hi / size_product(weights.positive());
  std::vector<Example> examples;
  examples.reserve(weights.positive());
  for (Index i = 0; i < design.rows(); ++i) {
    const double root = design.root_weights()[i];
    if (root > 0)
      examples.push_back({i, design.targets()(i, 0) / root / unit, weights[i] / mean_weight});
  }
  return examples;
}

/// Fisher and Yates on Steele's SplitMix64. The standard shuffle differs between libraries, and its
/// generators take as long as a step.
void shuffle(std::vector<Example>& examples, std::uint64_t& state) {
  std::uint64_t counter = state;
  for (Index left = std::ssize(examples); left > 1; --left) {
    std::uint64_t bits = counter += 0x9e37'79b9'7f4a'7c15;
    bits = (bits ^ bits >> 30) * 0xbf58'476d'1ce4'e5b9;
    bits = (bits ^ bits >> 27) * 0x94d0'49bb'1331'11eb;
    const double share = size_product(static_cast<Index>(bits >> 11)) * 0x1p-53;
    std::swap(examples[left - 1], examples[static_cast<Index>(share * size_product(left))]);
  }
  state = counter;
}

/// Runs epochs of the least-mean-squares rule, and keeps their record.
class Training {
 public:
  Training(const Design& design, const DescentSpace& space, const StochasticOptions& options,
           const LinearFunction& start, Index most_epochs)
      : fit{start, {}, 0, false},
        design_(design),
        space_(space),
        capped_(!options.learning_rate),
        batch_size_(std::min(options.batch_size, design.weights().positive())),
        unit_(unit_above(design.targets().stableNorm())),
        examples_(examples_of(design, unit_)),
        random_state_(options.shuffle_seed) {
    const VectorXd parameters = space.to_parameters(start, 0, design.target_centre()[0], unit_);
    learner_ = make_learner(design, space, parameters, most_epochs);
    initial_loss_ = loss_of(parameters);
    const double bend = curvature();
    if (options.learning_rate) require_stable(*options.learning_rate, 2 / bend);
    fit.learning_rate = options.learning_rate.value_or(bend > 0 ? 0.5 / bend : 1);
  }

  /// The mean squared norm of a row, which with the batch size sets the noise in a step.
  [[nodiscard]] double noise_per_rate() const {
    return space_.squares.sum() / size_product(batch_size_);
  }

  [[nodiscard]] double initial_loss() const { return initial_loss_; }

  /// One pass. Returns half the mean squared error of each row just before it was learnt.
  double epoch() {
    if (random_state_) shuffle(examples_, *random_state_);
    const Epoch epoch = learner_->learn(
        examples_, {fit.learning_rate / size_product(batch_size_), capped_, batch_size_});
    const double loss = epoch.error / size_product(2 * examples_.size());
    // Rows far above the mean size can make a rate diverge that is stable on average.
    if (!(loss <= 1e3 * (initial_loss_ + 1)))
      require_stable(fit.learning_rate, 2 / epoch.largest_square);
    fit.loss_curve.push_back(loss * unit_ * unit_);
    return loss;
  }

  [[nodiscard]] DescentFit finish() {
    space_.store(learner_->parameters(), design_.target_centre()[0], unit_, 0, fit.function);
    return std::move(fit);
  }

  DescentFit fit;

 private:
  /// The curvature that a batch meets, on average: steps below 2 / this are stable.
  [[nodiscard]] double curvature() const {
    if (batch_size_ == 1) return noise_per_rate();
    const double largest = largest_curvature(hessian_of(design_, space_), space_.features() + 1,
                                             0.05, design_.execution());
    return noise_per_rate() + largest * (1 - 1 / size_product(batch_size_));
  }

  /// In the units of epoch().
  [[nodiscard]] double loss_of(const VectorXd& parameters) const {
    const auto slopes = parameters.head(space_.features());
    MatrixXd errors = design_.targets() / unit_;
    if (!slopes.isZero(0)) errors -= design_.times(slopes.cwiseQuotient(space_.scales));
    const double bias = space_.means.dot(parameters);
    return (errors.squaredNorm() + bias * bias) / 2;
  }

  const Design& design_;
  const DescentSpace& space_;
  bool capped_;
  Index batch_size_;
  double unit_;
  std::vector<Example> examples_;
  std::optional<std::uint64_t> random_state_;
  std::unique_ptr<RowLearner> learner_;
  double initial_loss_;
};

/// Checks the arguments. A start of zero moves to the target's mean, which a small step would take
/// long to reach if it is large.
LinearFunction checked_start(const Design& design, const StochasticOptions& options,
                             LinearFunction start) {
  require(design.targets().cols() == 1, "stochastic descent takes one target");
  require(options.batch_size > 0, "batch_size must be positive");
  validate_start(start, design.features(), 1);
  if (!options.learning_rate && start.coef.isZero(0) && start.intercept.isZero(0)) {
    start.intercept = design.target_centre();
  }
  return start;
}

void add_epochs(const Design& batch, Index epochs, StreamHistory& history) {
  const ColumnSummary& added = batch.summary();
  ColumnSummary& total = history.summary;
  const bool first = history.rows == 0;
  require(first || total.mean.size() == batch.features(),
          "the batch has a different number of features");
  const double weight = batch.weights().sum().hi * size_product(epochs);
  history.rows += size_product(batch.weights().positive(), epochs);
  history.weight += weight;
  if (first) {
    total = added;
    return;
  }
  const double share = weight / history.weight;
  for (Index j = 0; j < batch.features(); ++j) {
    const double gap = added.mean[j] - total.mean[j];
    total.mean[j] += share * gap;
    total.deviation[j] =
        std::hypot(std::sqrt(1 - share) * total.deviation[j], std::sqrt(share) * added.deviation[j],
                   std::sqrt(share * (1 - share)) * gap);
  }
  total.min = total.min.cwiseMin(added.min);
  total.max = total.max.cwiseMax(added.max);
}

}  // namespace

DescentFit descend_stochastic(const Design& design, const StochasticOptions& options,
                              const LinearFunction& start, StreamHistory& history) {
  const DescentSpace space(design.summary(), options.scaling, design.fit_intercept());
  Training training(design, space, options, checked_start(design, options, start),
                    options.max_epochs);
  DescentFit& fit = training.fit;

  // With few steps one epoch says little, so progress is awaited over several.
  const Index steps = ceil_divide(design.weights().positive(), options.batch_size);
  const Index patience = std::min<Index>(ceil_divide(1000, steps), 200);
  double best = training.initial_loss();
  Index stalled = 0;
  for (Index epoch = 0; epoch < options.max_epochs && !fit.converged; ++epoch) {
    const double loss = training.epoch();
    // A constant rate keeps the loss above its minimum by about this share.
    const double excess = fit.learning_rate * training.noise_per_rate() / 2;
    const double needed = options.learning_rate ? options.tol : std::max(options.tol, excess / 20);
    stalled = loss < (1 - needed) * best ? 0 : stalled + 1;
    best = std::min(best, loss);
    fit.converged = loss <= 1e-28;
    if (stalled < patience) continue;
    stalled = 0;
    if (options.learning_rate || excess <= options.tol) {
      fit.converged = true;
    } else {
      fit.learning_rate /= 4;
      // The next epoch's loss falls this far through the lower rate alone, which is no progress.
      best *= (1 - excess) / (1 - excess / 4);
    }
  }
  add_epochs(design, std::ssize(fit.loss_curve), history);
  return training.finish();
}

DescentFit descend_stream(const Design& batch, const StochasticOptions& options,
                          const LinearFunction& start, StreamHistory& history) {
  add_epochs(batch, 1, history);
  const DescentSpace space(history.summary, options.scaling, batch.fit_intercept());
  Training training(batch, space, options, checked_start(batch, options, start), 1);
  if (!options.learning_rate) {
    // It falls as one over the square root of the rows seen, once they outnumber the features.
    training.fit.learning_rate /=
        std::sqrt(1 + history.rows / size_product(20, batch.features() + 1, options.batch_size));
  }
  training.epoch();
  training.fit.converged = true;
  return training.finish();
}

}  // namespace lineal
