#include "data/entry_reader.hpp"

#include <bit>
#include <limits>
#include <ranges>

#include "runtime/message.hpp"

namespace lineal {
namespace {

void require_intact(bool intact) {
  require(intact, "the sparse matrix is corrupt: its indices do not fit its shape");
}

/// The address of an element, and its size.
template <class Narrow, class Wide>
std::pair<const std::byte*, Index> bytes_from(const EitherSpan<Narrow, Wide>& array, Index first) {
  if (array.wide.empty())
    return {std::as_bytes(array.narrow.subspan(first)).data(), sizeof(Narrow)};
  return {std::as_bytes(array.wide.subspan(first)).data(), sizeof(Wide)};
}

// These read every value, since a loop that can stop early does not vectorise.

template <class Integer>
bool never_falls(std::span<const Integer> values) {
  Integer falls = 0;
  for (std::size_t k = 1; k < values.size(); ++k) falls |= values[k] < values[k - 1] ? 1 : 0;
  return falls == 0;
}

template <class Integer>
bool all_below(std::span<const Integer> values, Index limit) {
  using Unsigned = std::make_unsigned_t<Integer>;
  // The top bit is set in a negative value, and in the room left above one that is too large.
  const auto last = static_cast<Unsigned>(limit - 1);
  Unsigned bits = 0;
  for (const Integer value : values)
    bits |= static_cast<Unsigned>(value) | (last - static_cast<Unsigned>(value));
  return static_cast<Integer>(bits) >= 0;
}

}  // namespace

void require_well_formed(const SparseArrays& arrays) {
  constexpr Index limit = std::numeric_limits<std::int32_t>::max();
  require(arrays.rows <= limit && arrays.cols <= limit, "a sparse matrix may have at most ", limit,
          " rows and columns");
  const Index size = arrays.values.size();
  const SparseArrays::Positions& outer = arrays.outer;
  require_intact(arrays.rows >= 0 && arrays.cols >= 0 && arrays.inner.size() == size);
  require_intact(arrays.format == SparseFormat::coo
                     ? outer.size() == size
                     : outer.size() == arrays.lines() + 1 && outer[0] == 0 &&
                           outer[arrays.lines()] == size && never_falls(outer.narrow) &&
                           never_falls(outer.wide));
}

Index scatter_parts(Index entries, Index width) {
  constexpr Index least_entries = 8192;
  constexpr Index most_parts = 64;
  if (entries < 2 * (width + least_entries)) return 1;
  const Index parts = std::clamp<Index>(entries / 16 / (width + least_entries), 2, most_parts);
  return static_cast<Index>(std::bit_floor(static_cast<std::size_t>(parts)));
}

EntryReader::EntryReader(const SparseArrays& arrays, Range entries)
    : arrays_(arrays), first_(entries.first), end_(entries.end()) {}

Index EntryReader::line_of(Index entry, Index from) const {
  const auto is_before = [&](Index line) { return arrays_.outer[line + 1] <= entry; };
  // It is usually near, so the search widens from there.
  Index reach = 1;
  for (; from + reach < arrays_.lines() && is_before(from + reach); reach *= 2) from += reach;
  const auto lines = std::views::iota(from, std::min(from + reach + 1, arrays_.lines()));
  return *std::ranges::partition_point(lines, is_before);
}

bool EntryReader::next() {
  first_ += chunk_.size;
  chunk_.size = std::min(capacity, end_ - first_);
  if (chunk_.size == 0) return false;
  if (arrays_.format != SparseFormat::coo) {
    const Index top = line_of(first_, std::max<Index>(chunk_lines_.end() - 1, 0));
    chunk_lines_ = {top, line_of(first_ + chunk_.size - 1, top) + 1 - top};
  }
  chunk_.indices = checked(arrays_.inner, arrays_.width(), indices_.data());
  if (arrays_.values.wide.empty()) {
    std::copy_n(&arrays_.values.narrow[first_], chunk_.size, values_.data());
    chunk_.values = values_.data();
  } else {
    chunk_.values = &arrays_.values.wide[first_];
  }
  return true;
}

EntryReader::Coming EntryReader::coming() const {
  const auto [values, value_size] = bytes_from(arrays_.values, first_ + chunk_.size);
  const auto [indices, index_size] = bytes_from(arrays_.inner, first_ + chunk_.size);
  return {values, indices, value_size, index_size};
}

const std::int32_t* EntryReader::lines() {
  if (arrays_.format == SparseFormat::coo) {
    return checked(arrays_.outer, arrays_.lines(), lines_.data());
  }
  for_lines([out = lines_.data()](Index line, Index begin, Index end) {
    Index k = begin;
    do {
      std::fill_n(out + k, burst, static_cast<std::int32_t>(line));
      k += burst;
    } while (k < end);
  });
  return lines_.data();
}

const std::int32_t* EntryReader::checked(const SparseArrays::Positions& positions, Index limit,
                                         std::int32_t* buffer) const {
  if (positions.wide.empty()) {
    require_intact(all_below(positions.narrow.subspan(first_, chunk_.size), limit));
    return &positions.narrow[first_];
  }
  const auto wide = positions.wide.subspan(first_, chunk_.size);
  require_intact(all_below(wide, limit));
  std::ranges::transform(wide, buffer, [](auto index) { return static_cast<std::int32_t>(index); });
  return buffer;
}

}  // namespace lineal
