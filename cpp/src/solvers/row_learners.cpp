// Within a batch, each learner predicts from one copy of its state and adds its steps to another.
// With batches of one row there is no need for the second.

#include "solvers/row_learners.hpp"

#include "data/plain_rows.hpp"
#include "kernels/pair_ops.hpp"
#include "lineal/dense_matrix.hpp"
#include "lineal/sparse_matrix.hpp"

namespace lineal {
namespace {

struct Reading {
  double prediction;
  double square;  // |z|^2
};

/// One epoch. A learner steps along the row that it has just read.
template <class Learner>
[[gnu::flatten]] Epoch take_steps(Learner& learner, std::span<const Example> examples, Pace pace,
                                  const Execution& execution) {
  constexpr Index lookahead = 12;
  const Index count = std::ssize(examples);
  const bool batched = pace.batch_size > 1;
  Epoch epoch;
  Index in_batch = 0;
  for (Index k = 0; k < count; ++k) {
    if (k % 1024 == 0) execution.checkpoint();
    if (k + lookahead < count) learner.expect(examples[k + lookahead].row);
    const auto [row, target, weight] = examples[k];
    const Reading reading = learner.read(row);
    const double rate =
        pace.capped ? std::min(pace.rate * weight, 1 / reading.square) : pace.rate * weight;
    const double error = target - reading.prediction;
    learner.step(row, rate * error, batched);
    epoch.error += weight * error * error;
    epoch.largest_square = std::max(epoch.largest_square, weight * reading.square);
    if (batched && (++in_batch == pace.batch_size || k + 1 == count)) {
      in_batch = 0;
      learner.end_batch();
    }
  }
  return epoch;
}

/// target += factor * source, in whole vectors.
inline void add_padded(double* target, double factor, const double* source, Index size) {
  for (Index j = 0; j < size; j += lanes) {
    store(target + j, multiply_add(load(source + j), broadcast(factor), load(target + j)));
  }
}

VectorXd padded(const VectorView& values, Index size) {
  VectorXd result = VectorXd::Zero(size);
  result.head(values.size()) = values;
  return result;
}

/// Reads dense rows as z, padded to whole vectors.
class ScaledRows {
 public:
  ScaledRows(const Design& design, const DescentSpace& space)
      : rows_(design.x(), design.execution()),
        features_(design.features()),
        origins_(padded(space.origins, width())),
        factors_(padded(space.scales.cwiseInverse(), width())) {
    // The constant is a feature of zero with an origin of minus one.
    origins_[features_] = -space.means[features_];
    factors_[features_] = 1;
  }

  [[nodiscard]] Index width() const { return round_up(features_ + 1, lanes); }

  /// The rows that read() will be asked for, in turn.
  void announce(std::span<const Example> examples) {
    coming_ = examples;
    held_ = {};
  }

  void expect(Index i) const {
    if (rows_.room() == 0) rows_.prefetch_row(i);
  }

  /// Writes z, and multiplies it by itself and by the parameters.
  Reading read(Index i, const double* parameters, double* z) {
    if (rows_.room() > 0) {
      if (held_.count == 0) hold_more();
      i = held_.first++;
      --held_.count;
    }
    const double* origins = origins_.data();
    const double* factors = factors_.data();
    const Index features = features_;
    // Two sums of each halve the wait for the last multiplication.
    std::array<Vec, 2> prediction{};
    std::array<Vec, 2> square{};
    const auto add = [&](Index j, Vec values, std::size_t sum) {
      values = (values - load(origins + j)) * load(factors + j);
      store(z + j, values);
      prediction[sum] = multiply_add(values, load(parameters + j), prediction[sum]);
      square[sum] = multiply_add(values, values, square[sum]);
    };
    rows_.with_row(i, [&](const auto* x) {
      Index j = 0;
      for (; j + 2 * lanes <= features; j += 2 * lanes) {
        add(j, load(x + j), 0);
        add(j + lanes, load(x + j + lanes), 1);
      }
      if (j + lanes <= features) {
        add(j, load(x + j), 0);
        j += lanes;
      }
      add(j, j < features ? load_first(x + j, features - j) : Vec{}, 1);
    });
    return {sum_lanes(prediction[0] + prediction[1]), sum_lanes(square[0] + square[1])};
  }

 private:
  [[gnu::noinline]] void hold_more() {
    held_ = {0, std::min(rows_.room(), std::ssize(coming_))};
    std::vector<Index> rows(held_.count);
    std::ranges::transform(coming_.first(held_.count), rows.begin(), &Example::row);
    rows_.hold(rows);
    coming_ = coming_.subspan(held_.count);
  }

  PlainRows rows_;
  std::span<const Example> coming_;
  Range held_{};  // The places that have yet to be read.
  Index features_;
  VectorXd origins_;
  VectorXd factors_;
};

class DenseLearner final : public RowLearner {
 public:
  DenseLearner(const Design& design, const DescentSpace& space, const VectorXd& parameters)
      : execution_(design.execution()),
        rows_(design, space),
        size_(parameters.size()),
        current_(padded(parameters, rows_.width())),
        steps_(VectorXd::Zero(rows_.width())),
        z_(rows_.width()) {}

