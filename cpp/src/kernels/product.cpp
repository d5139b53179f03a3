#include "kernels/product.hpp"

#include "kernels/pair_ops.hpp"
#include "kernels/tile.hpp"
#include "lineal/dense_matrix.hpp"

namespace lineal {
namespace {

constexpr Index depth = 128;
constexpr Index tile_width = tile_vectors * lanes;

/// sums += vectors' factors(rows, cols), where `vectors` has as many columns as `sums` has rows.
void add_tiles(Strips vectors, const Panel& factors, Range rows, Range cols, MatrixSlice sums) {
  for (Index left = 0; left < sums.rows(); left += tile_width) {
    const Strips some{vectors.data + left / lanes * vectors.strip_step, vectors.strip_step,
                      vectors.row_step};
    for (Index k = 0; k < cols.count; k += lanes) {
      add_tile(factors.strip((cols.first + k) / lanes) + rows.first * lanes, cols.count - k, some,
               (sums.rows() - left) / lanes, rows.count,
               {&sums(left, k), sums.outerStride(), lanes});
    }
  }
}

double flops_of(const Matrix& x, Index vectors) {
  return x.stored() * size_product(32 + 2 * vectors);
}

}  // namespace

Panel pack_whole(const MatrixView& values) {
  const DenseMatrix source(values);
  Panel whole(values.rows(), values.cols());
  Panel piece(depth, values.cols());
  for (Index top = 0; top < values.rows(); top += depth) {
    const Index count = std::min(depth, values.rows() - top);
    source.pack({top, count}, {0, values.cols()}, piece, 0);
    for (Index s = 0; s < whole.strips(); ++s) {
      std::copy_n(piece.strip(s), count * lanes, whole.strip(s) + top * lanes);
    }
  }
  return whole;
}

void multiply_packed(const Matrix& x, const double* shift, const MatrixView& v, MatrixSlice out,
                     const Execution& execution, const std::function<void(Range, Index)>& finish) {
  // A block of whole rows serves the vectors a few at a time, so that their sums stay in cache and
  // are written out in long runs.
  const bool in_turns = x.cols() <= depth && v.cols() > 64;
  const Index together = in_turns ? 32 : v.cols();
  const Index height = (in_turns ? 14 : (v.cols() > 256 ? 3 : 7)) * tile_width;
  const Panel factors = pack_whole(v);
  const Index piece = std::min((in_turns ? 2 : 8) * height, round_up(x.rows() / 2 + 1, tile_width));
  execution.for_ranges(x.rows(), piece, flops_of(x, v.cols()), [&](Range task) {
    const Index room = std::min(height, round_up(task.count, lanes));
    MatrixXd block = MatrixXd::Zero(room, std::min(depth, x.cols()));
    MatrixXd sums(room, round_up(together, lanes));
    const auto read_block = [&](Range rows, Range cols) {
      x.read(rows.first, cols.first, block.topLeftCorner(rows.count, cols.count));
      for (Index j = 0; shift != nullptr && j < cols.count; ++j) {
        block.col(j).head(rows.count).array() -= shift[cols.first + j];
      }
    };
    for (Index top = task.first; top < task.end(); top += height) {
      const Range rows{top, std::min(height, task.end() - top)};
      for (Index first = 0; first < v.cols(); first += together) {
        const Range vectors{first, std::min(together, v.cols() - first)};
        sums.setZero();
        for (Index left = 0; left < x.cols(); left += depth) {
          const Range cols{left, std::min(depth, x.cols() - left)};
          if (first == 0) read_block(rows, cols);
          add_tiles({block.data(), lanes, room}, factors, cols, vectors,
                    sums.topRows(round_up(rows.count, lanes)));
        }
        for (Index k = 0; k < vectors.count; ++k) {
          out.col(first + k).segment(top, rows.count) = sums.col(k).head(rows.count);
          finish(rows, first + k);
        }
      }
    }
  });
}

void multiply_transposed_packed(const Matrix& x, const double* shift, const MatrixView& r,
                                MatrixSlice out, const Execution& execution) {
  const Index width = (x.cols() > 1024 ? 10 : 2) * tile_width;
  const Panel factors = pack_whole(r);
  execution.for_ranges(x.cols(), width, flops_of(x, r.cols()), [&](Range cols) {
    Panel panel(depth, cols.count);
    MatrixXd sums = MatrixXd::Zero(round_up(cols.count, lanes), round_up(r.cols(), lanes));
    for (Index top = 0; top < x.rows(); top += depth) {
      const Range rows{top, std::min(depth, x.rows() - top)};
      x.pack(rows, cols, panel, 0);
      for (Index j = 0; shift != nullptr && j < cols.count; j += lanes) {
        const Vec shifts = load_first(shift + cols.first + j, std::min(lanes, cols.count - j));
        double* row = panel.column(j);
        for (Index i = 0; i < rows.count; ++i, row += lanes) store(row, load(row) - shifts);
      }
      add_tiles({panel.strip(0), panel.stride()}, factors, rows, {0, r.cols()}, sums);
    }
    out.middleRows(cols.first, cols.count) = sums.topLeftCorner(cols.count, r.cols());
  });
}

}  // namespace lineal
