#include "lineal/sparse_matrix.hpp"

#include <mutex>
#include <ranges>

#include "data/entry_reader.hpp"
#include "data/sparse_lines.hpp"
#include "data/sparse_product.hpp"
#include "kernels/panel.hpp"

namespace lineal {
namespace {

/// Calls visit(position in the range, value) for the sorted entries that fall in the range.
template <class Visit>
void for_entries_in(Entries entries, Range range, Visit visit) {
  const std::int32_t* end = entries.indices + entries.size;
  for (const std::int32_t* index =
           range.first == 0 ? entries.indices : std::lower_bound(entries.indices, end, range.first);
       index != end && *index < range.end(); ++index) {
    visit(*index - range.first, entries.values[index - entries.indices]);
  }
}

template <class Rows>
void pack_rows(const Compressed& entries, Rows rows, Range cols, Panel& panel, Index panel_column) {
  const auto count = static_cast<Index>(rows.size());
  const Index end = panel_column + cols.count;
  const Index aligned = std::min(end, round_up(panel_column, lanes));
  for (Index j = panel_column; j < aligned; ++j) {
    for (Index i = 0; i < count; ++i) panel(i, j) = 0;
  }
  for (Index j = aligned; j < end; j += lanes) std::fill_n(panel.column(j), count * lanes, 0.0);
  for (Index i = 0; i < count; ++i) {
    for_entries_in(entries.line(rows[i]), cols,
                   [&](Index j, double value) { panel(i, panel_column + j) = value; });
  }
}

}  // namespace

/// Lines that the first thread to ask for them makes.
class LazyLines {
 public:
  /// std::call_once would do, but some of its implementations hang after an exception.
  template <class Source>
  const SparseLines& get(Source source, bool by_row) {
    if (!made_.load(std::memory_order_acquire)) {
      const std::scoped_lock lock(mutex_);
      if (!lines_) lines_ = std::make_unique<SparseLines>(source(), by_row);
      made_.store(true, std::memory_order_release);
    }
    return *lines_;
  }

 private:
  std::atomic<bool> made_{false};
  std::mutex mutex_;
  std::unique_ptr<SparseLines> lines_;
};

struct SparseMatrix::Arrangements {
  const SparseLines& along(const SparseArrays& given) {
    return as_given.get([&] { return given; }, given.by_row());
  }

  LazyLines as_given;
  LazyLines flipped;
  LazyLines flipped_back;
};

SparseMatrix::SparseMatrix(const SparseArrays& arrays, double precision)
    : given_(arrays), precision_(precision), arrangements_(std::make_unique<Arrangements>()) {
  require_well_formed(arrays);
}

SparseMatrix::~SparseMatrix() = default;

bool SparseMatrix::is_best_by_row() const {
  const Index width = given_.width();
  const bool flip =
      width > 3 * given_.lines() && (width > 0x8000 || 4 * size_product(width) > stored());
  return is_stored_by_row() != flip;
}

const Compressed& SparseMatrix::unsorted(bool by_row) const {
  return by_row == is_stored_by_row() ? arrangements_->along(given_).entries() : sorted(by_row);
}

const Compressed& SparseMatrix::sorted(bool by_row) const {
  const SparseLines& along = arrangements_->along(given_);
  const bool flip = by_row != is_stored_by_row();
  if (!flip && along.is_sorted()) return along.entries();
  const auto other = [&] { return unsorted(!by_row).as_arrays(rows(), cols(), !by_row); };
  return (flip ? arrangements_->flipped : arrangements_->flipped_back).get(other, by_row).entries();
}

void SparseMatrix::pack(Range rows, Range cols, Panel& panel, Index panel_column) const {
  pack_rows(by_row(), std::views::iota(rows.first, rows.end()), cols, panel, panel_column);
}

void SparseMatrix::gather(std::span<const Index> rows, Range cols, Panel& panel,
                          Index panel_column) const {
  const Compressed& entries = by_row();
  for (const Index i : rows) {
    prefetch(entries.line(i).indices);
    prefetch(entries.line(i).values);
  }
  pack_rows(entries, rows, cols, panel, panel_column);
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

void SparseMatrix::require_finite(Range rows) const {
  for (Index i = rows.first; i < rows.end(); ++i) {
    for_entries_in(by_row().line(i), {0, cols()}, [&](Index j, double value) {
      if (!std::isfinite(value)) refuse(value, i, j);
    });
  }
}

void SparseMatrix::times(const double* shift, const MatrixView& v, MatrixSlice out,
                         const Execution& execution, const Finish& finish) const {
  multiply_sparse(given_, false, v, out, execution);
  for (Index k = 0; k < v.cols(); ++k) {
    if (shift != nullptr) out.col(k).array() -= VectorXd::Map(shift, cols()).dot(v.col(k));
    finish({0, rows()}, k);
  }
}

void SparseMatrix::transposed_times(const double* shift, const MatrixView& r, MatrixSlice out,
                                    const Execution& execution) const {
  multiply_sparse(given_, true, r, out, execution);
  for (Index k = 0; shift != nullptr && k < r.cols(); ++k) {
    out.col(k) -= VectorXd::Map(shift, cols()) * r.col(k).sum();
  }
}

}  // namespace lineal
