// One pass over the rows for every kind of robust covariance.

#include <optional>

#include "inference/coordinates.hpp"
#include "kernels/pair_ops.hpp"
#include "kernels/tile.hpp"
#include "runtime/message.hpp"

namespace lineal {
namespace {

constexpr Index height = Coordinates::height;

// Nearer to one than this, a leverage is one: the fit passes through the row whatever its target.
constexpr double least_slack = 1e-12;

/// Adds up s s' over the vectors s that it is given, a panel at a time.
class SquareSum {
 public:
  explicit SquareSum(Index size)
      : size_(size),
        panel_(height, size),
        total_(MatrixXd::Zero(round_up(size, lanes), round_up(size, lanes))) {}

  /// Adds `factor` times the vector whose strips are `step` doubles apart.
  void add(const double* values, Index step, double factor) {
    for (Index s = 0; s < panel_.strips(); ++s) {
      store(panel_.strip(s) + held_ * lanes, load(values + s * step) * factor);
    }
    if (++held_ == height) flush();
  }

  /// Adds the total to `out`, and starts again.
  void move_to(MatrixSlice out) {
    flush();
    for (Index j = 0; j < size_; ++j) {
      for (Index i = 0; i < size_; ++i) out(i, j) += total_(std::min(i, j), std::max(i, j));
    }
    total_.setZero();
  }

  void flush() {
    for (Index first = 0; first < panel_.strips() && held_ > 0; first += tile_vectors) {
      for (Index s = first; s < panel_.strips(); ++s) {
        add_tile(panel_.strip(s), std::min(lanes, size_ - s * lanes),
                 {panel_.strip(first), panel_.stride()},
                 std::min<Index>(tile_vectors, s + 1 - first), held_,
                 {&total_(first * lanes, s * lanes), total_.rows(), lanes});
      }
    }
    held_ = 0;
  }

 private:
  Index size_;
  Index held_ = 0;
  Panel panel_;
  MatrixXd total_;
};

/// What one task found. Scores are kept only if they must be summed in the order of the rows.
struct Part {
  Range rows{};
  std::vector<SquareSum> squares;
  VectorXd error;
  MatrixXd scores;
};

class ScorePass {
 public:
  ScorePass(const Estimate& estimate, const Weights& weights, ScoreSums& sums)
      : weights_(weights),
        sums_(sums),
        map_(Coordinates::pack_map(estimate)),
        size_(estimate.dimensions()),
        padded_(round_up(size_, lanes)),
        targets_(estimate.problem->targets()),
        blocks_(targets_ * std::max<Index>(1, std::ssize(sums.clusterings))),
        lags_(sums.recent.cols()),
        total_weight_(estimate.problem->moments().weight().hi),
        window_(MatrixXd::Zero(padded_, targets_)) {
    check_shapes();
    if (lags_ == 0) return;
    windows_.reserve(targets_);
    for (Index k = 0; k < targets_; ++k) {
      windows_.emplace_back(size_);
      for (Index t = 0; t < lags_; ++t) {
        window_.col(k).head(size_) += sums.recent.col(t).segment(k * size_, size_);
      }
    }
  }

  [[nodiscard]] bool keeps_scores() const { return lags_ > 0 || !sums_.clusterings.empty(); }

  void compute(Range task, Coordinates& coordinates, Part& part, const Execution& execution) const {
    while (lags_ == 0 && std::ssize(part.squares) < blocks_) part.squares.emplace_back(size_);
    if (keeps_scores() && part.scores.cols() < task.count) {
      part.scores.resize(padded_ * targets_, task.count);
    }
    part.rows = task;
    part.error.setZero(targets_);
    for (Index top = task.first; top < task.end(); top += height) {
      const Range rows{top, std::min(height, task.end() - top)};
      coordinates.read(rows);
      coordinates.transform(map_);
      for (Index i = 0; i < rows.count; ++i) {
        if (weights_[top + i] > 0) add_row(top + i, coordinates, i, part);
      }
      execution.checkpoint();
    }
    for (SquareSum& square : part.squares) square.flush();
  }

  void fold(Part& part) {
    sums_.error += part.error;
    move_squares(part.squares);
    for (Index i = 0; i < part.rows.count; ++i) {
      const Index row = part.rows.first + i;
      if (weights_[row] == 0) continue;
      if (keeps_scores()) add_in_order(row, part.scores.col(i).data());
      ++sums_.rows;
    }
    move_squares(windows_);
  }

 private:
  void check_shapes() const {
    bool valid = sums_.squares.rows() == size_ && sums_.squares.cols() == size_ * blocks_ &&
                 sums_.error.size() == targets_ && sums_.rows >= 0 &&
                 (lags_ == 0 || (sums_.recent.rows() == size_ * targets_ && blocks_ == targets_)) &&
                 (sums_.absorbed_distances.empty() ||
                  std::ssize(sums_.absorbed_distances) == weights_.rows());
    for (const ClusterSums& clusters : sums_.clusterings) {
      valid &=
          std::ssize(clusters.slots) == weights_.rows() && clusters.sums.rows() == size_ * targets_;
      for (const std::int64_t slot : clusters.slots) valid &= slot < clusters.sums.cols();
    }
    require(valid, "the sums of the scores do not match the shape of the fit");
  }

