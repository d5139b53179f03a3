#include "kernels/tile.hpp"

#include <algorithm>

#include "kernels/pair_ops.hpp"

namespace lineal {
namespace {

/// Calls step() once per row, with the prefetches spread evenly among the calls.
template <class Step>
[[gnu::always_inline]] inline void for_rows(Index rows, CacheLines upcoming, Step step) {
  constexpr Index group = 4;
  const Index groups = rows / group;
  const std::byte* const* line = upcoming.data();
  const std::byte* const* const last = line + upcoming.size();
  const Index share = upcoming.empty() || groups == 0 ? 0 : ceil_divide(last - line, groups);
  for (Index g = 0; g < groups; ++g) {
    for (const auto* end = line + std::min(share, last - line); line != end; ++line)
      prefetch(*line);
    unroll<group>([&](std::size_t) { step(); });
  }
  for (Index k = groups * group; k < rows; ++k) step();
}

template <Index Height, Index Width>
[[gnu::flatten]] void fast_tile(const double* scalars, Strips vectors, Index rows, TileSums sums,
                                CacheLines upcoming) {
  std::array<std::array<Vec, Width>, Height> totals{};
  const auto for_sums = [&](auto visit) {
    unroll<Height>([&](std::size_t i) {
      unroll<Width>([&](std::size_t v) {
        visit(sums.data + static_cast<Index>(i) * sums.scalar_step +
                  static_cast<Index>(v) * sums.strip_step,
              totals[i][v]);
      });
    });
  };
  for_sums([](const double* place, const Vec&) { prefetch(place); });
  for_rows(rows, upcoming, [&] {
    std::array<Vec, Width> b;
    unroll<Width>([&](std::size_t v) {
      b[v] = load(vectors.data + static_cast<Index>(v) * vectors.strip_step);
    });
    unroll<Height>([&](std::size_t i) {
      const Vec a = broadcast(scalars[i]);
      unroll<Width>([&](std::size_t v) { totals[i][v] = multiply_add(a, b[v], totals[i][v]); });
    });
    scalars += lanes;
    vectors.data += vectors.row_step;
  });
  for_sums([](double* place, const Vec& total) { store(place, load(place) + total); });
}

template <Index Height, bool Diagonal>
[[gnu::flatten]] void dot_tile(const double* left, const double* right, Index stride, Index steps,
                               TileSums sums) {
  constexpr Index width = Diagonal ? Height : dot_tile_side;
  const auto for_pairs = [](auto visit) {
    unroll<Height>([&](std::size_t i) {
      unroll<width>([&](std::size_t j) {
        if (!Diagonal || j <= i) visit(i, j);
      });
    });
  };
  std::array<std::array<Vec, width>, Height> totals{};
  for_rows(steps, {}, [&] {
    std::array<Vec, Height> a;
    std::array<Vec, width> b;
    unroll<Height>([&](std::size_t i) { a[i] = load(left + i * stride); });
    unroll<width>(
        [&](std::size_t j) { b[j] = Diagonal ? a[j % Height] : load(right + j * stride); });
    for_pairs([&](std::size_t i, std::size_t j) {
      totals[i][j] = multiply_add(a[i], b[j], totals[i][j]);
    });
    left += lanes;
    right += lanes;
  });
  for_pairs([&](std::size_t i, std::size_t j) {
    double* place = sums.data + i * sums.scalar_step + j * sums.strip_step;
    store(place, load(place) + totals[i][j]);
  });
}

template <Index Height, bool LowWords>
[[gnu::flatten]] void compensated_tile(BoundedStrip scalars, BoundedStrip vectors, Index rows,
                                       PairSlice sums, CacheLines upcoming) {
  const Vec reach = load(vectors.bound) * static_cast<double>(rows);
  std::array<BiasedSum, Height> totals;
  unroll<Height>([&](std::size_t i) { totals[i] = BiasedSum(reach * scalars.bound[i]); });
  Index offset = 0;
  for_rows(rows, upcoming, [&] {
    const Vec b = load(vectors.data + offset);
    unroll<Height>([&](std::size_t i) {
      const Vec a = broadcast((scalars.data + offset)[i]);
      if constexpr (LowWords) {
        totals[i].add(Pair<Vec>{b, load(vectors.low_words + offset)}, a);
      } else {
        totals[i].add(b, a);
      }
    });
    offset += lanes;
  });
  unroll<Height>([&](std::size_t i) {
    const PairSlice place = sums + static_cast<Index>(i) * lanes;
    store_first(place, load_first(place, lanes) + totals[i].total(reach * scalars.bound[i]), lanes);
  });
}

/// Calls visit.operator()<N>() for the least N in Step, 2 Step, ..., Last that is at least `count`.
template <Index Step, Index Last, Index N = Step, class Visit>
void with_constant(Index count, Visit visit) {
  if constexpr (N < Last) {
    if (count > N) {
      with_constant<Step, Last, N + Step>(count, visit);
      return;
    }
  }
  visit.template operator()<N>();
}

}  // namespace

void add_tile(const double* scalars, Index height, Strips vectors, Index width, Index rows,
              TileSums sums, CacheLines upcoming) {
  with_constant<2, lanes>(height, [&]<Index Height>() {
    with_constant<1, tile_vectors>(width, [&]<Index Width>() {
      fast_tile<Height, Width>(scalars, vectors, rows, sums, upcoming);
    });
  });
}

void add_dot_tile(const double* left, Index height, const double* right, Index stride, Index steps,
                  TileSums sums) {
  with_constant<1, dot_tile_side>(height, [&]<Index Height>() {
    if (left == right) {
      dot_tile<Height, true>(left, right, stride, steps, sums);
    } else {
      dot_tile<Height, false>(left, right, stride, steps, sums);
    }
  });
}

void add_compensated_tile(BoundedStrip scalars, Index height, BoundedStrip vectors, Index rows,
                          PairSlice sums, CacheLines upcoming) {
  with_constant<2, lanes>(height, [&]<Index Height>() {
    if (vectors.low_words != nullptr) {
      compensated_tile<Height, true>(scalars, vectors, rows, sums, upcoming);
    } else {
      compensated_tile<Height, false>(scalars, vectors, rows, sums, upcoming);
    }
  });
}

}  // namespace lineal
