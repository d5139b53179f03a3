// Packs a panel of rows, prepares it, and runs the register tiles over it.

#include "kernels/block_ops.hpp"
#include "kernels/pair_ops.hpp"
#include "kernels/tile.hpp"
#include "kernels/whole_numbers.hpp"
#include "kernels/winograd.hpp"
#include "moments/tiling.hpp"
#include "moments/worker.hpp"

namespace lineal {
namespace {

// Preparing a vector counts as this many operations when prefetching is paced.
constexpr Index prepare_operations = 4;

// Prefetching ends after this share of the work, so that the last lines arrive in time.
constexpr double prefetch_share = 0.8;

/// Taller panels load and store each sum less often, but the compensated kernel's error grows with
/// the height.
Index panel_rows(const Table& table, bool compensated) {
  return std::min<Index>(compensated ? 128 : Panel::max_rows, table.weights->rows());
}

/// What is summed of a strip with itself as it is prepared. Of targets, only the squares are
/// needed.
enum class Own : std::uint8_t { nothing, squares, products };

/// X or y as part of the table.
struct Side {
  Side(const RowSource& rows, Index first_column) : source(&rows), cols{first_column, rows.cols()} {
    const auto* dense = dynamic_cast<const DenseMatrix*>(source);
    const Block* block = dense != nullptr ? dense->as_block() : nullptr;
    if (block != nullptr && (has_plain_rows(*block, ElementType::float64) ||
                             has_plain_rows(*block, ElementType::float32))) {
      plain = block;
    }
  }

  /// Those of the strips that it fills alone, and that need no packing.
  [[nodiscard]] Range direct(Range strips) const {
    const Index first = std::max(strips.first, ceil_divide(cols.first, lanes));
    const Index end = std::min(strips.end(), cols.end() / lanes);
    return plain != nullptr && first < end ? Range{first, end - first} : Range{strips.end(), 0};
  }

  const RowSource* source;
  Range cols;
  const Block* plain = nullptr;
};

class PanelWorker final : public Worker {
 public:
  PanelWorker(const Table& table, const Plan& plan)
      : table_(table),
        plan_(plan),
        sides_{Side(*table.x, 0), Side(*table.y, table.ones + 1)},
        tiles_(choose_tiles(table, plan)),
        bands_(lay_tiles(table, tiles_)),
        height_(panel_rows(table, plan.compensated)),
        weighted_(table.weights->values() != nullptr),
        panel_(height_, bands_.front().strips.count * lanes),
        bounds_(plan.compensated ? table.strips * lanes : 0),
        own_products_(plan.compensated ? 0 : panel_.strips()),
        own_totals_(plan.compensated ? 0 : table.strips),
        balances_(tiles_ == Tiles::winograd ? panel_.strips() : 0) {
    while (weighted_ && plan.compensated && weighted_words_.size() < 2) {
      weighted_words_.emplace_back(height_, panel_.strips() * lanes);
    }
    for (Index j = 0; j < table.cols; ++j) {
      if (!table.may_be_whole(j, plan)) continue;
      maybe_whole_.resize(table.strips);
      maybe_whole_[j / lanes] = true;
      sides_[j < table.ones ? 0 : 1].plain = nullptr;
    }
  }

  void add(Range rows, Sums& sums, const Execution& execution) override {
    for (Index top = rows.first; top < rows.end(); top += height_) {
      const Range current{top, std::min(height_, rows.end() - top)};
      const Range next{current.end(), std::min(height_, rows.end() - current.end())};
      if (weighted_) split_weights(current);
      bounds_.setZero();
      for (const Band& band : bands_) {
        const bool last = &band == &bands_.back();
        const Band& following = last ? bands_.front() : *(&band + 1);
        table_.list_cache_lines(last ? next : current, following.strips, upcoming_.clear());
        const Index operations = band.operations + prepare_operations * band.strips.count;
        upcoming_.start(prefetch_share * size_product(current.count, operations));
        fill(band, current, sums.extent);
        if (tiles_ == Tiles::winograd) balance(band, current.count);
        run_tiles(band, current.count, sums);
        if (!plan_.compensated) collect_own_products(band);
      }
      if (table_.cols > 256) execution.checkpoint();
    }
    for (Index strip = 0; strip < std::ssize(own_totals_); ++strip) {
      std::exchange(own_totals_[strip], {})
          .add_to(sums.words.get() + table_.block_offset(strip, strip));
    }
  }

