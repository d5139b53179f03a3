// The products of a Block with one vector.

#include "kernels/pair_ops.hpp"
#include "kernels/plain_pieces.hpp"

namespace lineal {
namespace {

/// What is subtracted from a block's entries: a number per row, or per column, or nothing.
struct RowShift {
  const double* values;
  [[nodiscard]] Vec from(Vec entries, Index row, Index /*col*/, Index /*count*/) const {
    return entries - values[row];
  }
};

struct ColumnShift {
  const double* values;
  [[nodiscard]] Vec from(Vec entries, Index /*row*/, Index col, Index count) const {
    return entries - load_first(values + col, count);
  }
};

struct NoShift {
  [[nodiscard]] static Vec from(Vec entries, Index /*row*/, Index /*col*/, Index /*count*/) {
    return entries;
  }
};

/// Long rows are streams that the hardware follows better by itself. Short ones need prefetching.
template <class T>
bool has_short_rows(const Block& block) {
  return block.cols * Index{sizeof(T)} < lookahead / 2;
}

/// out[i] += row i . v
template <class T, class Shift>
[[gnu::flatten, gnu::noinline]] void add_row_dots(const Block block, Shift shift, const double* v,
                                                  double* out) {
  const Index ahead = lookahead + lanes * block.row_stride;
  const bool prefetching = has_short_rows<T>(block);
  for_vectors(block.rows, [&](Index i, Index height) {
    Square sums{};
    const auto row = [&](std::size_t k) { return i + std::min(static_cast<Index>(k), height - 1); };
    for_vectors(block.cols, [&](Index j, Index width) {
      if (prefetching) {
        unroll<lanes>([&](std::size_t k) { prefetch_ahead(row_of<T>(block, row(k)) + j, ahead); });
      }
      const Vec factors = load_first(v + j, width);
      unroll<lanes>([&](std::size_t k) {
        const Vec entries = load_first(row_of<T>(block, row(k)) + j, width);
        sums[k] = multiply_add(shift.from(entries, row(k), j, width), factors, sums[k]);
      });
    });
    store_first(out + i, load_first(out + i, height) + sum_each(sums), height);
  });
}

/// out += sum_i r[i] row i, from row `first` on. The more rows at once, the fewer passes over
/// `out`.
template <class T, Index Height = 8, class Shift>
[[gnu::flatten, gnu::noinline]] void add_weighted_rows(const Block block, Shift shift,
                                                       const double* r, double* out,
                                                       Index first = 0) {
  const bool prefetching = has_short_rows<T>(block);
  for (; first + Height <= block.rows; first += Height) {
    std::array<Vec, Height> factors;
    unroll<Height>([&](Index k) { factors[k] = broadcast(r[first + k]); });
    for_vectors(block.cols, [&](Index j, Index width) {
      if (prefetching) {
        unroll<Height>([&](Index k) { prefetch(row_of<T>(block, first + Height + k) + j); });
      }
      Vec total = load_first(out + j, width);
      unroll<Height>([&](Index k) {
        const Vec entries = load_first(row_of<T>(block, first + k) + j, width);
        total = multiply_add(shift.from(entries, first + k, j, width), factors[k], total);
      });
      store_first(out + j, total, width);
    });
  }
  if constexpr (Height > 1) add_weighted_rows<T, Height / 2>(block, shift, r, out, first);
}

/// Calls visit() with the shifts from `first` on as a Kind, or with none if they are null.
template <class Kind, class Visit>
void with_shift(const double* shift, Index first, Visit visit) {
  shift != nullptr ? visit(Kind{shift + first}) : visit(NoShift{});
}

}  // namespace

void add_product(const Block& block, const double* shift, const double* v, double* out) {
  for_plain_pieces(
      block,
      [&]<class T>(const Block& rows, T, Index row, Index col) {
        with_shift<ColumnShift>(
            shift, col, [&](auto some) { add_row_dots<T>(rows, some, v + col, out + row); });
      },
      [&]<class T>(const Block& columns, T, Index row, Index col) {
        with_shift<RowShift>(shift, col, [&](auto some) {
          add_weighted_rows<T>(columns, some, v + col, out + row);
        });
      });
}

void add_transposed_product(const Block& block, const double* shift, const double* r, double* out) {
  for_plain_pieces(
      block,
      [&]<class T>(const Block& rows, T, Index row, Index col) {
        with_shift<ColumnShift>(
            shift, col, [&](auto some) { add_weighted_rows<T>(rows, some, r + row, out + col); });
      },
      [&]<class T>(const Block& columns, T, Index row, Index col) {
        with_shift<RowShift>(
            shift, col, [&](auto some) { add_row_dots<T>(columns, some, r + row, out + col); });
      });
}

}  // namespace lineal
