#pragma once

// The only file that knows about instruction sets. Kernels are written in terms of Vec and `lanes`.

#include <array>
#include <cstring>
#include <utility>

#include "lineal/double_double.hpp"
#include "lineal/types.hpp"

#ifdef __AVX2__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace lineal {

#ifdef __AVX512F__
inline constexpr Index lanes = 8;
inline constexpr int tile_vectors = 3;
#elif defined(__AVX2__)
inline constexpr Index lanes = 4;
inline constexpr int tile_vectors = 3;
#else
inline constexpr Index lanes = 2;
inline constexpr int tile_vectors = 4;
#endif

/// Whether additions run beside a full load of multiplications, and there are registers for both.
inline constexpr bool may_have_spare_adders = lanes == 8;
inline bool has_spare_adders() {
#ifdef __AVX512F__
  return __builtin_cpu_is("amd");
#else
  return false;
#endif
}

inline constexpr Index dot_tile_side = lanes == 8 ? 5 : 3;

using Vec = double __attribute__((vector_size(lanes * sizeof(double))));
using Bits = std::int64_t __attribute__((vector_size(lanes * sizeof(double))));

/// lanes x lanes numbers in registers.
using Square = std::array<Vec, lanes>;

template <>
struct Fused<Vec> {
  static Vec multiply_add(Vec a, Vec b, Vec c) {
#ifdef __AVX512F__
    return _mm512_fmadd_pd(a, b, c);
#elif defined(__AVX2__)
    return _mm256_fmadd_pd(a, b, c);
#elif defined(__aarch64__)
    return vfmaq_f64(c, a, b);
#else
    return a * b + c;
#endif
  }
};

/// Calls step(0), ..., step(Count - 1) inline, so that arrays it indexes stay in registers.
template <Index Count, class Step>
[[gnu::always_inline]] inline void unroll(Step step) {
#pragma GCC unroll 32
  for (std::size_t i = 0; i < Count; ++i) step(i);
}

/// Calls visit.operator()<N>() for the least N in Step, 2 Step, ..., Last that is at least `count`.
template <Index Step, Index Last, Index N = Step, class Visit>
void with_constant(Index count, Visit visit) {
  if constexpr (N < Last) {
    if (count > N) {
      with_constant<Step, Last, N + Step>(count, visit);
      return;
    }
  }
  visit.template operator()<N>();
}

inline Vec broadcast(double value) { return value - Vec{}; }

/// For kernels that keep the adders busy: on Zen 4, only the integer form leaves them alone.
inline Vec load_broadcast(const double* source) {
#ifdef __AVX512F__
  Vec values;
  asm("vpbroadcastq %1, %0" : "=v"(values) : "m"(*source));
  return values;
#else
  return broadcast(*source);
#endif
}

/// Has a sum computed by this point. GCC would leave an unrolled loop's additions to its end, and
/// spill their terms.
[[gnu::always_inline]] inline Vec settled(Vec sum) {
#ifdef __AVX512F__
  asm volatile("" : "+v"(sum));
#endif
  return sum;
}

inline Vec load(const double* source) {
  Vec values;
  std::memcpy(&values, source, sizeof values);
  return values;
}

inline Vec load(const float* source) {
#ifdef __AVX512F__
  return _mm512_cvtps_pd(_mm256_loadu_ps(source));
#elif defined(__AVX2__)
  return _mm256_cvtps_pd(_mm_loadu_ps(source));
#else
  return Vec{source[0], source[1]};
#endif
}

inline void store(double* target, Vec values) { std::memcpy(target, &values, sizeof values); }

/// For AVX2, where GCC would keep a masked load even if it knew the mask to be full.
[[gnu::always_inline]] inline bool is_known_full(Index count) {
  return __builtin_constant_p(count) != 0 && count == lanes;
}

