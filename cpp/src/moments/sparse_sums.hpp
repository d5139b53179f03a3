#pragma once

#include <optional>

#include "moments/sums.hpp"

namespace lineal {

/// The compensated sums of a table with sparse features, at a cost set by the stored entries.
/// It also makes the plan. Gives nothing if the dense kernels would be faster or more accurate.
[[nodiscard]] std::optional<std::pair<Plan, Sums>> sum_sparse_products(const Table& table,
                                                                       const Execution& execution);

}  // namespace lineal
