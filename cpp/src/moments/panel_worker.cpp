// Packs a panel of rows, prepares it, and runs the register tiles over it.

#include "kernels/block_ops.hpp"
#include "kernels/pair_ops.hpp"
#include "kernels/tile.hpp"
#include "kernels/whole_numbers.hpp"
#include "moments/worker.hpp"

namespace lineal {
namespace {

/// Taller panels load and store each sum less often, which matters little beside many targets.
/// The compensated kernel's error grows with the height.
Index panel_rows(const Table& table, bool compensated) {
  if (table.cols > 4 * table.head_strips * lanes && table.cols > 512) return 64;
  return compensated ? 128 : 256;
}

class PanelWorker final : public Worker {
 public:
  PanelWorker(const Table& table, const Plan& plan)
      : table_(table),
        plan_(plan),
        height_(std::min(panel_rows(table, plan.compensated), table.weights->rows())),
        weighted_(table.weights->values() != nullptr),
        panel_(height_, table.cols),
        bounds_(plan.compensated ? table.strips * lanes : 0) {
    while (weighted_ && plan.compensated && weighted_words_.size() < 2)
      weighted_words_.emplace_back(height_, table.cols);
    list_tiles();
    for (Index j = 0; j < table.cols; ++j) {
      if (table.may_be_whole(j, plan) &&
          (maybe_whole_.empty() || maybe_whole_.back() != j / lanes)) {
        maybe_whole_.push_back(j / lanes);
      }
    }
    const auto* dense = dynamic_cast<const DenseMatrix*>(table.x);
    const Block* block = dense != nullptr ? dense->as_block() : nullptr;
    if (block != nullptr && maybe_whole_.empty() &&
        (has_plain_rows(*block, ElementType::float64) ||
         has_plain_rows(*block, ElementType::float32))) {
      direct_ = block;
      direct_strips_ = table.ones / lanes;
    }
  }

  void add(Range rows, Sums& sums, const Execution& execution) override {
    for (Index top = rows.first; top < rows.end(); top += height_) {
      const Range current{top, std::min(height_, rows.end() - top)};
      table_.pack(current, panel_, direct_strips_ * lanes);
      if (weighted_) split_weights(current);
      for (const Index strip : maybe_whole_) check_whole(strip, current, sums.extent);
      prepare(current, sums.extent);
      list_cache_lines({current.end(), std::min(height_, rows.end() - current.end())});
      run_tiles(current.count, sums);
      if (table_.cols > 256) execution.checkpoint();
    }
  }

 private:
  struct Tile {
    Index scalar_strip;
    Index vector_strip;
    Index width;
    double work_done;  // The share of a panel's work that is done when this tile ends.
  };

  [[nodiscard]] Index tile_height(Index strip) const {
    return std::min(lanes, table_.cols - strip * lanes);
  }

  // A tile's vector strips stay in the first-level cache while the scalar strips stream past.
  void list_tiles() {
    const Index groups = ceil_divide(table_.head_strips, plan_.compensated ? 1 : tile_vectors);
    const Index most = table_.strips <= tile_vectors && !plan_.compensated
                           ? tile_vectors
                           : ceil_divide(table_.head_strips, groups);
    double work = 0;
    const auto push = [&](Index scalar_strip, Index vector_strip, Index width) {
      work += size_product(std::max(lanes, width * tile_height(scalar_strip)));
      tiles_.push_back({scalar_strip, vector_strip, width, work});
    };
    for (Index first = 0; first < table_.head_strips; first += most) {
      for (Index strip = first; strip < table_.strips; ++strip) {
        push(strip, first, std::min({most, strip + 1 - first, table_.head_strips - first}));
      }
    }
    for (Index strip = table_.head_strips; strip < table_.strips; ++strip) {
      Tile& last = tiles_.back();
      if (last.scalar_strip == strip && last.vector_strip + last.width == strip &&
          last.width < most) {
        ++last.width;
      } else {
        push(strip, strip, 1);
      }
    }
    for (Tile& tile : tiles_) tile.work_done /= work;
  }

  void list_cache_lines(Range rows) {
    upcoming_.clear();
    if (size_product(table_.weights->rows(), table_.cols) < 0x1p17) return;
    table_.x->list_cache_lines(rows, upcoming_);
    table_.y->list_cache_lines(rows, upcoming_);
    for (Index i = rows.first; weighted_ && i < rows.end(); i += 8) {
      upcoming_.push_back(reinterpret_cast<const std::byte*>(table_.weights->values() + i));
    }
  }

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

  void check_whole(Index strip, Range rows, Extent& extent) {
    Vec worst = load(&extent.inexactness[strip * lanes]);
    for (Index i = 0; i < rows.count; ++i) {
      const Vec inexactness = float32_inexactness(load(panel_.strip(strip) + i * lanes));
      if ((*table_.weights)[rows.first + i] > 0) worst = maximum(worst, inexactness);
    }
    store(&extent.inexactness[strip * lanes], worst);
  }

  void prepare(Range rows, Extent& extent) {
    if (!weighted_) {
      prepare<false, false>(rows, extent);
    } else if (plan_.compensated) {
      prepare<true, true>(rows, extent);
    } else {
      prepare<true, false>(rows, extent);
    }
  }

