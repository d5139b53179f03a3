#pragma once

// The order in which a panel's pairs of strips are multiplied.

#include <vector>

#include "moments/sums.hpp"

namespace lineal {

/// The products of one strip with `width` others in a row.
struct Tile {
  Index scalar_strip;
  Index vector_strip;
  Index width;
};

/// Strips that are packed together. The first band holds the head, which stays in the panel while
/// the later bands of targets pass through, so that the panel fits in cache beside any number.
struct Band {
  Range strips;
  Index first_slot;  ///< The panel's strip for the first of them.
  std::vector<Tile> tiles;
  Index operations = 0;  ///< Those of its tiles, for each row.

  /// The panel's strip for one of the band's, or of the head's.
  [[nodiscard]] Index slot(Index strip) const {
    return strip < strips.first ? strip : strip - strips.first + first_slot;
  }
};

/// The first two are the fast kernel's. They leave out the products of a strip with itself.
enum class Tiles : std::uint8_t { plain, winograd, compensated };

[[nodiscard]] Tiles choose_tiles(const Table& table, const Plan& plan);

[[nodiscard]] std::vector<Band> lay_tiles(const Table& table, Tiles kind);

}  // namespace lineal
