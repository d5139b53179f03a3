#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "lineal/execution.hpp"

namespace lineal {

/// Numbers the distinct labels in order of first appearance, and gives the first row of each.
/// A label is `width` words, and `codes` gets one entry per label.
[[nodiscard]] std::vector<Index> encode_labels(const std::uint64_t* words, Index width,
                                               std::span<Index> codes, const Execution& execution);

/// The rows in order of their codes, which are below `count`, keeping the order within each code.
/// Writes them to `order`, and gives where each code's rows start there, and then the end.
[[nodiscard]] std::vector<Index> sort_by_code(std::span<const Index> codes, Index count,
                                              std::span<Index> order);

}  // namespace lineal
