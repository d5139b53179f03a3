#include "groups/small_sums.hpp"

#include "kernels/pair_ops.hpp"

namespace lineal {
namespace {

// Scales are powers of 2^128, so that ordinary data always has a scale of one.
constexpr int scale_step = 128;
constexpr double largest_value = 0x1p64;

// The low words are left to grow for this many rows.
constexpr Index rows_between_carries = 64;

// From this many features and rows on, products are summed in registers before they are added.
constexpr Index least_batch_features = 6;
constexpr Index least_batch_rows = 4;

}  // namespace

/// Writes the sums of an earlier record, each plus a term, to a record that may be the same.
struct SmallSums::Adding {
  [[gnu::always_inline]] void operator()(Index place, Pair<Vec> term) const {
    const Pair<Vec> total = exact_sum(load(earlier + place), term.hi);
    store(record + place + words, load(earlier + place + words) + (total.lo + term.lo));
    store(record + place, total.hi);
  }

  const double* earlier;
  double* record;
  Index words;
};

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
  batch_ = allocate((1 + 4 * batch_rows) * width_);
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

/// Finds d, and says whether the scales were low enough for this row.
[[gnu::always_inline]] inline bool SmallSums::find_deviations(const double* record, const Row& row,
                                                              PairSlice d) const {
  Vec largest{};
  for (Index j = 0; j < width_; j += lanes) {
    const Vec scales = load(record + scale(j));
    // The lanes past the last column hold anything.
    const Vec values = scales > 0 ? row.strip(j / lanes) * scales : Vec{};
    store_first(d + j, exact_sum(values, -(load(record + shift(j)) * scales)), lanes);
    largest = maximum(largest, magnitude(values));
  }
  return sum_lanes(largest) + row.weight * record[weight_scale] < 2 * lanes * largest_value;
}

/// Adds a row's weight, sums and squares. Calls cross(j, weight times d) for each vector of d.
template <class Cross>
[[gnu::always_inline]] inline void SmallSums::add_deviations(const double* earlier, PairView d,
                                                             double weight, double* record,
                                                             Cross cross) const {
  const Index width = width_;
  const Index first = sum(0);
  const bool has_weights = weighted_;
  const Adding add_term{earlier, record, words_};
  add_term(first - lanes, {broadcast(weight), Vec{}});
  for (Index j = 0; j < width; j += lanes) {
    const Pair<Vec> plain = load_first(d + j, lanes);
    const Pair<Vec> weighted = has_weights ? plain * broadcast(weight) : plain;
    add_term(first + j, weighted);
    add_term(first + width + j, loose_product(weighted, plain));
    cross(j, weighted);
  }
}

[[gnu::always_inline]] inline void SmallSums::count_rows(const double* earlier, Index added,
                                                         double* record) const {
  const Index rows = static_cast<Index>(earlier[count]) + added;
  if (record != earlier) copy(earlier, record, sums_);
  record[count] = size_product(rows);
  if (rows % rows_between_carries >= added) return;
  for (Index i = sums_; i < sums_ + words_; i += lanes) {
    store_first(PairSlice{record + i, record + i + words_},
                exact_sum(load(record + i), load(record + i + words_)), lanes);
  }
}

[[gnu::flatten]] void SmallSums::add(const double* earlier, const Row& row, double* record) {
  if (row.weight == 0) {
    copy(earlier, record, size());
    return;
  }
  const PairSlice d{scratch_.get(), scratch_.get() + width_};
  if (!find_deviations(earlier, row, d)) [[unlikely]] {
    double* header = spare_record();
    header[weight_scale] = scale_for(row.weight, weight_scale);
    for (Index j = 0; j < width_; ++j)
      header[scale(j)] = j < columns_ ? scale_for(row[j], scale(j)) : 0;
    copy(earlier, record, size());
    rescale(record, header);
    earlier = record;
    std::ignore = find_deviations(record, row, d);
  }
  const Index features = features_;
  const Index columns = columns_;
  const Adding add_term{earlier, record, words_};
  const Index* products = products_.data();
  add_deviations(earlier, d, row.weight * earlier[weight_scale], record,
                 [&](Index j, Pair<Vec> weighted) {
                   if (j >= features) return;
                   for (Index i = j + 1; i < columns; ++i) {
                     add_term(products[i] + j, loose_product(weighted, broadcast(d[i])));
                   }
                 });
  count_rows(earlier, 1, record);
}

void SmallSums::add_many(const double* earlier, RowReader& read, Range positions, double* record) {
  if (positions.count == 0 && record != earlier) copy(earlier, record, size());
  for (Index top = positions.first; top < positions.end(); top += batch_rows, earlier = record) {
    const Range some{top, std::min(batch_rows, positions.end() - top)};
    const bool pays = features_ >= least_batch_features && some.count >= least_batch_rows;
    if (pays && add_batch(earlier, read, some, record)) continue;
    for (Index i = top; i < some.end(); ++i) add(std::exchange(earlier, record), read(i), record);
  }
}

/// For the columns from i on, and the vector of features at j.
template <Index Height>
[[gnu::flatten]] void SmallSums::add_batch_products(const double* earlier, Index rows, Index i,
                                                    Index j, double* record) const {
  const auto bound = [&](Index k) { return load(batch_norms() + j) * batch_norms()[i + k]; };
  std::array<BiasedSum, Height> totals;
  unroll<Height>([&](Index k) { totals[k] = BiasedSum(bound(k)); });
  for (Index row = 0; row < rows; ++row) {
    const Pair<Vec> weighted = load_first(batch_row(row, true) + j, lanes);
    const PairSlice d = batch_row(row, false) + i;
    unroll<Height>([&](Index k) {
      totals[k].add(weighted, Pair<Vec>{load_broadcast(d.hi + k), load_broadcast(d.lo + k)});
    });
  }
  const Adding add_term{earlier, record, words_};
  unroll<Height>([&](Index k) { add_term(product(i + k, j), totals[k].total(bound(k))); });
}

/// Does nothing, and says so, if no row counts or one needs other scales.
[[gnu::flatten]] bool SmallSums::add_batch(const double* earlier, RowReader& read, Range positions,
                                           double* record) {
  std::array<double, batch_rows> weights;
  Index rows = 0;
  for (Index i = positions.first; i < positions.end(); ++i) {
    const Row row = read(i);
    if (row.weight == 0) continue;
    if (!find_deviations(earlier, row, batch_row(rows, false))) return false;
    weights[rows++] = row.weight * earlier[weight_scale];
  }
  if (rows == 0) return false;

  double* norms = batch_norms();
  std::fill_n(norms, width_, 0.0);
  for (Index k = 0; k < rows; ++k) {
    const PairSlice d = batch_row(k, false);
    add_deviations(k == 0 ? earlier : record, d, weights[k], record,
                   [&](Index j, Pair<Vec> weighted) {
                     store_first(batch_row(k, true) + j, weighted, lanes);
                     store(norms + j, multiply_add(weighted.hi, load(d.hi + j), load(norms + j)));
                   });
  }
  for (Index j = 0; j < width_; j += lanes) store(norms + j, square_root(load(norms + j)));
  constexpr Index height = 4;
  for (Index j = 0; j < features_; j += lanes) {
    for (Index i = j + 1; i < columns_; i += height) {
      with_constant<1, height>(columns_ - i, [&]<Index Height>() {
        add_batch_products<Height>(earlier, rows, i, j, record);
      });
    }
  }
  count_rows(earlier, rows, record);
  return true;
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
