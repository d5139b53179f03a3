#pragma once

#include "bayes/evidence.hpp"

namespace lineal {

/// Moves each entry of the diagonal `penalty` until none can raise the evidence. An infinite one
/// prunes its feature. Returns false if it ran out of steps.
[[nodiscard]] bool determine_relevance(PackedSymmetric gram, PairView cross, DoubleDouble square,
                                       Index rank, const Noise& noise, VectorSlice penalty,
                                       const Execution& execution);

}  // namespace lineal
