#include <numeric>
#include <random>

#include "kernels/pair_ops.hpp"
#include "lineal/descent.hpp"
#include "runtime/message.hpp"
#include "solvers/quadratic.hpp"

namespace lineal {
namespace {

/// Passes over the rows with the least-mean-squares rule.
///
/// A sparse row is used as stored, u = x / scale, where z = u - offset. The slopes are kept as
/// base + drift * offset, so that a step touches only the row's stored entries. Dense rows are
/// centred as they are read, and their offset is zero.
class Learner {
 public:
  Learner(const Design& design, const DescentSpace& space, const StochasticOptions& options,
          const LinearFunction& start)
      : design_(design),
        space_(space),
        options_(options),
        features_(design.features()),
        batch_size_(std::min(options.batch_size, design.weights().positive())),
        unit_(unit_above(design.targets().stableNorm())),
        constant_(design.fit_intercept() ? 1 : 0),
        inverse_scales_(space.scales.cwiseInverse()),
        offsets_(space.origins.cwiseProduct(inverse_scales_) * (design.x().is_sparse() ? 1 : 0)),
        offset_square_(offsets_.squaredNorm()),
        buffer_(features_),
        generator_(options.shuffle_seed.value_or(0)) {
    require(design.targets().cols() == 1, "stochastic descent takes one target");
    require(options.batch_size > 0, "batch_size must be positive");
    validate_start(start, features_, 1);
    const VectorXd parameters = space.to_parameters(start, 0, design.target_centre()[0], unit_);
    base_ = parameters.head(features_);
    intercept_ = parameters[features_];
    const Weights& weights = design.weights();
    const double mean_weight = weights.sum().hi / size_product(weights.positive());
    rows_.reserve(weights.positive());
    for (Index i = 0; i < design.rows(); ++i) {
      if (design.root_weights()[i] > 0) {
        rows_.push_back({i, design.targets()(i, 0) / design.root_weights()[i] / unit_,
                         weights[i] / mean_weight});
      }
    }
    pending_.resize(batch_size_);
  }

  /// The mean squared norm of a row, which with the batch size sets the noise in a step.
  [[nodiscard]] double noise_per_rate() const {
    return space_.squares.sum() / size_product(batch_size_);
  }

  /// The curvature that a batch meets, on average: steps below 2 / this are stable.
  [[nodiscard]] double curvature() const {
    if (batch_size_ == 1) return noise_per_rate();
    const double largest =
        largest_curvature(hessian_of(design_, space_), features_ + 1, 0.05, design_.execution());
    return noise_per_rate() + largest * (1 - 1 / size_product(batch_size_));
  }

  [[nodiscard]] double automatic_rate() const {
    const double bend = curvature();
    return bend > 0 ? 0.5 / bend : 1;
  }

  /// One pass. Returns half the mean squared error of each row just before it was learnt.
  double epoch(double rate) {
    constexpr Index lookahead = 8;
    // Fisher and Yates, written out because std::shuffle differs between standard libraries.
    for (std::size_t left = rows_.size(); options_.shuffle_seed && left > 1; --left) {
      const double share = static_cast<double>(generator_() >> 11) * 0x1p-53;
      std::swap(rows_[left - 1], rows_[static_cast<std::size_t>(share * size_product(left))]);
    }
    offset_dot_base_ = offsets_.dot(base_);
    const Index count = std::ssize(rows_);
    const Row* rows = rows_.data();
    double loss = 0;
    for (Index first = 0; first < count; first += batch_size_) {
      const Index size = std::min(batch_size_, count - first);
      const double row_rate = rate / size_product(batch_size_);
      Entries last{};
      for (Index k = 0; k < size; ++k) {
        if ((first + k) % 1024 == 0) design_.execution().checkpoint();
        if (first + k + lookahead < count)
          design_.x().prefetch_row(rows[first + k + lookahead].index);
        const Row& row = rows[first + k];
        last = design_.x().row(row.index, buffer_.data());
        const Reading reading = read(last);
        const double error = row.target - reading.prediction;
        loss += row.weight * error * error;
        // Left to itself, no row may overshoot its own target, however heavy or far out it is.
        const double step = options_.learning_rate
                                ? row_rate * row.weight
                                : std::min(row_rate * row.weight, 1 / reading.square);
        pending_[k] = step * error;
      }
      learn(last, pending_[size - 1]);
      for (Index k = 0; k < size - 1; ++k) {
        learn(design_.x().row(rows[first + k].index, buffer_.data()), pending_[k]);
      }
    }
    base_ += std::exchange(drift_, 0) * offsets_;
    return loss / size_product(2 * count);
  }

  /// The loss of the current parameters, in the units of epoch().
  [[nodiscard]] double loss() const {
    const MatrixXd fitted = design_.times(base_.cwiseProduct(inverse_scales_));
    const double bias = space_.means.head(features_).dot(base_) + intercept_;
    return ((design_.targets() / unit_ - fitted).squaredNorm() + bias * bias) / 2;
  }

  /// A step that gave this loss after that one has diverged.
  void require_progress(double loss, double initial, double rate) const {
    if (loss <= 1e3 * (initial + 1)) return;
    // Rows far above the mean size can make a rate diverge that is stable on average.
    double largest = 0;
    VectorXd buffer(features_);
    for (const Row& row : rows_) {
      largest =
          std::max(largest, row.weight * read(design_.x().row(row.index, buffer.data())).square);
    }
    require_stable(rate, 2 / largest);
  }

