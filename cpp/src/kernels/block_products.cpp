// The products of a Block with one vector.

#include "kernels/pair_ops.hpp"
#include "kernels/plain_pieces.hpp"

namespace lineal {
namespace {

/// What is subtracted from a block's entries: a number per row, per column, or nothing.
struct Shift {
  const double* by_row = nullptr;
  const double* by_column = nullptr;

  [[nodiscard]] Vec of_row(Index i) const { return broadcast(by_row != nullptr ? by_row[i] : 0.0); }
  [[nodiscard]] Vec of_columns(Index j, Index count) const {
    return by_column != nullptr ? load_first(by_column + j, count) : Vec{};
  }
};

/// out[i] += row i . v
template <class T, bool ShortRows>
[[gnu::flatten]] void add_row_dots(const Block block, Shift shift, const double* v, double* out) {
  const Index ahead = lookahead + lanes * block.row_stride;
  for_vectors(block.rows, [&](Index i, Index height) {
    Square sums{};
    Square row_shifts;
    std::array<const T*, lanes> rows;
    unroll<lanes>([&](std::size_t k) {
      const Index row = i + std::min(static_cast<Index>(k), height - 1);
      rows[k] = row_of<T>(block, row);
      row_shifts[k] = shift.of_row(row);
    });
    for_vectors(block.cols, [&](Index j, Index width) {
      const Vec factors = load_first(v + j, width);
      const Vec column_shifts = shift.of_columns(j, width);
      unroll<lanes>([&](std::size_t k) {
        if (ShortRows) prefetch_ahead(rows[k] + j, ahead);
        const Vec values = load_first(rows[k] + j, width) - column_shifts - row_shifts[k];
        sums[k] = multiply_add(values, factors, sums[k]);
      });
    });
    store_first(out + i, load_first(out + i, height) + sum_each(sums), height);
  });
}

template <class T, bool ShortRows, Index Height>
[[gnu::flatten]] void add_some_rows(const Block block, Index first, Shift shift, const double* r,
                                    double* out) {
  const Index ahead = Height * block.row_stride;
  std::array<const T*, Height> rows;
  std::array<Vec, Height> factors;
  std::array<Vec, Height> row_shifts;
  unroll<Height>([&](std::size_t k) {
    const Index row = first + static_cast<Index>(k);
    rows[k] = row_of<T>(block, row);
    factors[k] = broadcast(r[row]);
    row_shifts[k] = shift.of_row(row);
  });
  for_vectors(block.cols, [&](Index j, Index width) {
    const Vec column_shifts = shift.of_columns(j, width);
    Vec total = load_first(out + j, width);
    unroll<Height>([&](std::size_t k) {
      if (ShortRows) prefetch_ahead(rows[k] + j, ahead);
      const Vec values = load_first(rows[k] + j, width) - column_shifts - row_shifts[k];
      total = multiply_add(values, factors[k], total);
    });
    store_first(out + j, total, width);
  });
}

/// out += sum_i r[i] row i, from row `first` on. The more rows at once, the fewer passes over
/// `out`.
template <class T, bool ShortRows, Index Height = 8>
void add_weighted_rows(const Block& block, Shift shift, const double* r, double* out, Index first) {
  for (; first + Height <= block.rows; first += Height) {
    add_some_rows<T, ShortRows, Height>(block, first, shift, r, out);
  }
  if constexpr (Height > 1) add_weighted_rows<T, false, Height / 2>(block, shift, r, out, first);
}

/// Long rows are streams that the hardware follows better by itself. Short ones need prefetching.
template <class T>
bool has_short_rows(const Block& block) {
  return block.cols * Index{sizeof(T)} < lookahead / 2;
}

template <class T>
void dot_rows(const Block& block, Shift shift, const double* v, double* out) {
  (has_short_rows<T>(block) ? add_row_dots<T, true> : add_row_dots<T, false>)(block, shift, v, out);
}

template <class T>
void weigh_rows(const Block& block, Shift shift, const double* r, double* out) {
  (has_short_rows<T>(block) ? add_weighted_rows<T, true>
                            : add_weighted_rows<T, false>)(block, shift, r, out, 0);
}

const double* advance(const double* optional, Index offset) {
  return optional != nullptr ? optional + offset : nullptr;
}

}  // namespace

void add_product(const Block& block, const double* shift, const double* v, double* out) {
  for_plain_pieces(
      block,
      [&]<class T>(const Block& rows, T, Index row, Index col) {
        dot_rows<T>(rows, {.by_column = advance(shift, col)}, v + col, out + row);
      },
      [&]<class T>(const Block& columns, T, Index row, Index col) {
        weigh_rows<T>(columns, {.by_row = advance(shift, col)}, v + col, out + row);
      });
}

void add_transposed_product(const Block& block, const double* shift, const double* r, double* out) {
  for_plain_pieces(
      block,
      [&]<class T>(const Block& rows, T, Index row, Index col) {
        weigh_rows<T>(rows, {.by_column = advance(shift, col)}, r + row, out + col);
      },
      [&]<class T>(const Block& columns, T, Index row, Index col) {
        dot_rows<T>(columns, {.by_row = advance(shift, col)}, r + row, out + col);
      });
}

}  // namespace lineal
