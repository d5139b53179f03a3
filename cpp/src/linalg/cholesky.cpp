#include "linalg/cholesky.hpp"

#include <thread>
#include <vector>

#include "kernels/panel.hpp"
#include "kernels/tile.hpp"

namespace lineal {

// The matrix is padded with an identity to a whole number of groups.
void Cholesky::resize(Index size) {
  if (const Index groups = ceil_divide(size, group_width); groups > groups_allocated_) {
    groups_allocated_ = std::max(groups, groups_allocated_ * 3 / 2);
    require_memory(8 * size_product(group_offset(groups_allocated_)), "the Cholesky factor");
    Buffer larger = allocate(group_offset(groups_allocated_));
    std::copy_n(data_.get(), group_offset(ceil_divide(size_, group_width)), larger.get());
    data_ = std::move(larger);
  }
  size_ = size;
  inverse_diagonal_.conservativeResize(round_up(size, lanes));
}

/// From rows [row, row + lanes) of some strips, takes what their rows [first, row) account for.
void Cholesky::subtract_earlier_rows(Index first, Index row, double* strips, Index step,
                                     Index width) const {
  if (first >= row) return;
  alignas(Vec) std::array<double, lanes * group_width> sums{};
  add_tile(at(first, row), lanes, {strips + first * lanes, step}, width, row - first,
           {sums.data(), lanes, lanes * lanes});
  for (Index v = 0; v < width; ++v) {
    double* block = strips + v * step + row * lanes;
    for (Index i = 0; i < lanes * lanes; i += lanes) {
      store(block + i, load(block + i) - load(sums.data() + v * lanes * lanes + i));
    }
  }
}

/// Solves those rows against the diagonal block.
void Cholesky::divide_rows(Index row, double* strips, Index step, Index width) const {
  const double* diagonal = at(row, row);
  const double* inverses = &inverse_diagonal_[row];
  for (Index v = 0; v < width; ++v) {
    double* block = strips + v * step + row * lanes;
    Square rows;
    unroll<lanes>([&](std::size_t i) { rows[i] = load(block + i * lanes); });
    unroll<lanes>([&](std::size_t i) {
      rows[i] *= inverses[i];
      store(block + i * lanes, rows[i]);
      unroll<lanes>([&](std::size_t k) {
        if (k > i) rows[k] = multiply_add(broadcast(-diagonal[i * lanes + k]), rows[i], rows[k]);
      });
    });
  }
}

bool Cholesky::factor_diagonal(Index row) {
  double* block = at(row, row);
  for (Index i = 0; i < lanes; ++i) {
    double* current = block + i * lanes;
    if (!(current[i] > 0) || !std::isfinite(current[i])) return false;
    inverse_diagonal_[row + i] = 1 / std::sqrt(current[i]);
    std::fill_n(current, i, 0.0);
    const Vec scaled = load(current) * inverse_diagonal_[row + i];
    store(current, scaled);
    for (Index k = i + 1; k < lanes; ++k) {
      store(block + k * lanes,
            multiply_add(broadcast(-scaled[k]), scaled, load(block + k * lanes)));
    }
  }
  return true;
}

std::optional<Cholesky> Cholesky::factor(Index size,
                                         const std::function<void(Index, double*)>& column,
                                         const Execution& execution) {
  Cholesky result;
  if (!result.extend(size, column, execution)) return std::nullopt;
  return result;
}

bool Cholesky::extend(Index size, const std::function<void(Index, double*)>& column,
                      const Execution& execution) {
  const Index start = first_asked();
  resize(size);
  const Index padded = round_up(size, lanes);
  const Index groups = ceil_divide(size, group_width) - start / group_width;
  const int workers = execution.workers(
      groups, (size_product(size, size, size) - size_product(start, start, start)) / 3);
  MatrixXd columns(padded, lanes * workers);

  // Each group of columns needs all earlier ones, but the last of them only at its very end, so
  // the workers run as a pipeline.
  std::atomic<Index> finished_columns{start};
  std::atomic<bool> failed{false};
  execution.for_each(groups, workers, [&](Index task, int worker) {
    if (failed) return;
    const Index group = start / group_width + task;
    const Index first = std::max(start, group * group_width);
    const Index end = std::min(padded, (group + 1) * group_width);
    const Index step = strip_step(group);
    double* strips = at(0, first);
    for (Index j = first; j < end; j += lanes) {
      auto given = columns.middleCols(lanes * worker, lanes);
      given.middleRows(j, lanes).setIdentity();
      for (Index k = 0; k < lanes; ++k) {
        j + k < size ? column(j + k, &given(0, k)) : void(given.col(k).head(j).setZero());
      }
      double* strip = at(0, j);
      for (Index row = 0; row <= j; row += lanes) {
        Square square;
        unroll<lanes>([&](Index k) { square[k] = load(&given(row, k)); });
        transpose(square);
        unroll<lanes>([&](Index k) { store(strip + (row + k) * lanes, square[k]); });
      }
      std::fill(strip + (j + lanes) * lanes, strip + end * lanes, 0.0);
    }
    for (Index row = 0; row < first; row += lanes) {
      while (finished_columns.load(std::memory_order_acquire) <= row) {
        if (failed) return;
        std::this_thread::yield();
      }
      subtract_earlier_rows(0, row, strips, step, (end - first) / lanes);
      divide_rows(row, strips, step, (end - first) / lanes);
    }
    for (Index row = first; row < end; row += lanes, strips += step) {
      subtract_earlier_rows(0, row, strips, step, (end - row) / lanes);
      if (!factor_diagonal(row)) {
        failed = true;
        return;
      }
      divide_rows(row, strips + step, step, (end - row) / lanes - 1);
    }
    finished_columns.store(end, std::memory_order_release);
  });
  return !failed;
}

// Row j is rotated into the rows below it, a strip at a time.
void Cholesky::isolate(Index j) {
  const Index padded = inverse_diagonal_.size();
  std::vector<std::array<double, 2>> rotations(padded);
  for (Index row = 0; row <= j; ++row) *at(row, j) = 0;
  for (Index col = j / lanes * lanes; col < padded; col += lanes) {
    double* strip = at(0, col);
    Vec rest = load(strip + j * lanes);
    store(strip + j * lanes, Vec{});
    const auto rotate = [&](Index row) {
      const auto [cosine, sine] = rotations[row];
      const Vec kept = load(strip + row * lanes);
      store(strip + row * lanes, multiply_add(rest, broadcast(sine), kept * cosine));
      rest = multiply_add(rest, broadcast(cosine), kept * -sine);
    };
    for (Index row = j + 1; row < col; ++row) rotate(row);
    for (Index row = std::max(j + 1, col); row < col + lanes; ++row) {
      const double diagonal = strip[row * lanes + row - col];
      const double extra = rest[row - col];
      const double inverse = 1 / std::sqrt(diagonal * diagonal + extra * extra);
      inverse_diagonal_[row] = inverse;
      rotations[row] = {diagonal * inverse, extra * inverse};
      rotate(row);
      rest[row - col] = 0;
    }
  }
  *at(j, j) = inverse_diagonal_[j] = 1;
}

/// The solution of R' x = b, padded, with entry() applied to R off its diagonal.
template <class Entry>
VectorXd Cholesky::substitute_forward(const VectorView& b, Entry entry) const {
  const Index padded = inverse_diagonal_.size();
  VectorXd x = VectorXd::Zero(padded);
  x.head(size_) = b;
  for (Index col = 0; col < padded; col += lanes) {
    const double* strip = at(0, col);
    Square sums{};
    for (Index top = 0; top < col; top += lanes) {
      unroll<lanes>([&](std::size_t i) {
        const Index k = top + static_cast<Index>(i);
        sums[i] = multiply_add(broadcast(x[k]), entry(load(strip + k * lanes)), sums[i]);
      });
    }
    Vec rest = load(&x[col]) - sum_vectors(sums);
    unroll<lanes>([&](std::size_t i) {
      const Index k = col + static_cast<Index>(i);
      x[k] = rest[i] * inverse_diagonal_[k];
      rest = multiply_add(entry(load(strip + k * lanes)), broadcast(-x[k]), rest);
    });
  }
  return x;
}

[[gnu::flatten]] VectorXd Cholesky::bound_lower_solution(const VectorView& b) const {
  return substitute_forward(b, [](Vec entries) { return -magnitude(entries); }).head(size_);
}

[[gnu::flatten]] void Cholesky::solve(VectorSlice b) const {
  const Index padded = inverse_diagonal_.size();
  VectorXd x = substitute_forward(b, std::identity());
  for (Index row = padded - lanes; row >= 0; row -= lanes) {
    Square sums{};
    for (Index col = padded - lanes; col > row; col -= lanes) {
      const double* block = at(row, col);
      unroll<lanes>([&](std::size_t i) {
        sums[i] = multiply_add(load(block + i * lanes), load(&x[col]), sums[i]);
      });
    }
    Square columns;
    unroll<lanes>([&](std::size_t i) { columns[i] = load(at(row, row) + i * lanes); });
    transpose(columns);
    Vec rest = load(&x[row]) - sum_each(sums);
    unroll<lanes>([&](std::size_t from_end) {
      const std::size_t i = lanes - 1 - from_end;
      const Index k = row + static_cast<Index>(i);
      x[k] = rest[i] * inverse_diagonal_[k];
      rest = multiply_add(columns[i], broadcast(-x[k]), rest);
    });
  }
  b = x.head(size_);
}

[[gnu::flatten]] void Cholesky::solve_lanes(std::span<Vec> b) const {
  const Index padded = inverse_diagonal_.size();
  auto* rows = reinterpret_cast<double*>(b.data());
  for (Index row = 0; row < padded; row += lanes) {
    subtract_earlier_rows(0, row, rows, 0, 1);
    divide_rows(row, rows, 0, 1);
  }
  for (Index col = padded - lanes; col >= 0; col -= lanes) {
    const double* strip = at(0, col);
    Square solved;
    unroll<lanes>([&](std::size_t i) { solved[i] = b[col + i]; });
    unroll<lanes>([&](std::size_t from_end) {
      const std::size_t i = lanes - 1 - from_end;
      b[col + i] = solved[i] *= inverse_diagonal_[col + static_cast<Index>(i)];
      unroll<lanes>([&](std::size_t k) {
        if (k >= i) return;
        solved[k] = multiply_add(broadcast(strip[(col + k) * lanes + i]), -solved[i], solved[k]);
      });
    });
    for (Index k = 0; k < col; ++k) {
      Vec rest = b[k];
      unroll<lanes>([&](std::size_t i) {
        rest = multiply_add(broadcast(strip[k * lanes + i]), -solved[i], rest);
      });
      b[k] = rest;
    }
  }
}

void Cholesky::solve_lower(MatrixSlice b, const Execution& execution) const {
  const Index padded = inverse_diagonal_.size();
  execution.for_ranges(
      b.cols(), group_width, size_product(size_, size_, b.cols()), [&](Range cols) {
        Panel panel(padded, cols.count);
        Index first = padded;
        for (Index j = 0; j < cols.count; ++j) {
          for (Index i = 0; i < size_; ++i) {
            panel(i, j) = b(i, cols.first + j);
            if (panel(i, j) != 0) first = std::min(first, i / lanes * lanes);
          }
        }
        for (Index row = first; row < padded; row += lanes) {
          subtract_earlier_rows(first, row, panel.strip(0), panel.stride(), panel.strips());
          divide_rows(row, panel.strip(0), panel.stride(), panel.strips());
        }
        for (Index j = 0; j < cols.count; ++j) {
          for (Index i = first; i < size_; ++i) b(i, cols.first + j) = panel(i, j);
        }
      });
}

}  // namespace lineal
