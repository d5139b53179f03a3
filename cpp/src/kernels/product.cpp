#include "kernels/product.hpp"

#include "kernels/pair_ops.hpp"
#include "kernels/tile.hpp"
#include "lineal/dense_matrix.hpp"

namespace lineal {
namespace {

constexpr Index depth = 128;
constexpr Index tile_width = tile_vectors * lanes;

/// sums += vectors' factors(rows, :), where `vectors` has as many columns as `sums` has rows.
void add_tiles(Strips vectors, const Panel& factors, Range rows, Index cols, MatrixSlice sums) {
  for (Index left = 0; left < sums.rows(); left += tile_width) {
    const Strips some{vectors.data + left / lanes * vectors.strip_step, vectors.strip_step,
                      vectors.row_step};
    for (Index k = 0; k < cols; k += lanes) {
      add_tile(factors.strip(k / lanes) + rows.first * lanes, cols - k, some,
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
  const Index height = (v.cols() > 256 ? 3 : 7) * tile_width;
  const Panel factors = pack_whole(v);
  const Index piece = std::min(8 * height, round_up(x.rows() / 2 + 1, tile_width));
  execution.for_ranges(x.rows(), piece, flops_of(x, v.cols()), [&](Range task) {
    const Index room = std::min(height, round_up(task.count, lanes));
    MatrixXd block = MatrixXd::Zero(room, std::min(depth, x.cols()));
    MatrixXd sums(room, round_up(v.cols(), lanes));
    for (Index top = task.first; top < task.end(); top += height) {
      const Range rows{top, std::min(height, task.end() - top)};
      sums.setZero();
      for (Index left = 0; left < x.cols(); left += depth) {
        const Range cols{left, std::min(depth, x.cols() - left)};
        x.read(top, left, block.topLeftCorner(rows.count, cols.count));
        for (Index j = 0; shift != nullptr && j < cols.count; ++j) {
          block.col(j).head(rows.count).array() -= shift[left + j];
        }
        add_tiles({block.data(), lanes, room}, factors, cols, v.cols(),
                  sums.topRows(round_up(rows.count, lanes)));
      }
      for (Index k = 0; k < v.cols(); ++k) {
        out.col(k).segment(top, rows.count) = sums.col(k).head(rows.count);
        finish(rows, k);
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
      add_tiles({panel.strip(0), panel.stride()}, factors, rows, r.cols(), sums);
    }
    out.middleRows(cols.first, cols.count) = sums.topLeftCorner(cols.count, r.cols());
  });
}

}  // namespace lineal