/// The first `count` numbers, 0 <= count <= lanes, then zeros. It reads nothing past them.
inline Vec load_first(const double* source, Index count) {
#ifdef __AVX512F__
  return _mm512_maskz_loadu_pd(static_cast<__mmask8>((1U << count) - 1), source);
#elif defined(__AVX2__)
  if (is_known_full(count)) return load(source);
  return _mm256_maskload_pd(source, reinterpret_cast<__m256i>(Bits{0, 1, 2, 3} < count));
#else
  return Vec{count > 0 ? source[0] : 0.0, count > 1 ? source[1] : 0.0};
#endif
}

inline Vec load_first(const float* source, Index count) {
#ifdef __AVX512F__
  return _mm512_cvtps_pd(_mm256_maskz_loadu_ps(static_cast<__mmask8>((1U << count) - 1), source));
#elif defined(__AVX2__)
  if (is_known_full(count)) return load(source);
  const __m128i mask =
      _mm_cmpgt_epi32(_mm_set1_epi32(static_cast<int>(count)), _mm_setr_epi32(0, 1, 2, 3));
  return _mm256_cvtps_pd(_mm_maskload_ps(source, mask));
#else
  return Vec{count > 0 ? source[0] : 0.0F, count > 1 ? source[1] : 0.0F};
#endif
}

/// Like load_first, for a loop that does little but convert and multiply.
template <class T>
inline Vec load_widened(const T* source, Index count) {
  return load_first(source, count);
}

#ifdef __AVX512F__
/// A Vec in two registers. Zen 4 converts float32 twice as fast in halves as it does whole.
struct Halves {
  Halves() = default;
  Halves(__m256d first, __m256d second) : low(first), high(second) {}
  explicit Halves(Vec whole)
      : low(_mm512_castpd512_pd256(whole)), high(_mm512_extractf64x4_pd(whole, 1)) {}
  explicit operator Vec() const { return _mm512_insertf64x4(_mm512_castpd256_pd512(low), high, 1); }

  friend Halves operator-(Halves a, Halves b) { return {a.low - b.low, a.high - b.high}; }
  friend Halves multiply_add(Halves a, Halves b, Halves c) {
    return {_mm256_fmadd_pd(a.low, b.low, c.low), _mm256_fmadd_pd(a.high, b.high, c.high)};
  }

  __m256d low;
  __m256d high;
};

inline Halves load_widened(const float* source, Index count) {
  if (count < lanes) return Halves(load_first(source, count));
  return {_mm256_cvtps_pd(_mm_loadu_ps(source)), _mm256_cvtps_pd(_mm_loadu_ps(source + 4))};
}
#endif

template <class T>
using Widened = decltype(load_widened(std::declval<const T*>(), 0));

inline void store_first(double* target, Vec values, Index count) {
#ifdef __AVX512F__
  _mm512_mask_storeu_pd(target, static_cast<__mmask8>((1U << count) - 1), values);
#else
  if (count == lanes) {
    store(target, values);
  } else {
    for (Index lane = 0; lane < count; ++lane) target[lane] = values[lane];
  }
#endif
}

/// values[indices[0]], ... Separate loads are quicker than the instruction on many processors.
inline Vec gather(const double* values, const std::int32_t* indices) {
  return [&]<std::size_t... Lane>(std::index_sequence<Lane...>) {
    return Vec{values[indices[Lane]]...};
  }(std::make_index_sequence<lanes>{});
}

/// These two return `kept` if `other` is NaN.
inline Vec minimum(Vec kept, Vec other) { return other < kept ? other : kept; }
inline Vec maximum(Vec kept, Vec other) { return other > kept ? other : kept; }

inline bool all_lanes(Bits truths) {
  std::int64_t all = -1;
  unroll<lanes>([&](std::size_t lane) { all &= truths[lane]; });
  return all != 0;
}

