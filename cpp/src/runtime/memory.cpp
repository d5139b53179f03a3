#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "lineal/execution.hpp"
#include "runtime/buffer.hpp"
#include "runtime/message.hpp"

namespace lineal {
namespace {

constexpr Index cache_line = 64;
constexpr Index huge_page = Index{1} << 21;

/// The number that a file starts with, if the file and the number are there.
double read_number(const char* path, double otherwise) {
  double value = 0;
  return std::ifstream(path) >> value ? value : otherwise;
}

}  // namespace

double memory_limit() {
  const auto page = static_cast<double>(sysconf(_SC_PAGESIZE));
  double limit = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * page;
  for (const char* path :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    limit = std::min(limit, read_number(path, limit));
  }
  rlimit address_space{};
  if (getrlimit(RLIMIT_AS, &address_space) == 0 && address_space.rlim_cur != RLIM_INFINITY) {
    const double mapped = read_number("/proc/self/statm", 0) * page;
    limit = std::min(limit, static_cast<double>(address_space.rlim_cur) - mapped);
  }
  return limit;
}

void require_memory(double bytes, std::string_view purpose) {
  // Finding the limit takes longer than a small job.
  if (bytes < 0x1p26) return;
  const double limit = memory_limit();
  if (bytes > limit) {
    throw OutOfMemory(message(purpose, " would need ", bytes / 1e9, " GB of memory, but only ",
                              limit / 1e9, " GB is available"));
  }
}

Buffer allocate(Index size) {
  const Index bytes = std::max<Index>(size, 1) * Index{sizeof(double)};
  // Smaller blocks stay on the heap, where malloc recycles them without fresh page faults.
  const Index alignment = bytes >= 16 * huge_page ? huge_page : cache_line;
  const Index padded = round_up(bytes, alignment);
  Buffer buffer(
      static_cast<double*>(std::aligned_alloc(alignment, static_cast<std::size_t>(padded))));
  if (!buffer) throw OutOfMemory(message("could not allocate ", size_product(bytes) / 1e9, " GB"));
  prefer_huge_pages(buffer.get(), padded / Index{sizeof(double)});
  return buffer;
}

void prefer_huge_pages([[maybe_unused]] double* data, [[maybe_unused]] Index size) {
#ifdef MADV_HUGEPAGE
  void* start = data;
  std::size_t bytes = static_cast<std::size_t>(size) * sizeof(double);
  if (std::align(huge_page, huge_page, start, bytes) != nullptr) {
    madvise(start, bytes / huge_page * huge_page, MADV_HUGEPAGE);
  }
#endif
}

}  // namespace lineal
