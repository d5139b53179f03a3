#include "solvers/sliced_design.hpp"

#include "data/entry_reader.hpp"
#include "kernels/simd.hpp"

namespace lineal {

SlicedDesign::SlicedDesign(const Design& design, const SparseMatrix& x, const VectorXd& scales,
                           bool by_row)
    : execution_(design.execution()), by_row_(by_row), design_lines_(by_row ? x.rows() : x.cols()) {
  const Compressed& entries = x.unsorted(by_row);
  const VectorXd& roots = design.root_weights();
  const VectorXd& line_scales = by_row ? roots : scales;
  const VectorXd& place_scales = by_row ? scales : roots;
  arrange(entries, line_scales);

  // A column with no zeros is centred in the copy, since its mean may dwarf its spread.
  const ColumnSummary& summary = design.summary();
  const VectorXd origins =
      (summary.min.array() > 0 || summary.max.array() < 0).select(design.centre(), 0.0);
  const bool any_origin = !origins.isZero(0);
  const VectorXd shifts = (design.centre() - origins).cwiseProduct(scales);
  line_shifts_ = to_lines(by_row ? roots : shifts);
  place_shifts_ = by_row ? shifts : roots;
  divide();

  require_memory(12 * size_product(starts_.back()), "a copy of the sparse matrix");
  indices_ = allocate(starts_.back() / 2);
  values_ = allocate(starts_.back());
  auto* indices = reinterpret_cast<std::int32_t*>(indices_.get());
  double* values = values_.get();
  // The last slice may have lanes that no line fills.
  const Index last = starts_[std::max<Index>(std::ssize(starts_) - 2, 0)];
  std::fill(indices + last, indices + starts_.back(), 0);
  std::fill(values + last, values + starts_.back(), 0.0);
  const Index count = std::ssize(kept_);
  execution_.for_ranges(count, count / 16 + 1, 2 * cost(), [&](Range some) {
    for (Index i = some.first; i < some.end(); ++i) {
      const Index line = kept_[i];
      const Index position = positions_[i];
      const Entries source = entries.line(line);
      const double line_scale = line_scales[line];
      Index place = starts_[position / lanes] + position % lanes;
      for (Index k = 0; k < source.size; ++k, place += lanes) {
        const std::int32_t index = source.indices[k];
        const double origin = any_origin ? origins[by_row ? index : line] : 0;
        indices[place] = index;
        values[place] = (source.values[k] - origin) * place_scales[index] * line_scale;
      }
      for (; place < starts_[position / lanes + 1]; place += lanes) {
        indices[place] = 0;
        values[place] = 0;
      }
    }
  });
}

void SlicedDesign::arrange(const Compressed& entries, const VectorXd& line_scales) {
  kept_.resize(design_lines_ + 1);
  Index count = 0;
  for (Index line = 0; line < design_lines_; ++line) {
    kept_[count] = static_cast<std::int32_t>(line);
    count += static_cast<Index>(line_scales[line] != 0);
  }
  kept_.resize(count);

  // A counting sort, with the longest lines first.
  std::vector<std::int32_t> next;
  for (const Index line : kept_) {
    const Index length = entries.line(line).size;
    if (length >= std::ssize(next)) next.resize(length + 1);
    ++next[length];
  }
  starts_ = {0};
  std::int32_t placed = 0;
  for (Index length = std::ssize(next) - 1; length >= 0; --length) {
    placed += std::exchange(next[length], placed);
    while ((std::ssize(starts_) - 1) * lanes < placed) {
      starts_.push_back(starts_.back() + length * lanes);
    }
  }
  positions_.resize(count);
  for (Index i = 0; i < count; ++i) positions_[i] = next[entries.line(kept_[i]).size]++;
}

void SlicedDesign::divide() {
  const Index work = starts_.back() + lines();
  const Index parts = scatter_parts(work, width());
  parts_ = {0};
  for (Index slice = 1; slice < std::ssize(starts_); ++slice) {
    if ((starts_[slice] + slice * lanes) * parts >= work * std::ssize(parts_)) {
      parts_.push_back(slice);
    }
  }
  if (parts_.size() == 1) parts_.push_back(0);
}

double SlicedDesign::cost() const {
  return sparse_entry_cost * size_product(starts_.back() + lines());
}

VectorXd SlicedDesign::to_lines(const VectorView& values) const {
  VectorXd result = VectorXd::Zero((std::ssize(starts_) - 1) * lanes);
  for (std::size_t i = 0; i < kept_.size(); ++i) result[positions_[i]] = values[kept_[i]];
  return result;
}

VectorXd SlicedDesign::from_lines(const VectorXd& values) const {
  VectorXd result = VectorXd::Zero(design_lines_);
  for (std::size_t i = 0; i < kept_.size(); ++i) result[kept_[i]] = values[positions_[i]];
  return result;
}

void SlicedDesign::for_parts(const std::function<void(Index, Range)>& body) const {
  const Index parts = std::ssize(parts_) - 1;
  execution_.for_each(parts, execution_.workers(parts, cost()), [&](Index part, int /*worker*/) {
    body(part, {parts_[part] * lanes, (parts_[part + 1] - parts_[part]) * lanes});
  });
}

double SlicedDesign::sweep(const VectorXd& across, double carry, VectorXd& along,
                           MatrixXd& sums) const {
  constexpr Index lookahead = 512;
  const Index parts = std::ssize(parts_) - 1;
  // Each part leaves two more numbers below its sums.
  const Index squares_row = width();
  const Index shifted_row = width() + 1;
  sums.resize(round_up(width() + 2, 8), parts);
  const double offset = place_shifts_.dot(across);
  for_parts([&](Index part, Range some) {
    const auto* indices = reinterpret_cast<const std::int32_t*>(indices_.get());
    const double* values = values_.get();
    const double* in = across.data();
    double* out = sums.col(part).data();
    std::fill_n(out, width(), 0.0);
    Vec squares{};
    Vec shifted{};
    for (Index slice = some.first / lanes; slice < some.end() / lanes; ++slice) {
      const Index first = starts_[slice];
      const Index end = starts_[slice + 1];
      const Vec shifts = load(&line_shifts_[slice * lanes]);
      Vec result = -carry * load(&along[slice * lanes]) - offset * shifts;
      for (Index k = first; k < end; k += lanes) {
        result = multiply_add(load(values + k), gather(in, indices + k), result);
      }
      store(&along[slice * lanes], result);
      squares = multiply_add(result, result, squares);
      shifted = multiply_add(result, shifts, shifted);
      for (Index k = first; k < end; k += lanes) {
        prefetch(values + k + lookahead);
        prefetch(indices + k + lookahead);
        unroll<lanes>([&](std::size_t lane) {
          double& sum = out[indices[k + lane]];
          sum = multiply_add(values[k + lane], result[lane], sum);
        });
      }
    }
    out[squares_row] = sum_lanes(squares);
    out[shifted_row] = sum_lanes(shifted);
  });
  auto total = sums.col(0).head(width() + 2);
  for (Index part = 1; part < parts; ++part) total += sums.col(part).head(width() + 2);
  total.head(width()) -= total[shifted_row] * place_shifts_;
  return total[squares_row];
}

}  // namespace lineal