  void report(double loss, DescentFit& fit) const {
    VectorXd parameters(features_ + 1);
    parameters << base_, intercept_;
    space_.store(parameters, design_.target_centre()[0], unit_, 0, fit.function);
    fit.loss_curve.push_back(loss * unit_ * unit_);
  }

 private:
  struct Row {
    Index index;
    double target;
    double weight;  // Relative to the mean weight.
  };
  struct Reading {
    double prediction;
    double square;  // |z|^2
  };

  [[nodiscard]] Vec centred(Entries row, Index j, Index count) const {
    return (load_first(row.values + j, count) - load_first(&space_.origins[j], count)) *
           load_first(&inverse_scales_[j], count);
  }

  [[nodiscard]] [[gnu::flatten]] Reading read(Entries row) const {
    if (!design_.x().is_sparse()) {
      Vec prediction{};
      Vec square{};
      for_vectors(row.size, [&](Index j, Index count) {
        const Vec z = centred(row, j, count);
        prediction = multiply_add(z, load_first(&base_[j], count), prediction);
        square = multiply_add(z, z, square);
      });
      return {sum_lanes(prediction) + intercept_, sum_lanes(square) + constant_};
    }
    Reading reading{intercept_ - offset_dot_base_ - drift_ * offset_square_,
                    constant_ + offset_square_};
    for (Index k = 0; k < row.size; ++k) {
      const Index j = row.indices[k];
      const double u = row.values[k] * inverse_scales_[j];
      reading.prediction += u * (base_[j] + drift_ * offsets_[j]);
      reading.square += u * (u - 2 * offsets_[j]);
    }
    reading.square = std::max(reading.square, constant_);
    return reading;
  }

  [[gnu::flatten]] void learn(Entries row, double amount) {
    intercept_ += amount * constant_;
    if (!design_.x().is_sparse()) {
      for_vectors(row.size, [&](Index j, Index count) {
        store_first(
            &base_[j],
            multiply_add(centred(row, j, count), broadcast(amount), load_first(&base_[j], count)),
            count);
      });
      return;
    }
    drift_ -= amount;
    for (Index k = 0; k < row.size; ++k) {
      const Index j = row.indices[k];
      const double change = amount * row.values[k] * inverse_scales_[j];
      base_[j] += change;
      offset_dot_base_ += change * offsets_[j];
    }
  }

  const Design& design_;
  const DescentSpace& space_;
  const StochasticOptions& options_;
  Index features_;
  Index batch_size_;
  double unit_;
  double constant_;
  VectorXd inverse_scales_;
  VectorXd offsets_;
  double offset_square_;
  VectorXd buffer_;
  std::mt19937_64 generator_;
  std::vector<Row> rows_;
  std::vector<double> pending_;
  VectorXd base_;
  double drift_ = 0;
  double intercept_ = 0;
  double offset_dot_base_ = 0;
};

/// Starts at the target's mean, which a small step would take long to reach if it is large.
LinearFunction centre_start(const Design& design, const StochasticOptions& options,
                            LinearFunction start) {
  validate_start(start, design.features(), 1);
  if (!options.learning_rate && design.targets().cols() == 1 && start.coef.isZero(0) &&
      start.intercept.isZero(0)) {
    start.intercept = design.target_centre();
  }
  return start;
}

void add_batch(const Design& batch, StreamHistory& history) {
  const ColumnSummary& added = batch.summary();
  ColumnSummary& total = history.summary;
  if (history.rows == 0) total = added;
  require(total.mean.size() == batch.features(), "the batch has a different number of features");
  history.rows += size_product(batch.weights().positive());
  history.weight += batch.weights().sum().hi;
  const double share = batch.weights().sum().hi / history.weight;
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
  Learner learner(design, space, options, centre_start(design, options, start));
  DescentFit fit{
      start, {}, options.learning_rate ? *options.learning_rate : learner.automatic_rate(), false};
  if (options.learning_rate) require_stable(fit.learning_rate, 2 / learner.curvature());

  // With few steps one epoch says little, so progress is awaited over several.
  const Index steps = ceil_divide(design.weights().positive(), options.batch_size);
  const Index patience = std::min<Index>(ceil_divide(1000, steps), 200);
  const double initial = learner.loss();
  double best = initial;
  Index stalled = 0;
  for (Index epoch = 0; epoch < options.max_epochs && !fit.converged; ++epoch) {
    const double loss = learner.epoch(fit.learning_rate);
    learner.require_progress(loss, initial, fit.learning_rate);
    learner.report(loss, fit);
    add_batch(design, history);
    // A constant rate keeps the loss above its minimum by about this share.
    const double excess = fit.learning_rate * learner.noise_per_rate() / 2;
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
  return fit;
}

DescentFit descend_stream(const Design& batch, const StochasticOptions& options,
                          const LinearFunction& start, StreamHistory& history) {
  add_batch(batch, history);
  const DescentSpace space(history.summary, options.scaling, batch.fit_intercept());
  Learner learner(batch, space, options, centre_start(batch, options, start));
  // The rate falls as one over the square root of the rows seen, once they outnumber the features.
  const double slowdown =
      std::sqrt(1 + history.rows / size_product(20, batch.features() + 1, options.batch_size));
  DescentFit fit{
      start,
      {},
      options.learning_rate ? *options.learning_rate : learner.automatic_rate() / slowdown,
      true};
  if (options.learning_rate) require_stable(fit.learning_rate, 2 / learner.curvature());
  const double initial = learner.loss();
  const double loss = learner.epoch(fit.learning_rate);
  learner.require_progress(loss, initial, fit.learning_rate);
  learner.report(loss, fit);
  return fit;
}

}  // namespace lineal
