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

/// total -= a b, with the low word left to grow.
[[gnu::always_inline]] inline void subtract_product(Pair<Vec>& total, Pair<Vec> a, Pair<Vec> b) {
  const Pair<Vec> product = loose_product(a, b);
  const Pair<Vec> sum = exact_sum(total.hi, -product.hi);
  total = {sum.hi, total.lo + (sum.lo - product.lo)};
}

[[gnu::always_inline]] inline Pair<Vec> carried(Pair<Vec> total) {
  return exact_sum(total.hi, total.lo);
}

/// 1 / value where `wanted`, and else zero.
[[gnu::always_inline]] inline Pair<Vec> inverse_where(Bits wanted, Pair<Vec> value) {
  const Vec estimate = 1 / value.hi;
  const Pair<Vec> one = exact_product(value.hi, estimate);
  const Vec correction = ((1 - one.hi) - multiply_add(value.lo, estimate, one.lo)) * estimate;
  return {wanted ? estimate : Vec{}, wanted ? correction : Vec{}};
}

/// A sum of products that keeps what rounding drops, in four operations for each.
///
/// Started at three times the largest possible total, the sum never changes by more than a factor
/// of two. The difference of two successive values is then exact, and gives the rounding error.
class BiasedSum {
 public:
  BiasedSum() = default;

  /// The magnitudes of the products must add up to no more than `bound`.
  explicit BiasedSum(Vec bound) : high_(3 * bound) {}

  void add(Vec a, Vec b) { low_ = settled(low_ + add_rounded(a, b)); }
  void add(Pair<Vec> a, Vec b) {
    low_ = settled(low_ + multiply_add(a.lo, b, add_rounded(a.hi, b)));
  }
  void add(Pair<Vec> a, Pair<Vec> b) {
    low_ =
        settled(low_ + multiply_add(a.hi, b.lo, multiply_add(a.lo, b.hi, add_rounded(a.hi, b.hi))));
  }

  /// Takes the bound again, which would otherwise occupy a register.
  [[nodiscard]] Pair<Vec> total(Vec bound) const { return exact_sum(high_ - 3 * bound, low_); }

 private:
  /// Returns the rounding error.
  Vec add_rounded(Vec a, Vec b) {
    const Vec before = std::exchange(high_, multiply_add(a, b, high_));
    if constexpr (has_fma) {
      return multiply_add(a, b, before - high_);
    } else {
      const Pair<Vec> product = exact_product(a, b);
      return (product.hi + (before - high_)) + product.lo;
    }
  }

  Vec high_{};
  Vec low_{};
};

/// sums = A x in each lane, reading each entry of the symmetric A once. diagonal(i) is A(i, i), and
/// row(i)(j) is A(i, j) for j < i. The terms of sum i must add up to no more than bounds[i].
template <class Diagonal, class Row>
[[gnu::always_inline]] inline void multiply_symmetric(Index size, Diagonal diagonal, Row row,
                                                      const Vec* x, const Vec* bounds,
                                                      BiasedSum* sums) {
  for (Index i = 0; i < size; ++i) {
    const auto entries = row(i);
    const Vec factor = x[i];
    BiasedSum own(bounds[i]);
    own.add(diagonal(i), factor);
    for (Index j = 0; j < i; ++j) {
      const Pair<Vec> entry = entries(j);
      own.add(entry, x[j]);
      sums[j].add(entry, factor);
    }
    sums[i] = own;
  }
}

/// Calls step(offset, count) over [0, size), with count a constant Width until the last piece.
/// Callers inline it with `flatten`, which GCC would not carry through `always_inline` to the step.
template <Index Width = lanes, class Step>
inline void for_vectors(Index size, Step step) {
  Index offset = 0;
  for (; offset + Width <= size; offset += Width) step(offset, Width);
  if (offset < size) step(offset, size - offset);
}

[[nodiscard]] [[gnu::flatten]] inline DoubleDouble dot(PairView a, PairView b, Index size) {
  // The low words are summed apart, which leaves one addition in the chain of dependencies.
  Pair<Vec> total;
  for_vectors(size, [&](Index i, Index count) {
    const Pair<Vec> product = loose_product(load_first(a + i, count), load_first(b + i, count));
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
    store_first(
        target + i,
        load_first(target + i, count) + loose_product(factors, load_first(source + i, count)),
        count);
  });
}

}  // namespace lineal
