#include "penalized/plain_columns.hpp"

#include "kernels/pair_ops.hpp"

namespace lineal {
namespace {

// The most columns, and the most states, that a loop keeps in registers.
constexpr Index together = lanes == 8 ? 4 : 3;

/// Calls step.operator()<Count>(first) on runs that cover the range: long ones, then single items.
template <class Step>
[[gnu::always_inline]] inline void for_runs(Range range, Step step) {
  Index first = range.first;
  for (; first + together <= range.end(); first += together) {
    step.template operator()<together>(first);
  }
  for (; first < range.end(); ++first) step.template operator()<1>(first);
}

/// The first Count of the arrays that start(0), start(1), ... point to.
template <Index Count>
auto arrays(auto start) {
  std::array<decltype(start(0)), Count> result;
  unroll<Count>([&](std::size_t i) { result[i] = start(static_cast<Index>(i)); });
  return result;
}

/// states[k] -= sum_j factors[j * step + k] columns[j].
template <std::size_t Count, std::size_t States>
[[gnu::flatten, gnu::noinline]] void subtract_tile(std::array<const double*, Count> columns,
                                                   std::array<double*, States> states, Index length,
                                                   const double* factors, Index step) {
  std::array<std::array<Vec, States>, Count> negated;
  unroll<Count>([&](std::size_t j) {
    unroll<States>([&](std::size_t k) { negated[j][k] = broadcast(-factors[j * step + k]); });
  });
  for_vectors(length, [&](Index i, Index count) {
    std::array<Vec, States> rest;
    unroll<States>([&](std::size_t k) { rest[k] = load_first(states[k] + i, count); });
    unroll<Count>([&](std::size_t j) {
      const Vec values = load_first(columns[j] + i, count);
      unroll<States>(
          [&](std::size_t k) { rest[k] = multiply_add(negated[j][k], values, rest[k]); });
    });
    unroll<States>([&](std::size_t k) { store_first(states[k] + i, rest[k], count); });
  });
}

/// The totals of Count sums, to which add(offset, sums) adds the terms of each vector.
template <std::size_t Count>
[[gnu::always_inline]] inline std::array<double, Count> sum_vectors(Index length, auto add) {
  // Few sums are each kept in several parts, so that no addition waits for the last.
  constexpr Index chains = Count == 1 ? 4 : Count <= together ? 2 : 1;
  std::array<std::array<Vec, Count>, chains> sums{};
  Index i = 0;
  for (; i + chains * lanes <= length; i += chains * lanes) {
    unroll<chains>([&](std::size_t c) { add(i + static_cast<Index>(c) * lanes, sums[c]); });
  }
  for (; i < length; i += lanes) add(i, sums[0]);
  std::array<double, Count> totals;
  unroll<Count>([&](std::size_t k) {
    unroll<chains - 1>([&](std::size_t c) { sums[0][k] += sums[c + 1][k]; });
    totals[k] = sum_lanes(sums[0][k]);
  });
  return totals;
}

/// out[a * step + b] += left[a] . right[b].
template <std::size_t Left, std::size_t Right>
[[gnu::flatten, gnu::noinline]] void add_dots(std::array<const double*, Left> left,
                                              std::array<const double*, Right> right, Index length,
                                              double* out, Index step) {
  constexpr std::size_t count = Left * Right;
  const auto totals = sum_vectors<count>(length, [&](Index i, std::array<Vec, count>& sums) {
    std::array<Vec, Right> values;
    unroll<Right>([&](std::size_t b) { values[b] = load(right[b] + i); });
    unroll<Left>([&](std::size_t a) {
      const Vec value = load(left[a] + i);
      unroll<Right>([&](std::size_t b) {
        sums[a * Right + b] = multiply_add(value, values[b], sums[a * Right + b]);
      });
    });
  });
  unroll<count>([&](std::size_t k) { out[k / Right * step + k % Right] += totals[k]; });
}

/// states[k] -= values[k] column, and then values[k] = next . states[k], in one pass.
template <std::size_t States>
[[gnu::flatten, gnu::noinline]] void subtract_and_dot(const double* column, const double* next,
                                                      std::array<double*, States> states,
                                                      Index length, double* values) {
  std::array<Vec, States> negated;
  unroll<States>([&](std::size_t k) { negated[k] = broadcast(-values[k]); });
  const auto totals = sum_vectors<States>(length, [&](Index i, std::array<Vec, States>& sums) {
    const Vec own = load(column + i);
    const Vec other = load(next + i);
    unroll<States>([&](std::size_t k) {
      const Vec rest = multiply_add(negated[k], own, load(states[k] + i));
      store(states[k] + i, rest);
      sums[k] = multiply_add(other, rest, sums[k]);
    });
  });
  std::ranges::copy(totals, values);
}

}  // namespace

void PlainColumns::subtract(Features features, const double* values, MatrixXd& states) const {
  const Index count = std::ssize(features);
  const Index width = states.cols();
  const Index piece = std::clamp<Index>(round_up(ceil_divide(states.rows(), 2), 8), 64, 4096);
  // Threads would only pass the states back and forth between the steps of a sweep.
  const double reads = count > 1 ? size_product(count, states.size()) : 0;
  split(*execution_, states.rows(), piece, reads, [&](Range rows) {
    for_runs({0, count}, [&]<Index Count>(Index i) {
      const auto some =
          arrays<Count>([&](Index a) { return columns_[features[i + a]] + rows.first; });
      for_runs({0, width}, [&]<Index States>(Index k) {
        subtract_tile(some, arrays<States>([&](Index b) { return &states(rows.first, k + b); }),
                      rows.count, values + i * width + k, width);
      });
    });
  });
}

void PlainColumns::correlate(Features features, const MatrixXd& states, double* pulls) const {
  const Index count = std::ssize(features);
  const Index width = states.cols();
  std::fill_n(pulls, count * width, 0.0);
  split(*execution_, count, 4 * together, size_product(count, states.size()), [&](Range range) {
    for_runs(range, [&]<Index Count>(Index i) {
      const auto some = arrays<Count>([&](Index a) { return columns_[features[i + a]]; });
      for_runs({0, width}, [&]<Index States>(Index k) {
        add_dots(some, arrays<States>([&](Index b) { return &states(0, k + b); }), states.rows(),
                 pulls + i * width + k, width);
      });
    });
  });
}

void PlainColumns::step(Index feature, Index next, double* values, MatrixXd& states) const {
  for_runs({0, states.cols()}, [&]<Index States>(Index k) {
    subtract_and_dot(columns_[feature], columns_[next],
                     arrays<States>([&](Index b) { return &states(0, k + b); }), length_,
                     values + k);
  });
}

// A task's columns stay in the second-level cache, and each run of the others in the first.
MatrixXd PlainColumns::gram(Features features, Index first) const {
  constexpr Index depth = 640;
  const Index count = std::ssize(features);
  MatrixXd result = MatrixXd::Zero(count, count - first);
  split(*execution_, result.cols(), 6 * together, size_product(result.size(), length_) / 8,
        [&](Range task) {
          const Range cols{first + task.first, task.count};
          for (Index top = 0; top < length_; top += depth) {
            const auto from = [&](Index i) {
              return [&, i](Index a) { return columns_[features[i + a]] + top; };
            };
            for_runs({0, cols.end()}, [&]<Index Rows>(Index i) {
              for_runs(cols, [&]<Index Cols>(Index j) {
                if (j + Cols <= i) return;
                add_dots(arrays<Cols>(from(j)), arrays<Rows>(from(i)),
                         std::min(depth, length_ - top), &result(i, j - first), count);
              });
            });
          }
        });
  return result;
}

}  // namespace lineal
