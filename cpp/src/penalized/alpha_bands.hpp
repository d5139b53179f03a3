#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "lineal/types.hpp"

namespace lineal {

/// The positions of the alphas, from the least up, in groups that each span at most this ratio.
[[nodiscard]] inline std::vector<std::vector<Index>> alpha_bands(const VectorXd& alphas,
                                                                 double widest) {
  std::vector<Index> order(alphas.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index a) { return alphas[a]; });
  std::vector<std::vector<Index>> bands;
  for (const Index a : order) {
    if (bands.empty() || alphas[a] > widest * alphas[bands.back().front()]) bands.emplace_back();
    bands.back().push_back(a);
  }
  return bands;
}

}  // namespace lineal
