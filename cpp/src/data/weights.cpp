#include "lineal/weights.hpp"

#include <numbers>
#include <vector>

#include "kernels/pair_ops.hpp"
#include "lineal/column_summary.hpp"
#include "runtime/message.hpp"

namespace lineal {
namespace {

constexpr Index piece_size = 4096;

struct Totals {
  DoubleDouble sum;
  double log_sum = 0;
  double positive = 0;
  double largest = 0;
};

/// At most piece_size weights, so that the product of their significands cannot overflow.
[[gnu::flatten]] Totals total_of(const double* values, Range rows) {
  constexpr std::int64_t significand = (std::int64_t{1} << 52) - 1;
  const Vec one = broadcast(1);
  Pair<Vec> sum;
  Vec smallest{};
  Vec largest{};
  Vec positive{};
  std::array<Vec, 4> products{one, one, one, one};
  Bits exponents{};
  for_vectors(rows.count, [&](Index i, Index count) {
    const Vec w = load_first(values + rows.first + i, count);
    const Pair<Vec> next = exact_sum(sum.hi, w);
    sum = {next.hi, sum.lo + next.lo};
    smallest = minimum(smallest, w);
    largest = maximum(largest, w);
    positive += w > 0 ? one : Vec{};
    const Bits tiny = (w > 0) & (w < 0x1p-1000);
    const Bits bits = reinterpret_cast<Bits>(w > 0 ? (tiny ? w * 0x1p100 : w) : one);
    exponents += (bits >> 52) - 1023 - (tiny & 100);
    products = {
        products[1], products[2], products[3],
        products[0] * reinterpret_cast<Vec>((bits & significand) | reinterpret_cast<Bits>(one))};
  });

  Totals totals{.sum = sum_lanes(sum), .positive = sum_lanes(positive)};
  bool valid = std::isfinite(totals.sum.hi);
  double product = 1;
  Index exponent = 0;
  for (Index lane = 0; lane < lanes; ++lane) {
    valid = valid && smallest[lane] >= 0;
    totals.largest = std::max(totals.largest, largest[lane]);
    exponent += exponents[lane];
    for (const Vec& part : products) {
      int shift = 0;
      product = 2 * std::frexp(product * part[lane], &shift);
      exponent += shift - 1;
    }
  }
  totals.log_sum = std::log(product) + std::numbers::ln2 * static_cast<double>(exponent);
  for (Index i = rows.first; !valid && i < rows.end(); ++i) {
    require(!std::isnan(values[i]), "sample_weight contains NaN (a missing value) in row ", i);
    require(std::isfinite(values[i]), "sample_weight contains infinity in row ", i);
    require(values[i] >= 0, "sample_weight is negative (", values[i], ") in row ", i);
  }
  return totals;
}

}  // namespace

Weights::Weights(Index rows, const double* values, const Execution& execution)
    : rows_(rows), values_(values), positive_(rows), sum_{static_cast<double>(rows)} {
  if (values == nullptr) return;
  std::vector<Totals> pieces(ceil_divide(rows, piece_size));
  execution.for_ranges(rows, piece_size, 32 * size_product(rows), [&](Range piece) {
    pieces[piece.first / piece_size] = total_of(values, piece);
  });
  positive_ = 0;
  sum_ = {};
  double largest = 0;
  for (const Totals& piece : pieces) {
    sum_ = sum_ + piece.sum;
    log_sum_ += piece.log_sum;
    positive_ += static_cast<Index>(piece.positive);
    largest = std::max(largest, piece.largest);
  }
  require(std::isfinite(sum_.hi), "sample_weight is too large: its sum overflows float64");
  scale_ = 1 / unit_above(largest);
}

void Weights::require_positive() const {
  require(rows_ > 0, "there are no rows to fit");
  require(positive_ > 0, "sample_weight is zero for every row, so there is nothing to fit");
}

}  // namespace lineal
