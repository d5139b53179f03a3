#include <optional>

#include "groups/block_solver.hpp"
#include "runtime/message.hpp"

namespace lineal {
namespace {

constexpr Index rows_per_task = 16384;

// Summing this many words takes about as long as setting up the kernels behind Moments.
constexpr Index large_group_words = 0x18000;

// The suffixes that a window's worker keeps should fit in the second-level cache, unless they are
// few beside the rows.
constexpr Index suffix_words = 0xc000;

/// One thread's working space.
class Worker {
 public:
  Worker(const GroupedData& data, const SmallFitOptions& options, const SmallFits& out,
         Index block_size, const Execution& execution)
      : data_(data),
        options_(options),
        execution_(execution),
        read_(data),
        sums_(data.x.cols(), data.y.cols(), data.weights.values() != nullptr, options),
        solver_(sums_, data, options, out, execution),
        block_size_(block_size) {
    if (block_size > 1)
      blocks_.emplace(sums_, data, options, out, execution, read_, solver_, block_size);
  }

  void fit_groups(Range groups) {
    for (Index group = groups.first; group < groups.end(); ++group) {
      const Range positions = data_.grouping.positions(group);
      if (positions.count * sums_.size() > large_group_words) {
        sum_large_group(positions, solver_.record());
      } else {
        sum_small_group(positions, solver_.record());
      }
      solver_.submit(group);
      count_work(positions.count);
    }
    solver_.flush();
  }

  void fit_windows(Range positions, Index window, Index warm_up) {
    const std::span<const Index> starts = data_.grouping.starts;
    for (Index next = positions.first; next < positions.end();) {
      const auto end = std::ranges::upper_bound(starts, next);
      const Series series{*(end - 1), window, warm_up};
      const Index last = std::min(*end, positions.end());
      while (next < last) next = fit_run(series, next, last);
    }
    if (blocks_) blocks_->flush();
    solver_.flush();
  }

 private:
  /// One group's windows.
  struct Series {
    Index first;
    Index window;
    Index warm_up;

    [[nodiscard]] WindowBlock block(Range ends) const { return {ends, window, first}; }
  };

  void count_work(Index rows) {
    work_ += rows * sums_.size();
    if (work_ < 0x100000) return;
    work_ = 0;
    execution_.checkpoint();
  }

  [[gnu::always_inline]] void add(const double* earlier, Index first, Index end, double* record) {
    constexpr Index piece = 256;
    for (; end - first > piece; first += piece, earlier = record) {
      sums_.add(earlier, read_, {first, piece}, record);
      count_work(piece);
    }
    sums_.add(earlier, read_, {first, end - first}, record);
    count_work(end - first);
  }

  void sum_small_group(Range positions, double* record) {
    Index first = positions.first;
    while (first < positions.end() && read_(first).weight == 0) ++first;
    if (first == positions.end()) return sums_.clear(record);
    sums_.start(record, read_(first));
    sums_.add(record, read_, {first, positions.end() - first}, record);
  }

  void sum_large_group(Range positions, double* record) {
    Moments moments = data_.moments(positions, execution_);
    if (moments.rows() == 0) return sums_.clear(record);
    sums_.assign(record, Problem(std::move(moments), options_.fit_intercept));
  }

  /// Fits the windows that end at `first` and on, as long as they all hold one row that counts,
  /// which is their anchor. Returns where it stopped, at most `limit`.
  ///
  /// They are taken in blocks, often of one. A block's core is a suffix of the rows that some
  /// windows lack, plus a running sum of the rest.
  Index fit_run(const Series& series, Index first, Index limit) {
    const Index left = series.block({first, 1}).core_start();
    Index anchor = first;
    while (anchor >= left && data_.weight(anchor) == 0) --anchor;
    if (anchor < left) {
      for (; first < limit && data_.weight(first) == 0; ++first) {
        sums_.clear(solver_.record());
        solver_.submit(data_.grouping.order[first]);
      }
      return first;
    }
    const Index end = std::min(limit, anchor + series.window);
    const auto block = [&](Index b) {
      const Index top = first + b * block_size_;
      return series.block({top, std::min(block_size_, end - top)});
    };
    const auto start = [&](Index b) { return block(b).core_start(); };
    const Index count = ceil_divide(end - first, block_size_);
    const Index shared = start(count - 1);
    const Index suffixes = start(0) < shared ? count - 1 : 0;

    // Only one page of suffixes is kept at a time. Each is made from the head of the next.
    const Index page = std::max(suffix_words * block_size_ / sums_.size(),
                                1 + static_cast<Index>(std::sqrt(size_product(suffixes))));
    const Index pages = ceil_divide(suffixes, page);
    reserve(2 + pages + std::min(page, suffixes));
    double* running = stored(0);
    const auto head = [&](Index k) { return stored(1 + k); };
    const auto suffix = [&](Index i) { return stored(2 + pages + i); };
    const auto page_end = [&](Index k) { return std::min(suffixes, (k + 1) * page); };

    sums_.start(running, read_(anchor));
    sums_.start(head(pages), read_(anchor));
    for (Index k = pages - 1; k > 0; --k) {
      add(head(k + 1), start(k * page), start(page_end(k)), head(k));
    }

    Range held{0, 0};
    for (Index b = 0, summed = shared; b < count; ++b) {
      if (b == held.end() && b < suffixes) {
        const Index k = b / page;
        held = {b, page_end(k) - b};
        for (Index i = held.count - 1; i >= 0; --i) {
          add(i + 1 == held.count ? head(k + 1) : suffix(i + 1), start(b + i), start(b + i + 1),
              suffix(i));
        }
      }
      const WindowBlock current = block(b);
      const Index last = current.ends.first;
      add(running, std::exchange(summed, last + 1), last + 1, running);
      const double* lacked = b < suffixes ? suffix(b - held.first) : head(pages);
      if (blocks_) {
        sums_.merge(running, lacked, blocks_->record());
        blocks_->submit(current, series.first + series.warm_up);
      } else {
        sums_.merge(running, lacked, solver_.record());
        solver_.submit(data_.grouping.order[last], last >= series.first + series.warm_up);
      }
    }
    return end;
  }

