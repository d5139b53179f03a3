// `Number` is a double for one vector, or a Vec for `lanes` vectors side by side.

#include "data/sparse_product.hpp"

#include "data/entry_reader.hpp"
#include "kernels/pair_ops.hpp"
#include "kernels/product.hpp"

namespace lineal {
namespace {

constexpr Index entries_per_task = 16384;

[[gnu::flatten]] void add_line_sums(EntryReader& reader, const double* v, double* out) {
  // Multiplying first leaves the lines nothing to branch on but a sum of whole vectors.
  const Entries chunk = reader.chunk();
  std::array<double, EntryReader::capacity + 1> products;
  const EntryReader::Coming coming = reader.coming();
  Index k = 0;
  for (; k + lanes <= chunk.size; k += lanes) {
    if (k % 8 == 0) coming.prefetch_entry(k);
    store(&products[k], load(chunk.values + k) * gather(v, chunk.indices + k));
  }
  for (; k < chunk.size; ++k) products[k] = chunk.values[k] * v[chunk.indices[k]];
  const Range lines = reader.chunk_lines();
  Index begin = 0;
  for_vectors(lines.count, [&](Index i, Index count) {
    Square sums{};
    unroll<lanes>([&](Index lane) {
      if (lane >= count) return;
      const Index end = reader.end_of(lines.first + i + lane);
      for (; begin + lanes < end; begin += lanes) sums[lane] += load(&products[begin]);
      sums[lane] += load_first(&products[begin], end - begin);
      begin = end;
    });
    double* place = out + lines.first + i;
    store_first(place, load_first(place, count) + sum_each(sums), count);
  });
}

void add_line_sums(EntryReader& reader, const Vec* v, Vec* out) {
  const Entries chunk = reader.chunk();
  reader.for_lines([&](Index line, Index begin, Index end) {
    Vec sum = out[line];
    for (Index k = begin; k < end; ++k) sum += chunk.values[k] * v[chunk.indices[k]];
    out[line] = sum;
  });
}

/// Each line gives one number.
template <class Number>
void sum_lines(const SparseArrays& x, const Number* v, Number* out, const Execution& execution) {
  const Index size = x.values.size() + x.lines();
  const Index tasks = ceil_divide(size + 1, std::max(entries_per_task, size / 64));
  const int workers = execution.workers(tasks, sparse_entry_cost * size_product(size));
  execution.for_each(tasks, workers, [&](Index task, int /*worker*/) {
    const Range lines = part_of(x.lines(), tasks, task);
    std::fill_n(out + lines.first, lines.count, Number{});
    const Index first = x.outer[lines.first];
    for (EntryReader reader(x, {first, x.outer[lines.end()] - first}); reader.next();) {
      add_line_sums(reader, v, out);
    }
  });
}

/// Each entry adds to a number that other lines add to as well.
template <class Number>
void scatter_entries(const SparseArrays& x, bool transposed, const Number* v, Number* out,
                     const Execution& execution) {
  const Index size = x.values.size();
  const Index length = transposed ? x.cols : x.rows;
  const Index parts = scatter_parts(size, length);
  const Buffer spare = allocate((parts - 1) * length * (std::is_same_v<Number, Vec> ? lanes : 1));
  const auto sums_of = [&](Index part) {
    return part == 0 ? out : reinterpret_cast<Number*>(spare.get()) + (part - 1) * length;
  };
  const int workers = execution.workers(parts, sparse_entry_cost * size_product(size));
  execution.for_each(parts, workers, [&](Index part, int /*worker*/) {
    Number* sums = sums_of(part);
    std::fill_n(sums, length, Number{});
    for_entries(x, part_of(size, parts, part), transposed,
                [=](Index i, Index j, double value) { sums[i] += value * v[j]; });
  });
  for (Index part = 1; part < parts; ++part) {
    std::transform(out, out + length, sums_of(part), out, std::plus());
  }
}

template <class Number>
void multiply_numbers(const SparseArrays& x, bool transposed, const Number* v, Number* out,
                      const Execution& execution) {
  if (x.format != SparseFormat::coo && x.by_row() != transposed) {
    sum_lines(x, v, out, execution);
  } else {
    scatter_entries(x, transposed, v, out, execution);
  }
}

}  // namespace

void multiply_sparse(const SparseArrays& x, bool transposed, const MatrixView& v, MatrixSlice out,
                     const Execution& execution) {
  // Side by side, vectors share the reading of the entries, but must be copied in and out.
  const bool side_by_side = v.cols() > 2 && x.values.size() > 2 * v.rows() + out.rows();
  const Index step = side_by_side ? lanes : 1;
  const auto multiply_some = [&](Range some) {
    if (some.count == 1) {
      return multiply_numbers(x, transposed, v.col(some.first).data(), out.col(some.first).data(),
                              execution);
    }
    const Panel factors = pack_whole(v.middleCols(some.first, some.count));
    const Buffer buffer = allocate(out.rows() * lanes);
    auto* sums = reinterpret_cast<Vec*>(buffer.get());
    multiply_numbers(x, transposed, reinterpret_cast<const Vec*>(factors.strip(0)), sums,
                     execution);
    for (Index i = 0; i < out.rows(); ++i) {
      for (Index k = 0; k < some.count; ++k) out(i, some.first + k) = sums[i][k];
    }
  };
  // With few steps, the threads do better to share each one.
  const double cost = sparse_entry_cost * size_product(x.values.size() + out.rows(), v.cols());
  execution.for_ranges(v.cols(), step, v.cols() >= 4 * step ? cost : 0, multiply_some);
}

}  // namespace lineal