  Epoch learn(std::span<const Example> examples, Pace pace) override {
    rows_.announce(examples);
    return take_steps(*this, examples, pace, execution_);
  }
  [[nodiscard]] VectorXd parameters() const override { return current_.head(size_); }

  void expect(Index i) const { rows_.expect(i); }
  Reading read(Index i) { return rows_.read(i, current_.data(), z_.data()); }

  void step(Index /*i*/, double amount, bool batched) {
    add_padded(batched ? steps_.data() : current_.data(), amount, z_.data(), z_.size());
  }

  void end_batch() {
    current_ += steps_;
    steps_.setZero();
  }

 private:
  const Execution& execution_;
  ScaledRows rows_;
  Index size_;
  VectorXd current_;
  VectorXd steps_;
  VectorXd z_;
};

/// For wide data. The parameters are the start plus a multiple of each row, and the products of
/// all pairs of rows keep the predictions up to date. So a step costs a number per row.
class DualLearner final : public RowLearner {
 public:
  DualLearner(const Design& design, const DescentSpace& space, VectorXd parameters)
      : design_(design),
        space_(space),
        start_(std::move(parameters)),
        multiples_(VectorXd::Zero(design.rows())),
        predictions_(VectorXd::Zero(round_up(design.rows(), lanes))),
        steps_(predictions_) {
    const Index n = design.rows();
    const Index p = design.features();
    require_memory(8 * size_product(n, n), "the products of all pairs of rows");
    products_.setConstant(predictions_.size(), n, constant() * constant());
    predictions_.setConstant(constant() * start_[p]);
    const Index width = std::max<Index>(256, 250'000 / n);
    for (Index left = 0; left < p; left += width) add_columns({left, std::min(width, p - left)});
    for (Index j = 1; j < n; ++j) products_.col(j).head(j) = products_.row(j).head(j).transpose();
  }

  Epoch learn(std::span<const Example> examples, Pace pace) override {
    return take_steps(*this, examples, pace, design_.execution());
  }

  void expect(Index i) const { prefetch(&products_.coeffRef(i, i)); }
  [[nodiscard]] Reading read(Index i) const { return {predictions_[i], products_(i, i)}; }

  void step(Index i, double amount, bool batched) {
    multiples_[i] += amount;
    add_padded(batched ? steps_.data() : predictions_.data(), amount, &products_(0, i),
               products_.rows());
  }

  void end_batch() {
    predictions_ += steps_;
    steps_.setZero();
  }

  [[nodiscard]] VectorXd parameters() const override {
    const Index p = design_.features();
    VectorXd change(p + 1);
    multiply_transposed(design_.x(), space_.origins, multiples_, change.head(p),
                        design_.execution());
    change.head(p).array() /= space_.scales.array();
    change[p] = constant() * multiples_.sum();
    return start_ + change;
  }

 private:
  [[nodiscard]] double constant() const { return space_.means[design_.features()]; }

  /// Adds the part of these columns to the predictions, and to the lower triangle of the products.
  void add_columns(Range cols) {
    constexpr Index band = 96;
    const Index n = design_.rows();
    MatrixXd z(n, cols.count);
    design_.x().read(0, cols.first, z);
    for (Index j = 0; j < cols.count; ++j) {
      const Index col = cols.first + j;
      // A row of no weight may be too large to scale.
      z.col(j) =
          (design_.root_weights().array() > 0)
              .select((z.col(j).array() - space_.origins[col]) * (1 / space_.scales[col]), 0.0);
      predictions_.head(n) += start_[col] * z.col(j);
    }
    design_.execution().for_ranges(n, band, size_product(n, z.size()), [&](Range some) {
      const Index below = n - some.first;
      MatrixXd part(below, some.count);
      multiply(DenseMatrix(z.bottomRows(below)), VectorXd(),
               z.middleRows(some.first, some.count).transpose(), VectorXd(), part,
               design_.execution());
      products_.block(some.first, some.first, below, some.count) += part;
    });
  }

  const Design& design_;
  const DescentSpace& space_;
  VectorXd start_;
  VectorXd multiples_;
  VectorXd predictions_;
  VectorXd steps_;

  MatrixXd products_;
};

/// A sparse row is used as stored, u = x / scale, where z = u - offset. The slopes are kept as
/// base - drift * offset, so that a step touches only the row's stored entries.
class SparseLearner final : public RowLearner {
 public:
  SparseLearner(const SparseMatrix& x, const DescentSpace& space, const VectorXd& parameters,
                const Execution& execution)
      : execution_(execution),
        x_(x.unsorted(true)),
        constant_(space.means[x.cols()]),
        offsets_(space.origins.cwiseQuotient(space.scales)),
        offset_square_(offsets_.squaredNorm()),
        base_(parameters.head(x.cols())),
        steps_(VectorXd::Zero(x.cols())),
        shared_{parameters[x.cols()], 0, 0} {
    require_memory(8 * x.stored() + 40 * size_product(x.rows()), "the scaled rows");
    scaled_ = allocate(std::ssize(x_.values));
    const VectorXd factors = space.scales.cwiseInverse();
    rows_.resize(x.rows());
    execution.for_ranges(x.rows(), 1024, 64 * x.stored(), [&](Range some) {
      for (Index i = some.first; i < some.end(); ++i) {
        double square = 0;
        double along_offset = 0;
        for (Index e = x_.starts[i]; e < x_.starts[i + 1]; ++e) {
          const double u = scaled_[e] = x_.values[e] * factors[x_.indices[e]];
          square += u * u;
          along_offset += u * offsets_[x_.indices[e]];
        }
        rows_[i] = {x_.starts[i], x_.starts[i + 1], along_offset,
                    constant_ + std::max(0.0, square - 2 * along_offset + offset_square_)};
      }
    });
  }