  void reserve(Index records) {
    if (records <= capacity_) return;
    require_memory(8 * size_product(records, sums_.size()), "the sums within a window");
    store_ = allocate(records * sums_.size());
    capacity_ = records;
  }

  [[nodiscard]] double* stored(Index i) const { return store_.get() + i * sums_.size(); }

  const GroupedData& data_;
  const SmallFitOptions& options_;
  const Execution& execution_;
  RowReader read_;
  SmallSums sums_;
  SmallSolver solver_;
  Index block_size_;
  std::optional<BlockSolver> blocks_;
  Buffer store_;
  Index capacity_ = 0;
  Index work_ = 0;
};

/// Runs body(worker, task) for each task, which together make `fits` fits.
void for_tasks(const GroupedData& data, const SmallFitOptions& options, const SmallFits& out,
               Index tasks, Index fits, Index block_size, const Execution& execution,
               const std::function<void(Worker&, Index)>& body) {
  require(options.alpha >= 0 && std::isfinite(options.alpha),
          "alpha must be finite and not negative");
  const Index p = data.x.cols();
  const double entries = size_product(p + lanes, p + 2 * data.y.cols() + lanes);
  const int workers =
      execution.workers(tasks, 8 * entries * size_product(data.x.rows() + p * fits));
  require_memory((block_size > 1 ? 96 : 40) * entries * size_product(lanes, workers),
                 message("fits of ", p, " features"));
  std::vector<std::unique_ptr<Worker>> spaces(workers);
  execution.for_each(tasks, workers, [&](Index task, int worker) {
    auto& space = spaces[worker];
    if (!space) space = std::make_unique<Worker>(data, options, out, block_size, execution);
    body(*space, task);
  });
}

/// Fewer for wide rows, which take longer, and for few rows, which would leave threads idle.
Index task_length(const Matrix& x) {
  return std::max<Index>(1024, std::min(rows_per_task * 8 / (x.cols() + 3), x.rows() / 8));
}

}  // namespace

void fit_groups(const Matrix& x, const Matrix& y, const Weights& weights, const Grouping& grouping,
                const SmallFitOptions& options, const SmallFits& out, const Execution& execution) {
  const GroupedData data(x, y, weights, grouping, false, execution);
  // A task has enough groups to fill the lanes, unless summing their rows is most of the work.
  std::vector<Range> tasks;
  for (Index group = 0; group < grouping.groups(); ++group) {
    const Index rows =
        tasks.empty() ? 0 : grouping.starts[group] - grouping.starts[tasks.back().first];
    if (tasks.empty() ||
        (rows >= task_length(x) && (tasks.back().count % lanes == 0 || rows > 64 * x.cols()))) {
      tasks.push_back({group, 0});
    }
    ++tasks.back().count;
  }
  for_tasks(data, options, out, std::ssize(tasks), grouping.groups(), 1, execution,
            [&](Worker& worker, Index task) { worker.fit_groups(tasks[task]); });
}

void fit_windows(const Matrix& x, const Matrix& y, const Weights& weights, const Grouping& grouping,
                 Index window, Index warm_up, const SmallFitOptions& options, const SmallFits& out,
                 const Execution& execution) {
  require(window > 0 && warm_up >= 0, "window must be positive");
  const GroupedData data(x, y, weights, grouping, options.skip_missing, execution);
  const Index rows = x.rows();
  Index longest = 1;
  for (Index group = 0; group < grouping.groups(); ++group) {
    longest = std::max(longest, grouping.positions(group).count);
  }
  window = std::min(window, longest);
  warm_up = std::min(warm_up, longest);
  // Each task starts by summing a window, so it is at least as long, unless that leaves too few.
  Index length =
      std::min(round_up(task_length(x), window), std::max(task_length(x), ceil_divide(rows, 8)));
  if (length > window) length -= length % window;
  for_tasks(data, options, out, ceil_divide(rows, length), rows,
            BlockSolver::block_size(x.cols(), window), execution, [&](Worker& worker, Index task) {
              worker.fit_windows({task * length, std::min(length, rows - task * length)}, window,
                                 warm_up);
            });
}

}  // namespace lineal