  template <bool Weighted, bool ExactWeights>
  void prepare(Range rows, Extent& extent) {
    bounds_.setZero();
    // A few rows at a time, so that a cache line shared by two strips is fetched once.
    const Index together = direct_strips_ > 2 ? 32 : rows.count;
    for (Index top = 0; direct_ != nullptr && top < rows.count; top += together) {
      const Range some{top, std::min(together, rows.count - top)};
      const auto read_directly = [&]<class T>(T) {
        const auto* first =
            reinterpret_cast<const T*>(direct_->data + (rows.first + top) * direct_->row_stride);
        for (Index strip = 0; strip < direct_strips_; ++strip) {
          prepare_strip<Weighted, ExactWeights>(strip, some, first + strip * lanes,
                                                direct_->row_stride / Index{sizeof(T)}, extent);
        }
      };
      direct_->type == ElementType::float64 ? read_directly(double{}) : read_directly(float{});
    }
    for (Index strip = direct_strips_; strip < table_.strips; ++strip) {
      prepare_strip<Weighted, ExactWeights>(strip, {0, rows.count}, panel_.strip(strip), lanes,
                                            extent);
    }
  }

  /// Fills some rows of a strip with the weighted z for the x at `source`, and notes their range.
  template <bool Weighted, bool ExactWeights, class T>
  [[gnu::flatten]] void prepare_strip(Index strip, Range rows, const T* source, Index source_step,
                                      Extent& extent) {
    const Index col = strip * lanes;

    const Vec typical = load(&plan_.typical[col]);
    const Preparation preparation{load(&plan_.scale[col]), -load(&plan_.shift[col]), typical};
    double* const data = panel_.strip(strip);
    double* const high = ExactWeights ? weighted_words_[0].strip(strip) : nullptr;
    double* const low = ExactWeights ? weighted_words_[1].strip(strip) : nullptr;
    std::array<Vec, 2> least{typical, typical};
    std::array<Vec, 2> most{typical, typical};
    Vec largest{};
    const auto step = [&](Index i, std::size_t chain) {
      const Vec factor = broadcast(Weighted ? factors_[i] : 1.0);
      const Vec z = preparation.apply<Weighted>(load(source), factor, least[chain], most[chain]);
      source += source_step;
      store(data + i * lanes, z);
      if constexpr (ExactWeights) {
        const Pair<Vec> product = exact_product(z, broadcast(multipliers_[i]));
        store(high + i * lanes, product.hi);
        store(low + i * lanes, product.lo);
        largest = maximum(largest, magnitude(z));
      }
    };
    for (Index i = rows.first; i + 1 < rows.end(); i += 2) {
      step(i, 0);
      step(i + 1, 1);
    }
    if (rows.count % 2 != 0) step(rows.end() - 1, 0);

    const Vec min = minimum(least[0], least[1]);
    const Vec max = maximum(most[0], most[1]);
    store(&extent.min[col], minimum(load(&extent.min[col]), min));
    store(&extent.max[col], maximum(load(&extent.max[col]), max));
    if (!plan_.compensated) return;
    if constexpr (!ExactWeights) {
      largest = maximum(magnitude(preparation.shifted(min)), magnitude(preparation.shifted(max)));
    }
    store(&bounds_[col], maximum(load(&bounds_[col]), 2 * floor_power_of_two(largest)));
  }

  void run_tiles(Index rows, Sums& sums) {
    std::size_t fetched = 0;
    for (const Tile& tile : tiles_) {
      const auto due = static_cast<std::size_t>(tile.work_done * size_product(upcoming_.size()));
      const CacheLines lines = CacheLines(upcoming_).subspan(fetched, due - fetched);
      fetched = due;
      const Index a = tile.scalar_strip;
      const Index b = tile.vector_strip;
      const Index offset = table_.block_offset(a, b);
      if (!plan_.compensated) {
        add_tile(panel_.strip(a), tile_height(a), {panel_.strip(b), panel_.stride()}, tile.width,
                 rows, {sums.words.get() + offset, lanes, lanes * lanes}, lines);
        continue;
      }
      BoundedStrip vectors{panel_.strip(b), &bounds_[b * lanes]};
      if (weighted_) {
        vectors = {weighted_words_[0].strip(b), vectors.bound, weighted_words_[1].strip(b)};
      }
      add_compensated_tile({panel_.strip(a), &bounds_[a * lanes]}, tile_height(a), vectors, rows,
                           sums.pairs() + offset, lines);
    }
  }

  const Table& table_;
  const Plan& plan_;
  Index height_;
  bool weighted_;
  Panel panel_;
  std::vector<Panel> weighted_words_;  // The high and low words of multiplier * z, if needed.
  const Block* direct_ = nullptr;      // X, if its whole strips need no packing.
  Index direct_strips_ = 0;
  VectorXd bounds_;
  std::vector<Tile> tiles_;
  std::vector<Index> maybe_whole_;  // Strips with a float32 column that has looked exact so far.
  std::vector<const std::byte*> upcoming_;
  alignas(Vec) std::array<double, Panel::max_rows> factors_;
  alignas(Vec) std::array<double, Panel::max_rows> multipliers_;
};

}  // namespace

std::unique_ptr<Worker> make_panel_worker(const Table& table, const Plan& plan) {
  return std::make_unique<PanelWorker>(table, plan);
}

}  // namespace lineal
