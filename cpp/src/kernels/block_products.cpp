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

/// Whether a vector at this column is the first of a cache line's worth.
template <class T>
bool starts_line(Index col) {
  return col * sizeof(T) % 64 == 0;
}

/// out[i] += row i . v, for adjacent rows that would fill little of a vector each.
template <class T, Index Width, class Shift>
void add_narrow_row_dots(const T* __restrict entries, Index rows, Shift shift,
                         const double* __restrict v, double* __restrict out) {
  std::array<double, Width> origins;
  unroll<Width>([&](Index j) { origins[j] = shift.from(Vec{}, 0, j, 1)[0]; });
  for (Index i = 0; i < rows; ++i) {
    unroll<Width>(
        [&](Index j) { out[i] = multiply_add(entries[i * Width + j] + origins[j], v[j], out[i]); });
  }
}

/// out[i] += row i . v
template <class T, class Shift>
[[gnu::flatten, gnu::noinline]] void add_row_dots(const Block block, Shift shift, const double* v,
                                                  double* out) {
  // It takes this many sums to keep the multipliers busy.
  constexpr Index together = 8;
  const Index ahead = lookahead + together * block.row_stride;
  const bool prefetching = has_short_rows<T>(block);
  for_vectors<together>(block.rows, [&](Index i, Index height) {
    // Zeroed as a whole, they would go through memory.
    std::array<Widened<T>, together> sums;
    unroll<together>([&](Index k) { sums[k] = Widened<T>(Vec{}); });
    const auto row = [&](Index k) { return i + std::min(k, height - 1); };
    for_vectors(block.cols, [&](Index j, Index width) {
      if (prefetching && starts_line<T>(j)) {
        unroll<together>([&](Index k) { prefetch_ahead(row_of<T>(block, row(k)) + j, ahead); });
      }
      const Widened<T> factors(load_first(v + j, width));
      unroll<together>([&](Index k) {
        const Widened<T> entries = load_widened(row_of<T>(block, row(k)) + j, width);
        sums[k] = multiply_add(shift.from(entries, row(k), j, width), factors, sums[k]);
      });
    });
    std::array<Square, together / lanes> squares;
    unroll<together>([&](Index k) { squares[k / lanes][k % lanes] = Vec(sums[k]); });
    for_vectors(height, [&](Index k, Index count) {
      store_first(out + i + k, load_first(out + i + k, count) + sum_each(squares[k / lanes]),
                  count);
    });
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
      if (prefetching && starts_line<T>(j)) {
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
        with_shift<ColumnShift>(shift, col, [&](auto some) {
          const bool narrow = with_narrow_rows<T>(rows, [&]<Index Width>() {
            add_narrow_row_dots<T, Width>(row_of<T>(rows, 0), rows.rows, some, v + col, out + row);
          });
          if (!narrow) add_row_dots<T>(rows, some, v + col, out + row);
        });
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
