#pragma once

#include "kernels/simd.hpp"

namespace lineal {

/// Zero for a whole number that float32 holds without rounding, and positive for any other number.
inline Vec float32_inexactness(Vec values) {
  const Vec size = magnitude(values);
  const Vec fraction = magnitude(size - ((size + 0x1p52) - 0x1p52));
  return maximum(fraction, size - 0x1p24);
}

}  // namespace lineal
