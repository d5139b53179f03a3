#include "kernels/tile.hpp"

#include <algorithm>

#include "kernels/pair_ops.hpp"

namespace lineal {
namespace {

// Inlined into its caller, a tile would no longer keep all its sums in registers.
template <Index Height, Index Width>
[[gnu::flatten, gnu::noinline]] void fast_tile(const double* scalars, Strips vectors, Index rows,
                                               TileSums sums, Prefetcher& upcoming) {
  std::array<std::array<Vec, Width>, Height> totals{};
  const auto for_sums = [&](auto visit) {
    unroll<Height>([&](std::size_t i) {
      unroll<Width>([&](std::size_t v) { visit(sums.at(i, v), totals[i][v]); });
    });
  };
  for_sums([](const double* place, const Vec&) { prefetch(place); });
  upcoming.for_rows(rows, Height * Width, [&] {
    add_outer_product(scalars, load_row<Width>(vectors), totals);
    scalars += lanes;
    vectors.data += vectors.row_step;
  });
  for_sums([](double* place, const Vec& total) { store(place, load(place) + total); });
}

template <Index Height, bool Diagonal>
[[gnu::flatten, gnu::noinline]] void dot_tile(const double* left, const double* right, Index stride,
                                              Index steps, TileSums sums, Prefetcher& upcoming) {
  constexpr Index width = Diagonal ? Height : dot_tile_side;
  const auto for_pairs = [](auto visit) {
    unroll<Height>([&](std::size_t i) {
      unroll<width>([&](std::size_t j) {
        if (!Diagonal || j <= i) visit(i, j);
      });
    });
  };
  std::array<std::array<Vec, width>, Height> totals{};
  upcoming.for_rows(steps, Diagonal ? Height * (Height + 1) / 2 : Height * width, [&] {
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
    double* place = sums.at(i, j);
    store(place, load(place) + totals[i][j]);
  });
}

/// The exact sums of the products of a strip with Count factors for each row. for_factors(row,
/// visit) calls visit(k, factor k) for a row of `factors`.
template <std::size_t Count, bool LowWords, class ForFactors>
[[gnu::always_inline]] inline std::array<Pair<Vec>, Count> compensated_sums(
    BoundedStrip factors, BoundedStrip vectors, Index rows, Prefetcher& upcoming,
    ForFactors for_factors) {
  const Vec reach = load(vectors.bound) * static_cast<double>(rows);
  std::array<BiasedSum, Count> totals;
  for_factors(factors.bound,
              [&](std::size_t k, Vec bound) { totals[k] = BiasedSum(reach * bound); });
  Index offset = 0;
  upcoming.for_rows(rows, compensated_operations * Count, [&] {
    const Vec b = load(vectors.data + offset);
    for_factors(factors.data + offset, [&](std::size_t k, Vec a) {
      if constexpr (LowWords) {
        totals[k].add(Pair<Vec>{b, load(vectors.low_words + offset)}, a);
      } else {
        totals[k].add(b, a);
      }
    });
    offset += lanes;
  });
  std::array<Pair<Vec>, Count> sums;
  for_factors(factors.bound,
              [&](std::size_t k, Vec bound) { sums[k] = totals[k].total(reach * bound); });
  return sums;
}

void add_to_row(PairSlice block, std::size_t i, Pair<Vec> terms) {
  const PairSlice place = block + static_cast<Index>(i) * lanes;
  store_first(place, load_first(place, lanes) + terms, lanes);
}

template <Index Height, bool LowWords>
[[gnu::flatten, gnu::noinline]] void compensated_tile(BoundedStrip scalars, BoundedStrip vectors,
                                                      Index rows, PairSlice sums,
                                                      Prefetcher& upcoming) {
  const auto totals = compensated_sums<Height, LowWords>(
      scalars, vectors, rows, upcoming, [](const double* row, auto visit) {
        unroll<Height>([&](std::size_t i) { visit(i, load_broadcast(row + i)); });
      });
  unroll<Height>([&](std::size_t i) { add_to_row(sums, i, totals[i]); });
}

template <bool LowWords>
[[gnu::flatten, gnu::noinline]] void compensated_own_tile(BoundedStrip plain, BoundedStrip vectors,
                                                          Index rows, PairSlice sums,
                                                          Prefetcher& upcoming) {
  const auto totals = compensated_sums<OwnProducts::rotations, LowWords>(
      plain, vectors, rows, upcoming,
      [](const double* row, auto visit) { OwnProducts::for_rotations(load(row), visit); });
  OwnProducts high;
  OwnProducts low;
  unroll<OwnProducts::rotations>([&](std::size_t k) {
    high.sums[k] = totals[k].hi;
    low.sums[k] = totals[k].lo;
  });
  const Square high_rows = high.triangle();
  const Square low_rows = low.triangle();
  unroll<lanes>([&](std::size_t i) { add_to_row(sums, i, {high_rows[i], low_rows[i]}); });
}

}  // namespace

void add_tile(const double* scalars, Index height, Strips vectors, Index width, Index rows,
              TileSums sums, Prefetcher* upcoming) {
  Prefetcher idle;
  with_constant<2, lanes>(height, [&]<Index Height>() {
    with_constant<1, tile_vectors>(width, [&]<Index Width>() {
      fast_tile<Height, Width>(scalars, vectors, rows, sums,
                               upcoming != nullptr ? *upcoming : idle);
    });
  });
}

void add_dot_tile(const double* left, Index height, const double* right, Index stride, Index steps,
                  TileSums sums, Prefetcher& upcoming) {
  with_constant<1, dot_tile_side>(height, [&]<Index Height>() {
    if (left == right) {
      dot_tile<Height, true>(left, right, stride, steps, sums, upcoming);
    } else {
      dot_tile<Height, false>(left, right, stride, steps, sums, upcoming);
    }
  });
}

void add_compensated_tile(BoundedStrip scalars, Index height, BoundedStrip vectors, Index rows,
                          PairSlice sums, Prefetcher& upcoming) {
  if (scalars.bound == vectors.bound && height > Index{OwnProducts::rotations}) {
    (vectors.low_words != nullptr
         ? compensated_own_tile<true>
         : compensated_own_tile<false>)(scalars, vectors, rows, sums, upcoming);
    return;
  }
  with_constant<2, lanes>(height, [&]<Index Height>() {
    if (vectors.low_words != nullptr) {
      compensated_tile<Height, true>(scalars, vectors, rows, sums, upcoming);
    } else {
      compensated_tile<Height, false>(scalars, vectors, rows, sums, upcoming);
    }
  });
}

}  // namespace lineal
