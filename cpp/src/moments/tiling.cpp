#include "moments/tiling.hpp"

#include "kernels/winograd.hpp"

namespace lineal {
namespace {

constexpr Index band_strips = 128 / lanes;

// A tile's vector strips stay in the first-level cache while the scalar strips stream past.
Band make_band(const Table& table, Range strips, Tiles kind) {
  const bool compensated = kind == Tiles::compensated;
  const Index head = table.head_strips;
  const Index widest = compensated ? 1 : (kind == Tiles::plain ? tile_vectors : winograd_vectors);
  const Index most = ceil_divide(head, ceil_divide(head, widest));
  const Index gap = compensated ? 0 : 1;
  Band band{strips, std::min(strips.first, head), {}};
  const auto push = [&](Index scalar_strip, Index vector_strip, Index width) {
    band.tiles.push_back({scalar_strip, vector_strip, width});
    band.operations += (compensated ? compensated_operations : width) *
                       round_up(table.strip_width(scalar_strip), 2);
  };
  for (Index first = 0; first < head; first += most) {
    for (Index strip = std::max(first + gap, strips.first); strip < strips.end(); ++strip) {
      push(strip, first, std::min({most, strip + 1 - gap - first, head - first}));
    }
  }
  for (Index strip = std::max(head, strips.first); compensated && strip < strips.end(); ++strip) {
    push(strip, strip, 1);
  }
  return band;
}

}  // namespace

Tiles choose_tiles(const Table& table, const Plan& plan) {
  if (plan.compensated) return Tiles::compensated;
  // Balancing a strip pays only if it meets a few others.
  const bool pays = table.head_strips >= 3 && table.strips >= 5;
  return pays && has_spare_adders() ? Tiles::winograd : Tiles::plain;
}

std::vector<Band> lay_tiles(const Table& table, Tiles kind) {
  std::vector<Band> bands;
  for (Index first = 0; first < table.strips; first = bands.back().strips.end()) {
    const Index end = std::min(table.strips, std::max(first, table.head_strips) + band_strips);
    bands.push_back(make_band(table, {first, end - first}, kind));
  }
  return bands;
}

}  // namespace lineal
