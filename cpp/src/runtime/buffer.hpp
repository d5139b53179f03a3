#pragma once

#include <cstdlib>
#include <memory>

#include "lineal/types.hpp"

namespace lineal {

struct FreeBuffer {
  void operator()(double* data) const { std::free(data); }
};

using Buffer = std::unique_ptr<double[], FreeBuffer>;

/// Uninitialised doubles, aligned to a cache line.
[[nodiscard]] Buffer allocate(Index size);

/// Asks for huge pages under a large block. Faulting in small ones can cost more than the work.
void prefer_huge_pages(double* data, Index size);

}  // namespace lineal
