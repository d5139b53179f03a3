#pragma once

// Elementary functions of whole vectors, to within a few roundings.

#include <numbers>

#include "kernels/simd.hpp"

namespace lineal {

/// Adding this to a number below 2^51 leaves the nearest integer in the last bits.
inline constexpr double integer_bias = 0x1.8p52;

/// The sum of x^k / (First + k Step)! over k < Terms.
template <int First, int Step, int Terms>
[[gnu::always_inline]] inline Vec taylor_series(Vec x) {
  static constexpr auto coefficients = [] {
    std::array<double, First + Step * Terms> inverse_factorials{};
    double factorial = 1;
    double n = 0;
    for (double& value : inverse_factorials) {
      value = 1 / factorial;
      factorial *= ++n;
    }
    return inverse_factorials;
  }();
  // Odd and even terms are summed apart, which halves the chain of dependencies.
  static_assert(Terms % 2 == 0);
  const Vec square = x * x;
  const auto term = [](std::size_t k) { return broadcast(coefficients[First + Step * k]); };
  Vec even = term(Terms - 2);
  Vec odd = term(Terms - 1);
  unroll<Terms / 2 - 1>([&](std::size_t i) {
    even = multiply_add(even, square, term(Terms - 4 - 2 * i));
    odd = multiply_add(odd, square, term(Terms - 3 - 2 * i));
  });
  return multiply_add(odd, x, even);
}

/// exp(-x) for x >= 0. It is zero past x = 100, so that no product of two is slow or underflows.
[[gnu::always_inline]] inline Vec decay(Vec x) {
  // log(2) in two parts. The first is short, so that its multiples are exact.
  constexpr double log2_high = 0x1.62e42feep-1;
  constexpr double log2_low = 0x1.a39ef35793c76p-33;
  const Vec biased = multiply_add(x, broadcast(-std::numbers::log2e), broadcast(integer_bias));
  const Vec power = biased - integer_bias;
  const Vec rest =
      multiply_add(power, broadcast(-log2_low), multiply_add(power, broadcast(-log2_high), -x));
  const Vec scale = reinterpret_cast<Vec>(((reinterpret_cast<Bits>(biased) + 1023) & 1023) << 52);
  return x < 100 ? taylor_series<0, 1, 14>(rest) * scale : Vec{};
}

/// sin(2 pi turns). It is exactly zero within rounding of a zero, or else a wave that is sampled
/// only at its nodes would be a column of pure rounding, which a fit would take for a feature.
[[gnu::always_inline]] inline Vec sine_of_turns(Vec turns) {
  const Vec part = turns - ((turns + integer_bias) - integer_bias);
  const Vec folded = part > 0.25 ? 0.5 - part : (part < -0.25 ? -0.5 - part : part);
  const Vec angle = folded * (2 * std::numbers::pi);
  const Vec sine = angle * taylor_series<1, 2, 12>(-angle * angle);
  return magnitude(folded) <= 0x1p-50 * magnitude(turns) ? Vec{} : sine;
}

}  // namespace lineal
