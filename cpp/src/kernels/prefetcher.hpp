#pragma once

#include <algorithm>
#include <vector>

#include "kernels/simd.hpp"
#include "lineal/matrix.hpp"

namespace lineal {

/// Fetches the next rows from memory at an even pace, while kernels work on the current ones.
/// A burst would fill the queue of misses and stall the kernel, and a pause would idle the memory.
class Prefetcher {
 public:
  /// Drops what is left, and gives the list to fill before start().
  [[nodiscard]] std::vector<CacheLines>& clear() {
    runs_.clear();
    return runs_;
  }

  /// Spreads the list over this many vector operations.
  void start(double operations) {
    Index lines = 0;
    for (const CacheLines& run : runs_) lines += run.count;
    lines_per_operation_ = size_product(lines, one_line) / std::max(operations, 1.0);
    bundle_ = {runs_.data(), runs_.data() + runs_.size()};
    cursor_ = {};
  }

  /// Calls step() once per row. Each call counts as this many vector operations.
  template <class Step>
  [[gnu::always_inline]] void for_rows(Index rows, Index operations, Step step) {
    constexpr Index group = 4;
    const auto share = static_cast<Index>(lines_per_operation_ * size_product(group, operations));
    Cursor cursor = cursor_;
    for (; rows >= group; rows -= group) {
      cursor.advance(share, bundle_);
      if constexpr (lanes == 4) {
        // Unrolled, the steps get interleaved, and a tile no longer fits AVX2's 16 registers.
#pragma GCC unroll 1
        for (Index i = 0; i < group; ++i) step();
      } else {
        unroll<group>([&](std::size_t) { step(); });
      }
    }
    for (; rows > 0; --rows) step();
    cursor_ = cursor;
  }

 private:
  static constexpr Index one_line = 1 << 16;  // Shares are in fixed point.
  static constexpr Index most_streams = 16;

  /// Neighbouring runs of one shape. Fetched side by side, they keep more of memory busy.
  struct Bundle {
    /// Takes the runs that come next, if there are any.
    bool move_on() {
      if (end == last) return false;
      first = next = end++;
      while (end != last && end - first < most_streams && end->count == first->count &&
             end->step == first->step) {
        ++end;
      }
      rounds = first->count;
      offset = 0;
      return true;
    }

    void fetch_line() {
      prefetch<Cache::first_level>(next->first + offset);
      if (++next != end) return;
      next = first;
      offset += first->step;
      --rounds;
    }

    const CacheLines* end = nullptr;
    const CacheLines* last = nullptr;
    const CacheLines* first = nullptr;
    const CacheLines* next = nullptr;
    Index rounds = 0;
    Index offset = 0;
  };

  /// What a kernel keeps in registers, which is enough to follow a run that has no neighbours.
  struct Cursor {
    void advance(Index share, Bundle& bundle) {
      for (due += share; due >= one_line; due -= one_line) {
        if (lone.count > 0) {
          prefetch(lone.first);
          lone.first += lone.step;
          --lone.count;
        } else if (bundle.rounds > 0) {
          bundle.fetch_line();
        } else if (bundle.move_on()) {
          due += one_line;
          if (bundle.end - bundle.first > 1) continue;
          lone = *bundle.first;
          bundle.rounds = 0;
        } else {
          due = 0;
          return;
        }
      }
    }

    CacheLines lone{};
    Index due = 0;
  };

  std::vector<CacheLines> runs_;
  Bundle bundle_;
  Cursor cursor_;
  double lines_per_operation_ = 0;
};

}  // namespace lineal
