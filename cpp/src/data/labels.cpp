#include "lineal/labels.hpp"

#include <algorithm>
#include <numeric>

#include "runtime/message.hpp"

namespace lineal {
namespace {

// How many rows ahead a scattered access is announced.
constexpr Index lookahead = 16;

/// One to one for a label of one word, so that equal hashes then mean equal labels.
std::uint64_t hash_of(const std::uint64_t* label, Index width) {
  std::uint64_t hash = 0;
  for (Index k = 0; k < width; ++k) {
    hash = (hash ^ label[k]) * 0x9e37'79b9'7f4a'7c15;
    hash = (hash ^ hash >> 32) * 0xd6e8'feb8'6659'fd93;
    hash ^= hash >> 32;
  }
  return hash;
}

struct Slot {
  std::uint64_t hash = 0;
  Index code = -1;
};

std::vector<Slot> enlarged(const std::vector<Slot>& slots) {
  require_memory(2 * size_product(slots.size(), sizeof(Slot)), "the distinct labels");
  std::vector<Slot> result(2 * slots.size());
  const std::size_t mask = result.size() - 1;
  for (const Slot& slot : slots) {
    if (slot.code < 0) continue;
    std::size_t place = slot.hash & mask;
    while (result[place].code >= 0) place = (place + 1) & mask;
    result[place] = slot;
  }
  return result;
}

}  // namespace

std::vector<Index> encode_labels(const std::uint64_t* words, Index width, std::span<Index> codes,
                                 const Execution& execution) {
  const Index rows = std::ssize(codes);
  std::vector<Index> firsts;
  std::vector<Slot> slots(1024);
  for (Index row = 0; row < rows; ++row) {
    if (row % 0x10000 == 0) execution.checkpoint();
    const std::size_t mask = slots.size() - 1;
    const std::uint64_t* label = words + row * width;
    if (mask > 0x4000 && row + lookahead < rows) {
      __builtin_prefetch(&slots[hash_of(label + lookahead * width, width) & mask]);
    }
    const std::uint64_t hash = hash_of(label, width);
    const auto matches = [&](const Slot& slot) {
      return slot.hash == hash &&
             (width == 1 || std::equal(label, label + width, words + firsts[slot.code] * width));
    };
    std::size_t place = hash & mask;
    while (slots[place].code >= 0 && !matches(slots[place])) place = (place + 1) & mask;
    if (slots[place].code < 0) {
      slots[place] = {hash, std::ssize(firsts)};
      firsts.push_back(row);
    }
    codes[row] = slots[place].code;
    // A collision costs a mispredicted branch, so the table stays sparse while it is small.
    if (firsts.size() * (mask < 0x20000 ? 8 : 2) > mask) slots = enlarged(slots);
  }
  return firsts;
}

std::vector<Index> sort_by_code(std::span<const Index> codes, Index count, std::span<Index> order) {
  require(count >= 0 && order.size() == codes.size(), "the codes do not match the rows");
  std::vector<Index> starts(count + 2);
  for (const Index code : codes) {
    require(code >= 0 && code < count, "a code is out of range");
    ++starts[code + 2];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  const Index rows = std::ssize(codes);
  for (Index row = 0; row < rows; ++row) {
    if (row + lookahead < rows)
      __builtin_prefetch(order.data() + starts[codes[row + lookahead] + 1]);
    order[starts[codes[row] + 1]++] = row;
  }
  starts.pop_back();
  return starts;
}

}  // namespace lineal
