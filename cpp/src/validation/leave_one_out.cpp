// Row i's error under the fit to the others is its residual over one minus its leverage.

#include <mutex>

#include "kernels/product.hpp"
#include "kernels/tile.hpp"
#include "runtime/message.hpp"
#include "validation/lone_rows.hpp"
#include "validation/spectrum.hpp"
#include "validation/tally.hpp"

namespace lineal {
namespace {

// Closer to a leverage of one than this, the formula has cancelled, and the row is refitted.
constexpr double least_slack = 0x1p-26;

// An odd number of vectors keeps the columns of a block out of each other's cache sets.
constexpr Index block_height = 120;

/// out = block x factors, where the block's height is a whole number of tiles. `upper` promises
/// that the factors are zero below the diagonal.
void multiply_block(const MatrixXd& block, Index depth, const Panel& factors, Index cols,
                    MatrixXd& out, bool upper = false) {
  constexpr Index piece = 256;
  out.setZero(block.rows(), round_up(cols, lanes));
  for (Index top = 0; top < depth; top += piece) {
    for (Index k = upper ? top : 0; k < cols; k += lanes) {
      const Index length = std::min(top + piece, upper ? std::min(depth, k + lanes) : depth) - top;
      for (Index i = 0; i < block.rows(); i += tile_vectors * lanes) {
        add_tile(factors.strip(k / lanes) + top * lanes, cols - k,
                 {&block(i, top), lanes, block.rows()}, tile_vectors, length,
                 {&out(i, k), out.rows(), lanes});
      }
    }
  }
}

/// A spectrum, laid out to multiply blocks of rows.
struct PackedBand {
  PackedBand(const Problem& problem, const Spectrum& spectrum, std::vector<Index> alpha_positions)
      : positions(std::move(alpha_positions)),
        together(targets_together(count())),
        rank(spectrum.basis.cols()),
        basis(pack_whole(spectrum.basis)),
        gains(pack_whole(spectrum.gains)) {
    require_memory(8 * size_product(problem.targets() + together, rank + lanes, count()),
                   "leave-one-out");
    const MatrixXd loads = spectrum.loads(problem);
    for (Index first = 0; first < loads.cols(); first += together) {
      const Index targets = std::min(together, loads.cols() - first);
      fits.push_back(pack_whole(spectrum.coordinates(loads.middleCols(first, targets))));
    }
  }

  [[nodiscard]] Index count() const { return std::ssize(positions); }

  std::vector<Index> positions;  ///< Of its alphas among all.
  Index together;                ///< The targets in each of `fits`.
  Index rank;
  Panel basis;
  Panel gains;
  std::vector<Panel> fits;  ///< Spectrum::coordinates() of the targets.
};

/// Reads the rows once for each band of alphas. It borrows all of its arguments.
class RowErrors {
 public:
  RowErrors(const Problem& problem, const Matrix& x, const Matrix& y, const Weights& weights,
            const LeaveOneOutOptions& options, const Execution& execution)
      : problem_(problem),
        x_(x),
        y_(y),
        weights_(weights),
        execution_(execution),
        units_(problem.moments().get(Moments::Field::unit), x.cols() + y.cols()),
        centres_(problem.moments()
                     .summary({0, units_.size()})
                     .origins(Scaling::zscore, problem.fit_intercept())),
        tally_(options, weights, units_.tail(y.cols())) {}

  void add(const PackedBand& band) {
    const Index p = x_.cols();
    const Index task_rows = block_height * std::clamp<Index>(x_.rows() / block_height / 8, 1, 16);
    const Index tasks = ceil_divide(x_.rows(), task_rows);
    const int workers = execution_.workers(
        tasks, 2 * size_product(x_.rows(), p + 16, p + band.count() * (y_.cols() + 1)));
    std::vector<MatrixXd> sums(Execution::reduction_slots(workers));
    std::vector<Scratch> scratch(workers);
    const auto compute = [&](Index task, int worker, int slot) {
      sums[slot] = tally_.blank();
      const Index end = std::min(x_.rows(), (task + 1) * task_rows);
      for (Index top = task * task_rows; top < end; top += block_height) {
        execution_.checkpoint();
        add_block(band, {top, std::min(block_height, end - top)}, scratch[worker], sums[slot]);
      }
    };
    execution_.reduce(tasks, workers, compute, [&](int slot) { tally_.fold(sums[slot]); });
  }

