#include "kernels/winograd.hpp"

namespace lineal {
namespace {

template <Index Height, Index Width>
[[gnu::flatten, gnu::noinline]] void winograd_tile(const double* scalars, const Balance& own,
                                                   Strips vectors, const Balance* others,
                                                   Index rows, TileSums sums,
                                                   Prefetcher& upcoming) {
  using Row = std::array<Vec, Width>;
  const auto for_sums = [](auto visit) {
    unroll<Height>([&](std::size_t i) { unroll<Width>([&](std::size_t v) { visit(i, v); }); });
  };
  std::array<Row, Height> totals;
  for_sums([&](std::size_t i, std::size_t v) {
    prefetch(sums.at(i, v));
    totals[i][v] = -own.self_products[i] - others[v].self_products;
  });
  const auto next_row = [&] {
    const Row row = load_row<Width>(vectors);
    vectors.data += vectors.row_step;
    return row;
  };
  const auto add_one_row = [&] {
    add_outer_product(scalars, next_row(), totals);
    scalars += lanes;
  };
  upcoming.for_rows(rows / 3, 3 * Height * Width, [&] {
    const Row b0 = next_row();
    const Row b1 = next_row();
    unroll<Height>([&](std::size_t i) {
      const Vec a0 = load_broadcast(scalars + i);
      const Vec a1 = load_broadcast(scalars + lanes + i);
      unroll<Width>([&](std::size_t v) {
        totals[i][v] = multiply_add(a0 + b1[v], a1 + b0[v], totals[i][v]);
      });
    });
    scalars += 2 * lanes;
    add_one_row();
  });
  for (Index left = rows % 3; left > 0; --left) add_one_row();
  for_sums([&](std::size_t i, std::size_t v) {
    double* place = sums.at(i, v);
    store(place, multiply_add(totals[i][v], own.unit[i] * others[v].unit, load(place)));
  });
}

}  // namespace

Balance balance_strip(double* strip, Index rows, Vec squares, double norm) {
  const Vec size = square_root(squares) / norm;
  const Bits fits = (size >= 0.4) & (size <= 2.5);
  const Vec unit = fits ? broadcast(1) : floor_power_of_two(1.4 * size);
  if (!all_lanes(fits)) {
    const Vec factor = unit > 0 ? 1 / unit : Vec{};
    for (Index i = 0; i < rows; ++i) store(strip + i * lanes, load(strip + i * lanes) * factor);
  }
  std::array<Vec, 2> sums{};
  const auto add_pair = [&](Index row, Vec& sum) {
    sum = multiply_add(load(strip + row * lanes), load(strip + (row + 1) * lanes), sum);
  };
  for (Index i = 0; i + 3 <= rows; i += 6) {
    add_pair(i, sums[0]);
    if (i + 6 <= rows) add_pair(i + 3, sums[1]);
  }
  return {unit, sums[0] + sums[1]};
}

void add_winograd_tile(const double* scalars, const Balance& scalar_balance, Index height,
                       Strips vectors, const Balance* vector_balances, Index width, Index rows,
                       TileSums sums, Prefetcher& upcoming) {
  if constexpr (may_have_spare_adders) {
    with_constant<2, lanes>(height, [&]<Index Height>() {
      with_constant<1, winograd_vectors>(width, [&]<Index Width>() {
        winograd_tile<Height, Width>(scalars, scalar_balance, vectors, vector_balances, rows, sums,
                                     upcoming);
      });
    });
  }
}

}  // namespace lineal
