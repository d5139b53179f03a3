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
template <std::size_t Columns, std::size_t States>
[[gnu::flatten, gnu::noinline]] void subtract_tile(std::array<const double*, Columns> columns,
                                                   std::array<double*, States> states, Index length,
                                                   const double* factors, Index step) {
  std::array<std::array<Vec, States>, Columns> negated;
  unroll<Columns>([&](std::size_t j) {
    unroll<States>([&](std::size_t k) { negated[j][k] = broadcast(-factors[j * step + k]); });
  });
  for_vectors(length, [&](Index i, Index count) {
    std::array<Vec, States> rest;
    unroll<States>([&](std::size_t k) { rest[k] = load_first(states[k] + i, count); });
    unroll<Columns>([&](std::size_t j) {
      const Vec values = load_first(columns[j] + i, count);
      unroll<States>(
          [&](std::size_t k) { rest[k] = multiply_add(negated[j][k], values, rest[k]); });
    });
    unroll<States>([&](std::size_t k) { store_first(states[k] + i, rest[k], count); });
  });
}

/// out[a * step + b] += left[a] . right[b], for a length that is a whole number of vectors.
template <std::size_t Left, std::size_t Right>
[[gnu::flatten, gnu::noinline]] void add_dots(std::array<const double*, Left> left,
                                              std::array<const double*, Right> right, Index length,
                                              double* out, Index step) {
  // With few products, more sums are kept, so that no addition waits for the last.
  constexpr Index chains = Left * Right == 1 ? 4 : Left * Right <= together ? 2 : 1;
  std::array<std::array<Vec, Left * Right>, chains> sums{};
  const auto add = [&](Index i, std::array<Vec, Left * Right>& some) {
    std::array<Vec, Right> values;
    unroll<Right>([&](std::size_t b) { values[b] = load(right[b] + i); });
    unroll<Left>([&](std::size_t a) {
      const Vec value = load(left[a] + i);
      unroll<Right>([&](std::size_t b) {
        some[a * Right + b] = multiply_add(value, values[b], some[a * Right + b]);
      });
    });
  };
  Index i = 0;
  for (; i + chains * lanes <= length; i += chains * lanes) {
    unroll<chains>([&](std::size_t c) { add(i + static_cast<Index>(c) * lanes, sums[c]); });
  }
  for (; i < length; i += lanes) add(i, sums[0]);
  unroll<Left * Right>([&](std::size_t k) {
    unroll<chains - 1>([&](std::size_t c) { sums[0][k] += sums[c + 1][k]; });
    out[k / Right * step + k % Right] += sum_lanes(sums[0][k]);
  });
}

}  // namespace

void PlainColumns::subtract(Features features, const double* values, MatrixXd& states) const {
  const Index count = std::ssize(features);
  const Index width = states.cols();
  const Index piece = std::clamp<Index>(round_up(ceil_divide(states.rows(), 2), 8), 64, 4096);
  // Threads would only pass the states back and forth between the steps of a sweep.
  const double reads = count > 1 ? size_product(count, states.size()) : 0;
  split(states.rows(), piece, reads, [&](Range rows) {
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
  split(count, 4 * together, size_product(count, states.size()), [&](Range range) {
    for_runs(range, [&]<Index Count>(Index i) {
      const auto some = arrays<Count>([&](Index a) { return columns_[features[i + a]]; });
      for_runs({0, width}, [&]<Index States>(Index k) {
        add_dots(some, arrays<States>([&](Index b) { return &states(0, k + b); }), states.rows(),
                 pulls + i * width + k, width);
      });
    });
  });
}

// A task's columns stay in the second-level cache, and each run of the others in the first.
MatrixXd PlainColumns::gram(Features features, Index first) const {
  constexpr Index depth = 640;
  const Index count = std::ssize(features);
  const Index length = origin().rows();
  MatrixXd result = MatrixXd::Zero(count, count - first);
  split(result.cols(), 6 * together, size_product(result.size(), length) / 8, [&](Range task) {
    const Range cols{first + task.first, task.count};
    for (Index top = 0; top < length; top += depth) {
      const auto from = [&](Index i) {
        return [&, i](Index a) { return columns_[features[i + a]] + top; };
      };
      for_runs({0, cols.end()}, [&]<Index Rows>(Index i) {
        for_runs(cols, [&]<Index Cols>(Index j) {
          if (j + Cols <= i) return;
          add_dots(arrays<Cols>(from(j)), arrays<Rows>(from(i)), std::min(depth, length - top),
                   &result(i, j - first), count);
        });
      });
    }
  });
  return result;
}

}  // namespace lineal