  /// Refits without each lone row first.
  [[nodiscard]] LeaveOneOut finish(const VectorXd& alphas, const VectorXd& scales) {
    if (lone_.empty()) return tally_.finish();
    MatrixXd sums = tally_.blank();
    const auto add_error = [&](Index row, Index alpha, Index target, double error) {
      const double scaled = error / units_[x_.cols() + target] * root_weight(row);
      tally_.add(row, VectorXd::Constant(1, scaled), alpha, target, sums);
    };
    refit_without(lone_, x_, y_, weights_, problem_.fit_intercept(), alphas, scales, execution_,
                  add_error);
    tally_.fold(sums);
    return tally_.finish();
  }

 private:
  /// One thread's memory. Each has a row for each of a block's.
  struct Scratch {
    VectorXd roots;
    MatrixXd block;  ///< Features and targets, centred, weighted and in their units.
    MatrixXd projected;
    MatrixXd squared;
    MatrixXd slack;  ///< One minus the leverage.
    MatrixXd fitted;
  };

  [[nodiscard]] double root_weight(Index row) const {
    return std::sqrt(weights_[row] / problem_.moments().weight().hi);
  }

  void read(Range rows, VectorXd& roots, MatrixXd& block) const {
    if (block.size() == 0) block.setZero(block_height, units_.size());
    x_.read(rows.first, 0, block.topLeftCorner(rows.count, x_.cols()));
    y_.read(rows.first, 0, block.topRightCorner(rows.count, y_.cols()));
    roots.setZero(block_height);
    for (Index i = 0; i < rows.count; ++i) roots[i] = root_weight(rows.first + i);
    for (Index j = 0; j < block.cols(); ++j) {
      block.col(j) = (block.col(j).array() - centres_[j]) * roots.array() * (1 / units_[j]);
    }
  }

  /// Notes the rows with too little slack, and gives them so much that their errors vanish.
  void set_lone_rows_aside(const PackedBand& band, Index top, MatrixXd& slack) {
    if (slack.leftCols(band.count()).minCoeff() >= least_slack) return;
    const std::scoped_lock lock(lone_mutex_);
    for (Index place = 0; place < block_height * band.count(); ++place) {
      if (slack(place) >= least_slack) continue;
      slack(place) = std::numeric_limits<double>::infinity();
      lone_[top + place % block_height].push_back(band.positions[place / block_height]);
    }
  }

  void add_block(const PackedBand& band, Range rows, Scratch& scratch, MatrixXd& sums) {
    auto& [roots, block, projected, squared, slack, fitted] = scratch;
    const Index p = x_.cols();
    const Index count = band.count();
    read(rows, roots, block);
    multiply_block(block, p, band.basis, band.rank, projected, count == 1 && band.rank == p);
    squared = projected.cwiseAbs2();
    multiply_block(squared, band.rank, band.gains, count, slack);
    const VectorXd rest = 1 - roots.array().square() * (problem_.fit_intercept() ? 1 : 0);
    for (Index a = 0; a < count; ++a) slack.col(a) = rest - slack.col(a);
    set_lone_rows_aside(band, rows.first, slack);
    slack.leftCols(count) = slack.leftCols(count).cwiseInverse();
    for (Index first = 0; first < y_.cols(); first += band.together) {
      const Index fits = std::min(band.together, y_.cols() - first) * count;
      multiply_block(projected, band.rank, band.fits[first / band.together], fits, fitted);
      for (Index i = 0; i < fits; ++i) {
        const Index k = first + i / count;
        fitted.col(i) = (block.col(p + k) - fitted.col(i)).cwiseProduct(slack.col(i % count));
        tally_.add(rows.first, fitted.col(i).head(rows.count), band.positions[i % count], k, sums);
      }
    }
  }

  const Problem& problem_;
  const Matrix& x_;
  const Matrix& y_;
  const Weights& weights_;
  const Execution& execution_;
  Eigen::Map<const VectorXd> units_;
  VectorXd centres_;
  Tally tally_;
  LoneRows lone_;
  std::mutex lone_mutex_;
};

}  // namespace

LeaveOneOut leave_one_out(const Problem& problem, const Matrix& x, const Matrix& y,
                          const Weights& weights, const LeaveOneOutOptions& options,
                          const Execution& execution) {
  const Index p = problem.features();
  require(x.cols() == p && y.cols() == problem.targets() && y.rows() == x.rows() &&
              weights.rows() == x.rows(),
          "the rows do not match their moments");
  const VectorXd scales = penalty_scales(options, problem.summary(), problem.fit_intercept());
  const VectorXd roots = penalty_roots(problem, scales);
  RowErrors errors(problem, x, y, weights, options, execution);
  for (const std::vector<Index>& positions : bands_of(options.alphas, p, x.rows())) {
    const Spectrum spectrum(problem, roots, options.alphas(positions), execution);
    errors.add(PackedBand(problem, spectrum, positions));
  }
  return errors.finish(options.alphas, scales);
}

}  // namespace lineal
