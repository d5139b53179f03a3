#include "moments/sums.hpp"

#include <limits>

#include "kernels/pair_ops.hpp"
#include "moments/narrow_worker.hpp"

namespace lineal {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

std::unique_ptr<Worker> make_worker(const Table& table, const Plan& plan) {
  if (NarrowWorker::suits(table, plan)) return std::make_unique<NarrowWorker>(table, plan);
  return make_panel_worker(table, plan);
}

}  // namespace

void Table::list_cache_lines(Range rows, Range some_strips, std::vector<CacheLines>& lines) const {
  if (size_product(weights->rows(), cols) < 0x1p17) return;
  x->list_cache_lines(rows, columns_within(some_strips, {0, ones}), lines);
  y->list_cache_lines(rows, columns_within(some_strips, {ones + 1, y->cols()}), lines);
  if (weights->values() == nullptr || some_strips.first > 0) return;
  const auto* first = reinterpret_cast<const std::byte*>(weights->values() + rows.first);
  lines.push_back({first, rows.count / 8, 8 * sizeof(double)});
}

bool Table::may_be_whole(Index place, const Plan& plan) const {
  if (place == ones || plan.extent.inexactness[place] > 0) return false;
  return (place < ones ? x->precision(place) : y->precision(place - ones - 1)) > float64_precision;
}

Extent::Extent(Index strips)
    : min(strips * lanes), max(strips * lanes), inexactness(strips * lanes) {
  reset();
}

void Extent::reset() {
  min.setConstant(infinity);
  max.setConstant(-infinity);
  inexactness.setZero();
}

void Extent::include(const Extent& other) {
  min = min.min(other.min);
  max = max.max(other.max);
  inexactness = inexactness.max(other.inexactness);
}

Sums::Sums(const Table& table, bool with_low_words)
    : count(table.sum_count()),
      has_low_words(with_low_words),
      words(allocate(with_low_words ? 2 * count : count)),
      extent(table.strips) {}

void Sums::reset() {
  std::fill_n(words.get(), has_low_words ? 2 * count : count, 0.0);
  extent.reset();
}

void Sums::add(const Sums& other) {
  const PairSlice total = pairs();
  const PairSlice part = other.pairs();
  for (Index i = 0; i < count; i += lanes) {
    const Pair<Vec> term{load(part.hi + i), other.has_low_words ? load(part.lo + i) : Vec{}};
    store_first(total + i, load_first(total + i, lanes) + term, lanes);
  }
  extent.include(other.extent);
}

Sums sum_products(const Table& table, const Plan& plan, std::span<const Range> runs,
                  const Execution& execution) {
  Sums total(table, true);
  total.reset();
  total.extent.include(plan.extent);
  const auto worker = make_worker(table, plan);
  for (const Range rows : runs) worker->add(rows, total, execution);
  return total;
}

Sums sum_products(const Table& table, const Plan& plan, const Execution& execution) {
  const Index rows = table.weights->rows();
  const double flops =
      size_product(rows, 32 * table.cols + table.sum_count() * (plan.compensated ? 4 : 2));
  if (flops < 4e6) return sum_products(table, plan, std::array{Range{0, rows}}, execution);

  // A task is long enough to pay for folding its sums, and short enough that adding them up in
  // float64 loses nothing that matters. There is an even number, of equal length.
  const Index length = std::clamp<Index>(std::max(rows / 32, 400'000 / table.cols), 2560, 32768);
  const Index tasks = std::min(rows, round_up(ceil_divide(rows, length), 2));
  const int workers = execution.workers(tasks, flops);
  const int slots = Execution::reduction_slots(workers);
  require_memory(8 * size_product(table.sum_count(), 4 + slots * (plan.compensated ? 2 : 1)),
                 "summing the products of all pairs of features");

  Sums total(table, true);
  bool started = false;
  std::vector<std::unique_ptr<Worker>> spaces(workers);
  std::vector<std::unique_ptr<Sums>> parts(slots);
  execution.reduce(
      tasks, workers,
      [&](Index task, int worker, int slot) {
        auto& space = spaces[worker];
        auto& part = parts[slot];
        if (!space) space = make_worker(table, plan);
        if (!part) part = std::make_unique<Sums>(table, plan.compensated);
        part->reset();
        const Index first = rows / tasks * task + std::min(task, rows % tasks);
        space->add({first, rows / tasks + (task < rows % tasks ? 1 : 0)}, *part, execution);
      },
      [&](int slot) {
        // Left until now, the first touch of this memory overlaps with other tasks.
        if (!std::exchange(started, true)) total.reset();
        total.add(*parts[slot]);
      });
  total.extent.include(plan.extent);
  return total;
}

}  // namespace lineal