 private:
  /// Writes each weight as multiplier * factor^2. For the compensated kernel the factor is a power
  /// of two, because a rounded square root would cost it five digits.
  void split_weights(Range rows) {
    for_vectors(rows.count, [&](Index i, Index count) {
      const Vec w =
          load_first(table_.weights->values() + rows.first + i, count) * table_.weights->scale();
      Vec factor = square_root(w);
      if (plan_.compensated) {
        factor = 2 * floor_power_of_two(factor);
        store(multipliers_.data() + i, w > 0 ? w / factor / factor : Vec{});
      }
      store(factors_.data() + i, factor);
    });
  }

  /// Puts the weighted z of these rows into the band's slots.
  void fill(const Band& band, Range rows, Extent& extent) {
    Index done = band.strips.first;
    for (const Side& side : sides_) {
      const Range direct = side.direct(band.strips);
      if (direct.count == 0) continue;
      pack(band, rows, {done, direct.first - done}, extent);
      if (side.plain->type == ElementType::float64) {
        read_directly<double>(side, band, rows, extent);
      } else {
        read_directly<float>(side, band, rows, extent);
      }
      done = direct.end();
    }
    pack(band, rows, {done, band.strips.end() - done}, extent);
  }

  /// Takes a few strips at a time, so that they are still in cache when they are prepared.
  void pack(const Band& band, Range rows, Range strips, Extent& extent) {
    constexpr Index together = 128 / lanes;
    for (Index first = strips.first; first < strips.end(); first += together) {
      const Range some{first, std::min(together, strips.end() - first)};
      for (const Side& side : sides_) {
        const Range cols = columns_within(some, side.cols);
        const Index place = side.cols.first + cols.first;
        if (cols.count == 0) continue;
        side.source->pack(rows, cols, panel_, band.slot(place / lanes) * lanes + place % lanes);
      }
      for (Index strip = some.first; strip < some.end(); ++strip) {
        const double* packed = panel_.strip(band.slot(strip));
        if (!maybe_whole_.empty() && maybe_whole_[strip]) check_whole(strip, packed, rows, extent);
        prepare(band, strip, {0, rows.count}, packed, lanes, extent);
      }
    }
  }

  template <class T>
  void read_directly(const Side& side, const Band& band, Range rows, Extent& extent) {
    const Range strips = side.direct(band.strips);
    const Index step = side.plain->row_stride / Index{sizeof(T)};
    // A few rows at a time, so that a cache line shared by two strips is fetched once. Long rows
    // are each a stream of their own, and the processor follows only a few of those.
    const Index together = strips.count * lanes > 256 ? 8 : (strips.count > 2 ? 64 : rows.count);
    for (Index top = 0; top < rows.count; top += together) {
      const T* row = reinterpret_cast<const T*>(side.plain->data) + (rows.first + top) * step;
      for (Index strip = strips.first; strip < strips.end(); ++strip) {
        prepare(band, strip, {top, std::min(together, rows.count - top)},
                row + (strip * lanes - side.cols.first), step, extent);
      }
    }
  }

  void check_whole(Index strip, const double* packed, Range rows, Extent& extent) const {
    Vec worst = load(&extent.inexactness[strip * lanes]);
    for (Index i = 0; i < rows.count; ++i) {
      const Vec inexactness = float32_inexactness(load(packed + i * lanes));
      if ((*table_.weights)[rows.first + i] > 0) worst = maximum(worst, inexactness);
    }
    store(&extent.inexactness[strip * lanes], worst);
  }

  template <class T>
  void prepare(const Band& band, Index strip, Range rows, const T* source, Index step,
               Extent& extent) {
    const auto run = [&]<Own Taken>() {
      const Index slot = band.slot(strip);
      weighted_ ? prepare_strip<true, Taken>(strip, slot, rows, source, step, extent)
                : prepare_strip<false, Taken>(strip, slot, rows, source, step, extent);
    };
    if (plan_.compensated) {
      run.template operator()<Own::nothing>();
    } else if (strip < table_.head_strips) {
      run.template operator()<Own::products>();
    } else {
      run.template operator()<Own::squares>();
    }
  }