  Epoch learn(std::span<const Example> examples, Pace pace) override {
    shared_ = next_ = {shared_.intercept, 0, offsets_.dot(base_)};
    const Epoch epoch = take_steps(*this, examples, pace, execution_);
    base_ -= shared_.drift * offsets_;
    return epoch;
  }

  [[nodiscard]] VectorXd parameters() const override {
    VectorXd result(base_.size() + 1);
    result << base_, shared_.intercept;
    return result;
  }

  /// Fetches where this row is, and the entries of one that was expected a little earlier.
  void expect(Index i) {
    prefetch(&rows_[i]);
    const Row& row = rows_[std::exchange(expected_[++turn_ % expected_.size()], i)];
    for (const Index e : {row.first, (row.first + row.end) / 2, row.end})
      prefetch(scaled_.get() + e);
    for (const Index e : {row.first, row.end}) prefetch(x_.indices.data() + e);
  }

  [[nodiscard]] Reading read(Index i) const {
    const Row& row = rows_[i];
    const double* u = scaled_.get();
    const std::int32_t* indices = x_.indices.data();
    Vec sums{};
    Index e = row.first;
    for (; e + lanes <= row.end; e += lanes) {
      sums = multiply_add(load(u + e), gather(base_.data(), indices + e), sums);
    }
    double rest = 0;
    for (; e < row.end; ++e) rest += u[e] * base_[indices[e]];
    return {sum_lanes(sums) + rest +
                (shared_.intercept - shared_.offset_dot_base -
                 shared_.drift * (row.along_offset - offset_square_)),
            row.square};
  }

  void step(Index i, double amount, bool batched) {
    const Row row = rows_[i];
    const double* u = scaled_.get();
    const std::int32_t* indices = x_.indices.data();
    double* out = batched ? steps_.data() : base_.data();
    for (Index e = row.first; e < row.end; ++e) out[indices[e]] += amount * u[e];
    next_ = {next_.intercept + amount * constant_, next_.drift + amount,
             next_.offset_dot_base + amount * row.along_offset};
    if (batched) {
      batch_.push_back(i);
    } else {
      shared_ = next_;
    }
  }

  void end_batch() {
    for (const Index i : batch_) {
      for (Index e = rows_[i].first; e < rows_[i].end; ++e) {
        base_[x_.indices[e]] += std::exchange(steps_[x_.indices[e]], 0);
      }
    }
    batch_.clear();
    shared_ = next_;
  }

 private:
  struct alignas(32) Row {
    Index first;
    Index end;
    double along_offset;  // u . offset
    double square;
  };

  /// The state that every row has a part in.
  struct Shared {
    double intercept;
    double drift;
    double offset_dot_base;
  };

  const Execution& execution_;
  const Compressed& x_;
  double constant_;
  VectorXd offsets_;
  double offset_square_;
  Buffer scaled_;
  std::vector<Row> rows_;
  VectorXd base_;
  VectorXd steps_;
  std::vector<Index> batch_;
  Shared shared_;
  Shared next_{};
  std::array<Index, 4> expected_{};
  std::size_t turn_ = 0;
};

}  // namespace

std::unique_ptr<RowLearner> make_learner(const Design& design, const DescentSpace& space,
                                         const VectorXd& parameters, Index epochs) {
  if (const auto* sparse = dynamic_cast<const SparseMatrix*>(&design.x())) {
    return std::make_unique<SparseLearner>(*sparse, space, parameters, design.execution());
  }
  // Wide data takes hundreds of epochs, and the dual's matrix costs one for every 50 rows.
  const Index n = design.rows();
  if (n <= design.features() && 2 + n / 50 < std::min<Index>(epochs, 100)) {
    return std::make_unique<DualLearner>(design, space, parameters);
  }
  return std::make_unique<DenseLearner>(design, space, parameters);
}

}  // namespace lineal
