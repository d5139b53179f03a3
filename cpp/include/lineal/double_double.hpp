#pragma once

#include <cmath>

// Everything here relies on each operation being rounded once: compile with -ffp-contract=off.

namespace lineal {

#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
inline constexpr bool has_fma = true;
#else
inline constexpr bool has_fma = false;
#endif

/// a * b + c, rounded once if the hardware can. SIMD types specialise this.
template <class T>
struct Fused {
  static T multiply_add(T a, T b, T c) {
    if constexpr (has_fma) {
      return std::fma(a, b, c);
    } else {
      return a * b + c;
    }
  }
};

template <class T>
[[nodiscard]] inline T multiply_add(T a, T b, T c) {
  return Fused<T>::multiply_add(a, b, c);
}

/// The unevaluated sum hi + lo, good to about 106 bits. T is double or a SIMD vector of them.
template <class T>
struct Pair {
  T hi{};
  T lo{};
};

using DoubleDouble = Pair<double>;

template <class T>
[[nodiscard]] inline Pair<T> exact_sum(T a, T b) {
  const T sum = a + b;
  const T b_part = sum - a;
  return {sum, (a - (sum - b_part)) + (b - b_part)};
}

/// exact_sum for |a| >= |b|.
template <class T>
[[nodiscard]] inline Pair<T> exact_ordered_sum(T a, T b) {
  const T sum = a + b;
  return {sum, b - (sum - a)};
}

/// Exact unless it underflows or, without FMA, a factor is above 2^996.
template <class T>
[[nodiscard]] inline Pair<T> exact_product(T a, T b) {
  const T product = a * b;
  if constexpr (has_fma) {
    return {product, multiply_add(a, b, -product)};
  } else {
    // Dekker's product: std::fma in software is thousands of times slower.
    const auto split = [](T value) {
      const T spread = value * (0x1p27 + 1);
      const T top = spread - (spread - value);
      return Pair<T>{top, value - top};
    };
    const auto [a1, a2] = split(a);
    const auto [b1, b2] = split(b);
    return {product, (((a1 * b1 - product) + a1 * b2) + a2 * b1) + a2 * b2};
  }
}

template <class T>
[[nodiscard]] inline Pair<T> operator-(Pair<T> a) {
  return {-a.hi, -a.lo};
}

/// The error is relative to the operands, not the sum, which is all that sums of products need.
template <class T>
[[nodiscard]] inline Pair<T> operator+(Pair<T> a, Pair<T> b) {
  const Pair<T> sum = exact_sum(a.hi, b.hi);
  return exact_ordered_sum(sum.hi, sum.lo + (a.lo + b.lo));
}

template <class T>
[[nodiscard]] inline Pair<T> operator+(Pair<T> a, T b) {
  const Pair<T> sum = exact_sum(a.hi, b);
  return exact_ordered_sum(sum.hi, sum.lo + a.lo);
}

template <class T>
[[nodiscard]] inline Pair<T> operator-(Pair<T> a, Pair<T> b) {
  return a + (-b);
}

/// a b, with a low word that may be too large for its high one.
template <class T>
[[nodiscard, gnu::always_inline]] inline Pair<T> loose_product(Pair<T> a, Pair<T> b) {
  const Pair<T> product = exact_product(a.hi, b.hi);
  return {product.hi, multiply_add(a.hi, b.lo, multiply_add(a.lo, b.hi, product.lo))};
}

template <class T>
[[nodiscard]] inline Pair<T> operator*(Pair<T> a, Pair<T> b) {
  const Pair<T> product = loose_product(a, b);
  return exact_ordered_sum(product.hi, product.lo);
}

template <class T>
[[nodiscard]] inline Pair<T> operator*(Pair<T> a, T b) {
  const Pair<T> product = exact_product(a.hi, b);
  return exact_ordered_sum(product.hi, multiply_add(a.lo, b, product.lo));
}

template <class T>
[[nodiscard]] inline Pair<T> operator/(Pair<T> a, Pair<T> b) {
  const T quotient = a.hi / b.hi;
  return exact_ordered_sum(quotient, (a - b * quotient).hi / b.hi);
}

/// Multiplication by a power of two, which is exact.
template <class T>
[[nodiscard]] inline Pair<T> rescaled(Pair<T> a, T power_of_two) {
  return {a.hi * power_of_two, a.lo * power_of_two};
}

/// Needs a > 0.
[[nodiscard]] inline DoubleDouble sqrt(DoubleDouble a) {
  const double root = std::sqrt(a.hi);
  return exact_ordered_sum(root, (a - exact_product(root, root)).hi / (2 * root));
}

/// Double-double numbers kept as two arrays, so that loops over them vectorise.
template <class Double>
struct PairSpan {
  Double* hi;
  Double* lo;

  [[nodiscard]] DoubleDouble operator[](std::ptrdiff_t i) const { return {hi[i], lo[i]}; }
  [[nodiscard]] PairSpan operator+(std::ptrdiff_t i) const { return {hi + i, lo + i}; }
  operator PairSpan<const double>() const { return {hi, lo}; }

  void set(std::ptrdiff_t i, DoubleDouble value) const {
    hi[i] = value.hi;
    lo[i] = value.lo;
  }
};

using PairView = PairSpan<const double>;
using PairSlice = PairSpan<double>;

}  // namespace lineal
