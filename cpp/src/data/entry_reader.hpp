#pragma once

// The one place where a sparse matrix's arrays are checked and converted.

#include <algorithm>
#include <array>

#include "kernels/simd.hpp"
#include "lineal/sparse_matrix.hpp"

namespace lineal {

/// Reading a stored entry, and a vector at its place, takes as long as this many dense operations.
inline constexpr double sparse_entry_cost = 48;

/// Checks all but the position of each entry, which is left to EntryReader.
void require_well_formed(const SparseArrays& arrays);

/// Into how many parts to split entries that each add to one of `width` sums. Every part needs sums
/// of its own, so there are few unless the entries far outnumber them.
[[nodiscard]] Index scatter_parts(Index entries, Index width);

/// One of `parts` nearly equal pieces of [0, size).
[[nodiscard]] inline Range part_of(Index size, Index parts, Index part) {
  const Index first = size * part / parts;
  return {first, size * (part + 1) / parts - first};
}

/// Goes through some entries of well-formed arrays, in chunks that stay in the first-level cache.
class EntryReader {
 public:
  static constexpr Index capacity = 1024;

  EntryReader(const SparseArrays& arrays, Range entries);

  /// Moves to the next chunk, if there is one. Throws std::invalid_argument for a bad position.
  [[nodiscard]] bool next();

  [[nodiscard]] Entries chunk() const { return chunk_; }

  /// Where the next chunk's values and indices are, in their own types.
  struct Coming {
    /// Call it for every eighth entry of this chunk.
    void prefetch_entry(Index k) const {
      prefetch(values + k * value_size);
      prefetch(indices + k * index_size);
    }

    const std::byte* values;
    const std::byte* indices;
    Index value_size;
    Index index_size;
  };
  [[nodiscard]] Coming coming() const;

  /// The line of each of the chunk's entries.
  [[nodiscard]] const std::int32_t* lines();

  /// The lines that have a share of the chunk, or are empty between them. Not for COO.
  [[nodiscard]] Range chunk_lines() const { return chunk_lines_; }

  /// Where the share of one of those lines ends, and that of the next one begins.
  [[nodiscard]] Index end_of(Index line) const {
    return std::min<Index>(arrays_.outer[line + 1] - first_, chunk_.size);
  }

  /// Calls visit(line, begin, end) with each of those shares.
  template <class Visit>
  void for_lines(Visit visit) const {
    const Range lines = chunk_lines_;
    for (Index line = lines.first, begin = 0; line < lines.end(); ++line) {
      const Index end = end_of(line);
      visit(line, std::exchange(begin, end), end);
    }
  }

 private:
  /// How many of a line's numbers are written at once, whatever its length.
  static constexpr Index burst = 16;

  [[nodiscard]] const std::int32_t* checked(const SparseArrays::Positions& positions, Index limit,
                                            std::int32_t* buffer) const;

  /// The line that holds an entry, if it is `from` or a later one.
  [[nodiscard]] Index line_of(Index entry, Index from) const;

  const SparseArrays& arrays_;
  Index first_;
  Index end_;
  Range chunk_lines_{};
  Entries chunk_{};
  std::array<std::int32_t, capacity + burst> lines_;
  std::array<std::int32_t, capacity> indices_;
  std::array<double, capacity> values_;
};

/// Calls visit(row, col, value) for each of these entries, or visit(col, row, value) if
/// `transposed`. A flat loop has none of the mispredicted branches that short lines bring.
template <class Visit>
void for_entries(const SparseArrays& arrays, Range entries, bool transposed, Visit visit) {
  for (EntryReader reader(arrays, entries); reader.next();) {
    const Entries chunk = reader.chunk();
    const std::int32_t* first = reader.lines();
    const std::int32_t* second = chunk.indices;
    if (arrays.by_row() == transposed) std::swap(first, second);
    const auto visit_entry = [&](Index k) { visit(first[k], second[k], chunk.values[k]); };
    Index k = 0;
    for (const EntryReader::Coming coming = reader.coming(); k + 8 <= chunk.size; k += 8) {
      coming.prefetch_entry(k);
      unroll<8>([&](Index i) { visit_entry(k + i); });
    }
    for (; k < chunk.size; ++k) visit_entry(k);
  }
}

}  // namespace lineal
