#include "groups/small_sums.hpp"

#include "kernels/pair_ops.hpp"

namespace lineal {
namespace {

// Scales are powers of 2^128, so that ordinary data always has a scale of one.
constexpr int scale_step = 128;
constexpr double largest_value = 0x1p64;

// The low words are left to grow for this many rows.
constexpr Index rows_between_carries = 64;

}  // namespace

SmallSums::SmallSums(Index features, Index targets, bool weighted, const SmallFitOptions& options)
    : features_(features),
      columns_(features + targets),
      width_(round_up(columns_, lanes)),
      sums_(lanes + 2 * width_),
      words_(lanes + 2 * width_),
      products_(columns_),
      weighted_(weighted),
      centred_(options.fit_intercept),
      penalised_(options.alpha > 0) {
  for (Index i = 0; i < columns_; ++i) {
    products_[i] = sums_ + words_;
    words_ += round_up(std::min(i, features), lanes);
  }
  scratch_ = allocate(2 * width_ + size());
}

double SmallSums::scale_for(double value, Index place) const {
  const double size = std::abs(value);
  if (size < largest_value && size * largest_value > 1) return 1;
  // A penalty is multiplied by these scales. Where they would be huge, it is all that matters.
  const bool limited = penalised_ && place < scale(features_);
  const int most = limited ? 1 : 7;
  if (size == 0) return limited ? 0x1p128 : 0x1p896;
  const int steps = 8 - (std::ilogb(size) + 8 * scale_step + scale_step / 2) / scale_step;
  return std::ldexp(1.0, scale_step * std::clamp(steps, -7, most));
}

void SmallSums::start(double* record, const Row& anchor) const {
  clear(record);
  record[weight_scale] = scale_for(anchor.weight, weight_scale);
  for (Index j = 0; j < columns_; ++j) {
    record[scale(j)] = scale_for(anchor[j], scale(j));
    if (centred_) record[shift(j)] = anchor[j];
  }
}

void SmallSums::copy(const double* source, double* record, Index end) const {
  for (Index i = 0; i < end; i += lanes) store(record + i, load(source + i));
}

/// Lowers the scales to those in `header`, where they are higher.
void SmallSums::rescale(double* record, const double* header) {
  double* ratios = scratch_.get();
  for (Index j = 0; j < width_; j += lanes) {
    const Vec old = load(record + scale(j));
    const Vec lowered = minimum(old, load(header + scale(j)));
    store(ratios + j, old > 0 ? lowered / old : Vec{});
    store(record + scale(j), lowered);
  }
  const double common = std::min(1.0, header[weight_scale] / record[weight_scale]);
  record[weight_scale] = std::min(header[weight_scale], record[weight_scale]);
  const auto multiply = [&](Index place, Vec factors) {
    store(record + place, load(record + place) * factors);
    store(record + place + words_, load(record + place + words_) * factors);
  };
  multiply(weight(), broadcast(common));
  for (Index j = 0; j < width_; j += lanes) {
    const Vec ratio = load(ratios + j);
    multiply(sum(j), common * ratio);
    multiply(square(j), common * ratio * ratio);
    for (Index i = j + 1; i < columns_ && j < features_; ++i) {
      multiply(product(i, j), common * ratios[i] * ratio);
    }
  }
}

/// Puts d in the scratch space, and says whether the scales were low enough for this row.
[[gnu::always_inline]] inline bool SmallSums::find_deviations(const double* record,
                                                              const Row& row) {
  Vec largest{};
  for (Index j = 0; j < width_; j += lanes) {
    const Vec scales = load(record + scale(j));
    // The lanes past the last column hold anything.
    const Vec values = scales > 0 ? row.strip(j / lanes) * scales : Vec{};
    const Pair<Vec> d = exact_sum(values, -(load(record + shift(j)) * scales));
    store(scratch_.get() + j, d.hi);
    store(scratch_.get() + width_ + j, d.lo);
    largest = maximum(largest, magnitude(values));
  }
  return sum_lanes(largest) + row.weight * record[weight_scale] < 2 * lanes * largest_value;
}

template <bool Weighted>
[[gnu::always_inline]] inline void SmallSums::add_products(const double* earlier, double weight,
                                                           double* record) {
  const Index words = words_;
  const Index features = features_;
  const Index columns = columns_;
  const Index width = width_;
  const PairView d{scratch_.get(), scratch_.get() + width};
  const auto add_term = [&](Index place, Pair<Vec> term) {
    const Pair<Vec> total = exact_sum(load(earlier + place), term.hi);
    store(record + place + words, load(earlier + place + words) + (total.lo + term.lo));
    store(record + place, total.hi);
  };
  const auto add_product = [&](Index place, Pair<Vec> a, Pair<Vec> b) {
    const Pair<Vec> main = exact_product(a.hi, b.hi);
    add_term(place, {main.hi, multiply_add(a.hi, b.lo, multiply_add(a.lo, b.hi, main.lo))});
  };
  const Index first = sum(0);
  const Index* products = products_.data();
  add_term(first - lanes, {broadcast(weight), Vec{}});
  for (Index j = 0; j < width; j += lanes) {
    const Pair<Vec> plain{load(d.hi + j), load(d.lo + j)};
    const Pair<Vec> weighted = Weighted ? plain * broadcast(weight) : plain;
    add_term(first + j, weighted);
    add_product(first + width + j, weighted, plain);
    if (j >= features) continue;
    for (Index i = j + 1; i < columns; ++i) add_product(products[i] + j, weighted, broadcast(d[i]));
  }
}

[[gnu::flatten]] void SmallSums::add(const double* earlier, const Row& row, double* record) {
  if (row.weight == 0) {
    copy(earlier, record, size());
    return;
  }
  const double rows = earlier[count] + 1;
  if (!find_deviations(earlier, row)) [[unlikely]] {
    double* header = spare_record();
    header[weight_scale] = scale_for(row.weight, weight_scale);
    for (Index j = 0; j < width_; ++j)
      header[scale(j)] = j < columns_ ? scale_for(row[j], scale(j)) : 0;
    copy(earlier, record, size());
    rescale(record, header);
    earlier = record;
    std::ignore = find_deviations(record, row);
  }
  const double weight = row.weight * earlier[weight_scale];
  if (weighted_) {
    add_products<true>(earlier, weight, record);
  } else {
    add_products<false>(earlier, weight, record);
  }
  if (record != earlier) copy(earlier, record, sums_);
  record[count] = rows;
  if (static_cast<Index>(rows) % rows_between_carries != 0) return;
  for (Index i = sums_; i < sums_ + words_; i += lanes) {
    store_first(PairSlice{record + i, record + i + words_},
                exact_sum(load(record + i), load(record + i + words_)), lanes);
  }
}

void SmallSums::merge(const double* a, const double* b, double* record) {
  const double rows = a[count] + b[count];
  Vec gaps{};
  for (Index j = 0; j < width_; j += lanes)
    gaps += magnitude(load(a + scale(j)) - load(b + scale(j)));
  if (sum_lanes(gaps) > 0 || a[weight_scale] != b[weight_scale]) {
    copy(a, record, size());
    copy(b, spare_record(), size());
    rescale(record, b);
    rescale(spare_record(), a);
    a = record;
    b = spare_record();
  }
  copy(a, record, sums_);
  record[count] = rows;
  const Index words = words_;
  for (Index i = sums_, end = sums_ + words; i < end; i += lanes) {
    const Pair<Vec> total = exact_sum(load(a + i), load(b + i));
    store(record + i + words, total.lo + (load(a + i + words) + load(b + i + words)));
    store(record + i, total.hi);
  }
}

void SmallSums::assign(double* record, const Problem& problem) const {
  const Moments& moments = problem.moments();
  const PairSlice sums{record, record + words_};
  clear(record);
  record[count] = moments.rows();
  record[weight_scale] = scale_for(moments.weight().hi, weight_scale);
  const DoubleDouble total = rescaled(moments.weight(), record[weight_scale]);
  sums.set(weight(), total);
  double* ratios = scratch_.get();
  for (Index i = 0; i < columns_; ++i) {
    record[scale(i)] = scale_for(moments.unit(i), scale(i));
    ratios[i] = record[scale(i)] * moments.unit(i);
    // The shift is the high word of the mean.
    const DoubleDouble mean = centred_ ? moments.means()[i] : DoubleDouble{};
    record[shift(i)] = mean.hi * moments.unit(i);
    sums.set(sum(i), total * (mean.lo * ratios[i]));
    const PairView row = i < features_ ? problem.gram().row(i) : problem.cross(i - features_);
    const Index last = std::min(i, features_);
    for (Index j = 0; j <= last; ++j) {
      const Index other = j < last ? j : i;
      const DoubleDouble about_shift = row[j] + mean.lo * moments.means()[other].lo;
      sums.set(j < last ? product(i, j) : square(i),
               rescaled(total * about_shift, ratios[i] * ratios[other]));
    }
  }
}

}  // namespace lineal
