#pragma once

// Vectorised loops over double-double arrays.

#include <algorithm>

#include "kernels/simd.hpp"

namespace lineal {

inline Pair<Vec> broadcast(DoubleDouble value) {
  return {broadcast(value.hi), broadcast(value.lo)};
}

inline Pair<Vec> load_first(PairView source, Index count) {
  return {load_first(source.hi, count), load_first(source.lo, count)};
}

inline void store_first(PairSlice target, Pair<Vec> values, Index count) {
  store_first(target.hi, values.hi, count);
  store_first(target.lo, values.lo, count);
}

/// Calls step(offset, count) over [0, size), with count a constant `lanes` until the last piece.
template <class Step>
[[gnu::always_inline]] inline void for_vectors(Index size, Step step) {
  Index offset = 0;
  for (; offset + lanes <= size; offset += lanes) step(offset, lanes);
  if (offset < size) step(offset, size - offset);
}

[[nodiscard]] [[gnu::flatten]] inline DoubleDouble dot(PairView a, PairView b, Index size) {
  // The low words are summed apart, which leaves one addition in the chain of dependencies.
  Pair<Vec> total;
  for_vectors(size, [&](Index i, Index count) {
    const Pair<Vec> product = load_first(a + i, count) * load_first(b + i, count);
    const Pair<Vec> sum = exact_sum(total.hi, product.hi);
    total = {sum.hi, total.lo + (sum.lo + product.lo)};
  });
  return sum_lanes(total);
}

/// target += factor * source.
[[gnu::flatten]] inline void add_multiple(PairSlice target, DoubleDouble factor, PairView source,
                                          Index size) {
  const Pair<Vec> factors = broadcast(factor);
  for_vectors(size, [&](Index i, Index count) {
    store_first(target + i, load_first(target + i, count) + factors * load_first(source + i, count),
                count);
  });
}

}  // namespace lineal
