#include "lineal/sparse_matrix.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "kernels/panel.hpp"
#include "runtime/message.hpp"

namespace lineal {
namespace {

/// Calls visit(position in the range, value) for the entries that fall in the range.
template <class Visit>
void for_entries_in(Entries entries, Range range, Visit visit) {
  const std::int32_t* end = entries.indices + entries.size;
  for (const std::int32_t* index =
           range.first == 0 ? entries.indices : std::lower_bound(entries.indices, end, range.first);
       index != end && *index < range.end(); ++index) {
    visit(*index - range.first, entries.values[index - entries.indices]);
  }
}

/// Whether each line's indices rise, starting at 0 or more and staying below `length`.
bool is_well_formed(const Compressed& entries, Index length) {
  const std::int32_t* indices = entries.indices.data();
  const Index size = std::ssize(entries.indices);
  if (entries.starts.front() != 0 || entries.starts.back() != size ||
      std::ssize(entries.values) != size || !std::ranges::is_sorted(entries.starts)) {
    return false;
  }
  // Counting the falls vectorises; those where a line starts are then taken off.
  Index falls = 0;
  std::uint32_t largest = size > 0 ? static_cast<std::uint32_t>(indices[0]) : 0;
  for (Index k = 1; k < size; ++k) {
    falls += static_cast<Index>(indices[k] <= indices[k - 1]);
    largest = std::max(largest, static_cast<std::uint32_t>(indices[k]));
  }
  std::int64_t previous = 0;
  for (const std::int64_t start : entries.starts) {
    if (start != previous && start < size) {
      falls -= static_cast<Index>(indices[start] <= indices[start - 1]);
    }
    previous = start;
  }
  return falls == 0 && (size == 0 || largest < length);
}

}  // namespace

SparseMatrix::SparseMatrix(Index rows, Index cols, Orientation orientation, Compressed entries,
                           double precision)
    : rows_(rows), cols_(cols), orientation_(orientation), given_(entries), precision_(precision) {
  constexpr Index limit = std::numeric_limits<std::int32_t>::max();
  require(rows <= limit && cols <= limit, "a sparse matrix may have at most ", limit,
          " rows and columns");
  const bool by_row = orientation == Orientation::by_row;
  require(rows >= 0 && cols >= 0 && std::ssize(entries.starts) == (by_row ? rows : cols) + 1 &&
              is_well_formed(entries, by_row ? cols : rows),
          "the sparse matrix is corrupt: its indices are out of range or out of order");
}

const Compressed& SparseMatrix::by_row() const {
  return orientation_ == Orientation::by_row ? given_ : flipped();
}

const Compressed& SparseMatrix::by_column() const {
  return orientation_ == Orientation::by_column ? given_ : flipped();
}

const Compressed& SparseMatrix::flipped() const {
  std::call_once(flip_once_, [this] {
    const Index lines = std::ssize(given_.starts) - 1;
    flipped_starts_.assign(rows_ + cols_ - lines + 1, 0);
    flipped_indices_.resize(given_.indices.size());
    flipped_values_.resize(given_.values.size());
    std::int64_t* starts = flipped_starts_.data();
    for (const std::int32_t index : given_.indices) ++starts[index + 1];
    std::partial_sum(flipped_starts_.begin(), flipped_starts_.end(), starts);
    std::vector<std::int64_t> next = flipped_starts_;
    for (Index line = 0; line < lines; ++line) {
      const Entries entries = given_.line(line);
      for (Index k = 0; k < entries.size; ++k) {
        const auto place = static_cast<std::size_t>(next[entries.indices[k]]++);
        flipped_indices_[place] = static_cast<std::int32_t>(line);
        flipped_values_[place] = entries.values[k];
      }
    }
    flipped_ = {flipped_starts_, flipped_indices_, flipped_values_};
  });
  return flipped_;
}

void SparseMatrix::pack(Range rows, Range cols, Panel& panel, Index panel_column) const {
  const Index end = panel_column + cols.count;
  const Index aligned = std::min(end, round_up(panel_column, lanes));
  for (Index j = panel_column; j < aligned; ++j) {
    for (Index i = 0; i < rows.count; ++i) panel(i, j) = 0;
  }
  for (Index j = aligned; j < end; j += lanes)
    std::fill_n(panel.column(j), rows.count * lanes, 0.0);
  const Compressed& entries = by_row();
  for (Index i = 0; i < rows.count; ++i) {
    for_entries_in(entries.line(rows.first + i), cols,
                   [&](Index j, double value) { panel(i, panel_column + j) = value; });
  }
}

void SparseMatrix::read(Index row, Index col, MatrixSlice out) const {
  out.setZero();
  if (out.rows() < out.cols()) {
    for (Index i = 0; i < out.rows(); ++i) {
      for_entries_in(by_row().line(row + i), {col, out.cols()},
                     [&](Index j, double value) { out(i, j) = value; });
    }
  } else {
    for (Index j = 0; j < out.cols(); ++j) {
      for_entries_in(by_column().line(col + j), {row, out.rows()},
                     [&](Index i, double value) { out(i, j) = value; });
    }
  }
}

void SparseMatrix::prefetch_row(Index i) const {
  const Entries entries = by_row().line(i);
  prefetch(entries.indices);
  prefetch(entries.values);
}

double SparseMatrix::dot(Entries entries, const double* v) {
  double even = 0;
  double odd = 0;
  Index k = 0;
  for (; k + 1 < entries.size; k += 2) {
    even = multiply_add(entries.values[k], v[entries.indices[k]], even);
    odd = multiply_add(entries.values[k + 1], v[entries.indices[k + 1]], odd);
  }
  if (k < entries.size) even = multiply_add(entries.values[k], v[entries.indices[k]], even);
  return even + odd;
}

void SparseMatrix::multiply(Range rows, const double* shift, const double* v, double* out) const {
  const double offset = shift != nullptr ? std::inner_product(v, v + cols_, shift, 0.0) : 0.0;
  const Compressed& entries = by_row();
  for (Index i = 0; i < rows.count; ++i) out[i] = dot(entries.line(rows.first + i), v) - offset;
}

void SparseMatrix::multiply_transposed(Range cols, const double* shift, const double* r,
                                       double r_sum, double* out) const {
  const Compressed& entries = by_column();
  for (Index j = 0; j < cols.count; ++j) {
    const double offset = shift != nullptr ? shift[cols.first + j] * r_sum : 0.0;
    out[j] = dot(entries.line(cols.first + j), r) - offset;
  }
}

}  // namespace lineal