inline Vec magnitude(Vec values) {
  return reinterpret_cast<Vec>(reinterpret_cast<Bits>(values) & 0x7fff'ffff'ffff'ffff);
}

/// The power of two in (value / 2, value], for a normal value; 0 for a smaller one.
inline Vec floor_power_of_two(Vec values) {
  return reinterpret_cast<Vec>(reinterpret_cast<Bits>(values) & 0x7ff0'0000'0000'0000);
}

inline Vec square_root(Vec values) {
  unroll<lanes>([&](std::size_t lane) { values[lane] = __builtin_sqrt(values[lane]); });
  return values;
}

/// Swaps neighbouring runs of Width lanes.
template <std::size_t Width>
inline Vec swap_runs(Vec values) {
  return [&]<std::size_t... Lane>(std::index_sequence<Lane...>) {
    return __builtin_shufflevector(values, values, (Lane ^ Width)...);
  }(std::make_index_sequence<lanes>{});
}

/// Lane i gets the value of lane (i + Steps) % lanes.
template <std::size_t Steps>
inline Vec rotate_lanes(Vec values) {
  return [&]<std::size_t... Lane>(std::index_sequence<Lane...>) {
    return __builtin_shufflevector(values, values, ((Lane + Steps) % lanes)...);
  }(std::make_index_sequence<lanes>{});
}

template <std::size_t Width = lanes / 2>
inline double sum_lanes(Vec values) {
  if constexpr (Width == 0) {
    return values[0];
  } else {
    return sum_lanes<Width / 2>(values + swap_runs<Width>(values));
  }
}

/// The pairs need not be normalised.
template <std::size_t Width = lanes / 2>
inline DoubleDouble sum_lanes(Pair<Vec> values) {
  if constexpr (Width == 0) {
    return exact_sum(values.hi[0], values.lo[0]);
  } else {
    const Pair<Vec> sum = exact_sum(values.hi, swap_runs<Width>(values.hi));
    return sum_lanes<Width / 2>(
        Pair<Vec>{sum.hi, sum.lo + (values.lo + swap_runs<Width>(values.lo))});
  }
}

/// Swaps the odd runs of Width lanes in `a` with the even ones in `b`.
template <std::size_t Width>
[[gnu::always_inline]] inline void exchange_runs(Vec& a, Vec& b) {
  [&]<std::size_t... Lane>(std::index_sequence<Lane...>) {
    const Vec even =
        __builtin_shufflevector(a, b, ((Lane & Width) ? Lane - Width + lanes : Lane)...);
    b = __builtin_shufflevector(a, b, ((Lane & Width) ? Lane + lanes : Lane + Width)...);
    a = even;
  }(std::make_index_sequence<lanes>{});
}

template <std::size_t Width = 1>
[[gnu::always_inline]] inline void transpose(Square& square) {
  if constexpr (Width < lanes) {
    unroll<lanes / 2>([&](std::size_t pair) {
      const std::size_t i = pair / Width * 2 * Width + pair % Width;
      exchange_runs<Width>(square[i], square[i + Width]);
    });
    transpose<2 * Width>(square);
  }
}

/// Lane i gets the sum of the lanes of vector i.
template <std::size_t Width = 1>
[[gnu::always_inline]] inline Vec sum_each(Square square) {
  if constexpr (Width < lanes) {
    unroll<lanes / Width / 2>([&](std::size_t pair) {
      const std::size_t i = pair * 2 * Width;
      exchange_runs<Width>(square[i], square[i + Width]);
      square[i] += square[i + Width];
    });
    return sum_each<2 * Width>(square);
  }
  return square[0];
}

inline Vec sum_vectors(const Square& square) {
  Vec total = square[0];
  unroll<lanes - 1>([&](std::size_t i) { total += square[i + 1]; });
  return total;
}

enum class Cache : std::uint8_t { second_level = 2, first_level = 3 };

/// Starts moving a line to a cache. It never faults.
template <Cache Level = Cache::second_level>
inline void prefetch(const void* address) {
  __builtin_prefetch(address, 0, static_cast<int>(Level));
  // Without a side effect, GCC deletes any function or loop that does nothing but prefetch.
  asm volatile("");
}

}  // namespace lineal