  /// Fills some rows of a slot with the weighted z for the x at `source`, and notes their range.
  /// This waits on memory, so the fast kernel takes the strip's own products meanwhile.
  template <bool Weighted, Own Taken, class T>
  [[gnu::flatten]] void prepare_strip(Index strip, Index slot, Range rows, const T* source,
                                      Index source_step, Extent& extent) {
    constexpr bool compensated = Taken == Own::nothing;
    constexpr bool exact_weights = Weighted && compensated;
    const Index col = strip * lanes;
    const Vec typical = load(&plan_.typical[col]);
    const Preparation preparation{load(&plan_.scale[col]), -load(&plan_.shift[col]), typical};
    double* const data = panel_.strip(slot);
    double* const high = exact_weights ? weighted_words_[0].strip(slot) : nullptr;
    double* const low = exact_weights ? weighted_words_[1].strip(slot) : nullptr;
    Vec min = typical;
    Vec max = typical;
    Vec largest{};
    OwnProducts own = compensated ? OwnProducts{} : own_products_[slot];
    Index i = rows.first;
    upcoming_.for_rows(rows.count, prepare_operations, [&] {
      const Vec factor = broadcast(Weighted ? factors_[i] : 1.0);
      const Vec z = preparation.apply<Weighted>(load(source), factor, min, max);
      store(data + i * lanes, z);
      if constexpr (Taken == Own::products) own.add(z);
      if constexpr (Taken == Own::squares) own.add_square(z);
      if constexpr (exact_weights) {
        const Pair<Vec> product = exact_product(z, broadcast(multipliers_[i]));
        store(high + i * lanes, product.hi);
        store(low + i * lanes, product.lo);
        largest = maximum(largest, magnitude(z));
      }
      ++i;
      source += source_step;
    });

    store(&extent.min[col], minimum(load(&extent.min[col]), min));
    store(&extent.max[col], maximum(load(&extent.max[col]), max));
    if constexpr (compensated) {
      if constexpr (!Weighted) {
        largest = maximum(magnitude(preparation.shifted(min)), magnitude(preparation.shifted(max)));
      }
      store(&bounds_[col], maximum(load(&bounds_[col]), 2 * floor_power_of_two(largest)));
    } else {
      own_products_[slot] = own;
    }
  }

  void balance(const Band& band, Index rows) {
    if (band.strips.first == 0) {
      // Under the plan's scales, the ones and most other columns are near enough to this already.
      norm_ = 0.42 * std::sqrt(own_products_[table_.ones / lanes].squares()[table_.ones % lanes]);
    }
    for (Index slot = band.first_slot; slot < band.first_slot + band.strips.count; ++slot) {
      balances_[slot] =
          balance_strip(panel_.strip(slot), rows, own_products_[slot].squares(), norm_);
    }
  }

  void run_tiles(const Band& band, Index rows, Sums& sums) {
    for (const Tile& tile : band.tiles) {
      const Index height = table_.strip_width(tile.scalar_strip);
      const Index offset = table_.block_offset(tile.scalar_strip, tile.vector_strip);
      const double* scalars = panel_.strip(band.slot(tile.scalar_strip));
      const Index slot = band.slot(tile.vector_strip);
      if (!plan_.compensated) {
        const Strips strips{panel_.strip(slot), panel_.stride()};
        const TileSums place{sums.words.get() + offset, lanes, lanes * lanes};
        if (tiles_ == Tiles::plain) {
          add_tile(scalars, height, strips, tile.width, rows, place, &upcoming_);
        } else {
          add_winograd_tile(scalars, balances_[band.slot(tile.scalar_strip)], height, strips,
                            &balances_[slot], tile.width, rows, place, upcoming_);
        }
        continue;
      }
      BoundedStrip vectors{panel_.strip(slot), &bounds_[tile.vector_strip * lanes]};
      if (weighted_) {
        vectors = {weighted_words_[0].strip(slot), vectors.bound, weighted_words_[1].strip(slot)};
      }
      add_compensated_tile({scalars, &bounds_[tile.scalar_strip * lanes]}, height, vectors, rows,
                           sums.pairs() + offset, upcoming_);
    }
  }

  void collect_own_products(const Band& band) {
    for (Index strip = band.strips.first; strip < band.strips.end(); ++strip) {
      own_totals_[strip].add(std::exchange(own_products_[band.slot(strip)], {}));
    }
  }

  const Table& table_;
  const Plan& plan_;
  std::array<Side, 2> sides_;
  Tiles tiles_;
  std::vector<Band> bands_;
  Index height_;
  bool weighted_;
  Panel panel_;
  std::vector<Panel> weighted_words_;  // The high and low words of multiplier * z, if needed.
  VectorXd bounds_;
  std::vector<OwnProducts> own_products_;  // For each slot, over the present rows.
  std::vector<OwnProducts> own_totals_;    // For each strip, over the rows of one call.
  std::vector<Balance> balances_;          // For each slot, with Winograd's tiles.
  double norm_ = 0;                        // What the present rows are balanced to.
  std::vector<bool> maybe_whole_;  // For each strip, if a float32 column has looked exact so far.
  Prefetcher upcoming_;

  alignas(Vec) std::array<double, Panel::max_rows> factors_;
  alignas(Vec) std::array<double, Panel::max_rows> multipliers_;
};

}  // namespace

std::unique_ptr<Worker> make_panel_worker(const Table& table, const Plan& plan) {
  return std::make_unique<PanelWorker>(table, plan);
}

}  // namespace lineal
