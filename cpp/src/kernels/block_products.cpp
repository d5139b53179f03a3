// The products of a Block with one vector.

#include "kernels/pair_ops.hpp"
#include "kernels/plain_pieces.hpp"

namespace lineal {
namespace {

/// What is subtracted from a block's entries: a number per row, or per column, or nothing.
struct RowShift {
  const double* values;
  template <class V>
  [[nodiscard]] V from(V entries, Index row, Index /*col*/, Index /*count*/) const {
    return entries - V(broadcast(values[row]));
  }
};

struct ColumnShift {
  const double* values;
  template <class V>
  [[nodiscard]] V from(V entries, Index /*row*/, Index col, Index count) const {
    return entries - V(load_first(values + col, count));
  }
};

struct NoShift {
  template <class V>
  [[nodiscard]] static V from(V entries, Index /*row*/, Index /*col*/, Index /*count*/) {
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
    std::array<Widened<T>, lanes> sums{};
    const auto row = [&](std::size_t k) { return i + std::min(static_cast<Index>(k), height - 1); };
    for_vectors(block.cols, [&](Index j, Index width) {
      if (prefetching) {
        unroll<lanes>([&](std::size_t k) { prefetch_ahead(row_of<T>(block, row(k)) + j, ahead); });
      }
      const Widened<T> factors(load_first(v + j, width));
      unroll<lanes>([&](std::size_t k) {
        const Widened<T> entries = load_widened(row_of<T>(block, row(k)) + j, width);
        sums[k] = multiply_add(shift.from(entries, row(k), j, width), factors, sums[k]);
      });
    });
    Square square;
    unroll<lanes>([&](std::size_t k) { square[k] = Vec(sums[k]); });
    store_first(out + i, load_first(out + i, height) + sum_each(square), height);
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
    std::array<Widened<T>, Height> factors;
    unroll<Height>([&](Index k) { factors[k] = Widened<T>(broadcast(r[first + k])); });
    for_vectors(block.cols, [&](Index j, Index width) {
      if (prefetching) {
        unroll<Height>([&](Index k) { prefetch(row_of<T>(block, first + Height + k) + j); });
      }
      Widened<T> total(load_first(out + j, width));
      unroll<Height>([&](Index k) {
        const Widened<T> entries = load_widened(row_of<T>(block, first + k) + j, width);
        total = multiply_add(shift.from(entries, first + k, j, width), factors[k], total);
      });
      store_first(out + j, Vec(total), width);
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
