#include "data/sparse_lines.hpp"

#include <numeric>

#include "data/entry_reader.hpp"

namespace lineal {
namespace {

bool indices_rise(const Compressed& entries) {
  const std::int32_t* indices = entries.indices.data();
  const Index size = std::ssize(entries.indices);
  // Counting the falls vectorises; those where a line starts are then taken off.
  Index falls = 0;
  for (Index k = 1; k < size; ++k) falls += static_cast<Index>(indices[k] <= indices[k - 1]);
  std::int64_t previous = 0;
  for (const std::int64_t start : entries.starts) {
    if (start != previous && start < size) {
      falls -= static_cast<Index>(indices[start] <= indices[start - 1]);
    }
    previous = start;
  }
  return falls == 0;
}

bool has_repeats(const Compressed& entries, Index width) {
  std::vector<std::int32_t> last_line(width, -1);
  bool found = false;
  const Index lines = std::ssize(entries.starts) - 1;
  for_entries(entries.as_arrays(lines, width, true), {0, std::ssize(entries.values)}, false,
              [&](std::int32_t line, Index place, double /*value*/) {
                found |= std::exchange(last_line[place], line) == line;
              });
  return found;
}

}  // namespace

SparseLines::SparseLines(const SparseArrays& arrays, bool by_row) {
  if (arrays.format != SparseFormat::coo && arrays.by_row() == by_row) {
    convert(arrays);
  } else {
    regroup(arrays, by_row);
  }
  is_sorted_ = indices_rise(entries_);
  if (is_sorted_) return;
  const Index width = by_row ? arrays.cols : arrays.rows;
  require_memory(8 * size_product(width), "looking for repeated sparse entries");
  if (has_repeats(entries_, width)) merge_repeats(width);
}

void SparseLines::convert(const SparseArrays& arrays) {
  const Index size = arrays.values.size();
  entries_ = {arrays.outer.wide, arrays.inner.narrow, arrays.values.wide};
  if (entries_.starts.empty()) {
    starts_.assign(arrays.outer.narrow.begin(), arrays.outer.narrow.end());
    entries_.starts = starts_;
  }
  std::int32_t* indices = entries_.indices.empty() ? own_indices(size) : nullptr;
  double* values = entries_.values.empty() ? own_values(size) : nullptr;
  for (EntryReader reader(arrays, {0, size}); reader.next();) {
    const Entries chunk = reader.chunk();
    if (indices != nullptr) indices = std::copy_n(chunk.indices, chunk.size, indices);
    if (values != nullptr) values = std::copy_n(chunk.values, chunk.size, values);
  }
}

void SparseLines::regroup(const SparseArrays& arrays, bool by_row) {
  const Index size = arrays.values.size();
  const Index lines = by_row ? arrays.rows : arrays.cols;
  require_memory(8 * size_product(lines), "rearranging a sparse matrix");
  // Each line's start is kept one place on, where placing its entries turns it into its end.
  starts_.assign(lines + 2, 0);
  std::int64_t* next = starts_.data() + 1;
  for_entries(arrays, {0, size}, !by_row, [=](Index line, Index, double) { ++next[line + 1]; });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  std::int32_t* indices = own_indices(size);
  double* values = own_values(size);
  for_entries(arrays, {0, size}, !by_row, [=](Index line, std::int32_t index, double value) {
    const Index place = next[line]++;
    indices[place] = index;
    values[place] = value;
  });
  starts_.pop_back();
  entries_.starts = starts_;
}

void SparseLines::merge_repeats(Index width) {
  const SparseLines source = std::move(*this);
  const Index room = std::ssize(source.entries_.values);
  std::int32_t* indices = own_indices(room);
  double* values = own_values(room);
  std::vector<Index> place_of(width, -1);
  starts_ = {0};
  Index size = 0;
  for (Index line = 0; line + 1 < std::ssize(source.entries_.starts); ++line) {
    const Entries entries = source.entries_.line(line);
    for (Index k = 0; k < entries.size; ++k) {
      Index& place = place_of[entries.indices[k]];
      if (place < starts_.back()) {
        place = size++;
        indices[place] = entries.indices[k];
        values[place] = 0;
      }
      values[place] += entries.values[k];
    }
    starts_.push_back(size);
  }
  entries_ = {starts_, entries_.indices.first(size), entries_.values.first(size)};
  is_sorted_ = indices_rise(entries_);
}

std::int32_t* SparseLines::own_indices(Index size) {
  require_memory(4 * size_product(size), "a copy of a sparse matrix's indices");
  indices_ = allocate(ceil_divide(size, 2));
  auto* indices = reinterpret_cast<std::int32_t*>(indices_.get());
  entries_.indices = {indices, static_cast<std::size_t>(size)};
  return indices;
}

double* SparseLines::own_values(Index size) {
  require_memory(8 * size_product(size), "a copy of a sparse matrix's values");
  values_ = allocate(size);
  entries_.values = {values_.get(), static_cast<std::size_t>(size)};
  return values_.get();
}

}  // namespace lineal