  /// What a row's e z is multiplied by to give its score.
  [[nodiscard]] double factor_of(Index row, double distance) const {
    const double share = weights_[row] / total_weight_;
    // Each repeat of a row is an observation of its own, unless they share a cluster.
    const bool repeats = sums_.frequency && sums_.clusterings.empty();
    const double single = repeats ? 1 / total_weight_ : share;
    const double factor = repeats ? std::sqrt(share * single) : share;
    if (sums_.leverage_power == 0) return factor;
    if (!sums_.absorbed_distances.empty()) distance += sums_.absorbed_distances[row];
    const double slack = 1 - single * distance;
    if (slack < least_slack) return 0;
    return factor / (sums_.leverage_power == 1 ? std::sqrt(slack) : slack);
  }

  void add_row(Index row, Coordinates& coordinates, Index place, Part& part) const {
    const double factor = factor_of(row, coordinates.squared_distance(place));
    const double* z = coordinates.z().strip(0) + place * lanes;
    const Index step = coordinates.z().stride();
    for (Index k = 0; k < targets_; ++k) {
      const double residual = coordinates.residual(place, k);
      const double multiplier = factor * residual;
      part.error[k] += weights_[row] / total_weight_ * residual * residual;
      if (!keeps_scores()) {
        part.squares[k].add(z, step, multiplier);
        continue;
      }
      double* score = &part.scores(k * padded_, row - part.rows.first);
      for (Index j = 0; j < padded_; j += lanes) {
        store(score + j, load(z + j / lanes * step) * multiplier);
      }
      for (Index c = 0; c < std::ssize(sums_.clusterings); ++c) {
        if (sums_.clusterings[c].slots[row] < 0)
          part.squares[c * targets_ + k].add(score, lanes, 1);
      }
    }
  }

  void add_in_order(Index row, const double* scores) {
    for (Index k = 0; k < targets_; ++k) {
      const double* score = scores + k * padded_;
      for (ClusterSums& clusters : sums_.clusterings) {
        if (clusters.slots[row] >= 0) add(score, &clusters.sums(k * size_, clusters.slots[row]));
      }
      if (lags_ == 0) continue;
      // Subtracting is harmless here: what an outlier leaves behind is nothing beside its square.
      double* window = window_.col(k).data();
      double* oldest = &sums_.recent(k * size_, sums_.rows % lags_);
      for (Index j = 0; j < padded_; j += lanes)
        store(window + j, load(window + j) + load(score + j));
      windows_[k].add(window, lanes, 1);
      for_vectors(size_, [&](Index j, Index count) {
        store(window + j, load(window + j) - load_first(oldest + j, count));
        store_first(oldest + j, load(score + j), count);
      });
    }
  }

  void add(const double* score, double* total) const {
    for_vectors(size_, [&](Index j, Index count) {
      store_first(total + j, load_first(total + j, count) + load(score + j), count);
    });
  }

  void move_squares(std::vector<SquareSum>& squares) {
    for (Index b = 0; b < std::ssize(squares); ++b) {
      squares[b].move_to(sums_.squares.middleCols(b * size_, size_));
    }
  }

  const Weights& weights_;
  ScoreSums& sums_;
  Panel map_;
  Index size_;
  Index padded_;
  Index targets_;
  Index blocks_;
  Index lags_;
  double total_weight_;
  MatrixXd window_;  // For each target, the sum of the latest `lags_` scores.
  std::vector<SquareSum> windows_;
};

}  // namespace

void add_scores(const Estimate& estimate, const Matrix& x, const Matrix& y, const Weights& weights,
                ScoreSums& sums, const Execution& execution) {
  ScorePass pass(estimate, weights, sums);
  const Index size = estimate.dimensions() + lanes;
  const Index length =
      pass.keeps_scores() ? round_up(1 + 0x20000 / (size * y.cols()), 4 * height) : 64 * height;
  const Index tasks = ceil_divide(x.rows(), length);
  const int workers =
      execution.workers(tasks, size_product(x.rows(), size + 32, size, 1 + y.cols()));
  const int slots = Execution::reduction_slots(workers);
  require_memory(24 * size_product(slots, y.cols(), size, size + 4 * height), "robust errors");
  std::vector<std::optional<Coordinates>> spaces(workers);
  std::vector<Part> parts(slots);
  execution.reduce(
      tasks, workers,
      [&](Index task, int worker, int slot) {
        auto& space = spaces[worker];
        if (!space) space.emplace(estimate, x, &y);
        pass.compute({task * length, std::min(length, x.rows() - task * length)}, *space,
                     parts[slot], execution);
      },
      [&](int slot) { pass.fold(parts[slot]); });
}

}  // namespace lineal
