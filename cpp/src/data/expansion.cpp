#include "lineal/expansion.hpp"

#include <algorithm>
#include <limits>

#include "kernels/elementary.hpp"
#include "kernels/panel.hpp"
#include "lineal/dense_matrix.hpp"
#include "runtime/message.hpp"

namespace lineal {
namespace {

using Family = Functions::Family;

constexpr Index tile_cols = 16;

// Rows are evaluated this many at a time, so that short loops over terms overlap.
constexpr Index group_vectors = 4;
constexpr Index group_rows = group_vectors * lanes;

Index whole(double value) { return static_cast<Index>(value); }

/// Some rows of the inputs, padded to whole groups, and where one function of them goes.
struct Evaluation {
  template <class Function>
  [[gnu::always_inline]] void map(double input, Function function) const {
    const double* x = inputs.col(whole(input)).data();
    double* const values = out;
    for (Index i = 0, end = inputs.rows(); i < end; i += lanes) {
      store(values + i, function(load(x + i), load(values + i)));
    }
  }

  void fill(double value) const { std::fill_n(out, inputs.rows(), value); }

  void monomial(std::span<const double> factors, const double* table) const {
    fill(1);
    for (const double input : factors) {
      if (input < 0) continue;
      const double* place = table + 2 * whole(input);
      map(input, [origin = place[0], factor = place[1]](Vec x, Vec product) {
        return product * ((x - origin) * factor);
      });
    }
  }

  void gaussian(const double* p) const {
    const Index count = inputs.cols();
    for (Index k = 0; k < count; ++k) {
      const auto add = [centre = p[k], factor = p[count + k], first = k == 0](Vec x, Vec sum) {
        const Vec z = (x - centre) * factor;
        return multiply_add(z, z, first ? Vec{} : sum);
      };
      if (k + 1 < count) {
        map(static_cast<double>(k), add);
      } else {
        map(static_cast<double>(k), [add](Vec x, Vec sum) { return decay(0.5 * add(x, sum)); });
      }
    }
  }

  void sigmoid(const double* p) const {
    map(p[0], [centre = p[1], factor = p[2]](Vec x, Vec) {
      const Vec z = (x - centre) * factor;
      const Vec small = decay(magnitude(z));
      return (z > 0 ? broadcast(1) : small) / (1 + small);
    });
  }

  void sine(const double* p) const {
    map(p[0], [origin = p[1], period = p[2], k = p[3], phase = p[4]](Vec x, Vec) {
      return sine_of_turns(k * (x - origin) / period + phase);
    });
  }

  void piecewise(const double* p) const {
    const double* x = inputs.col(whole(p[0])).data();
    const Index terms = whole(p[1]);
    const double* last = p + 3 + whole(p[2]) * (4 + terms);
    for (Index top = 0; top < inputs.rows(); top += group_rows) {
      std::array<Vec, group_vectors> result{};
      for (const double* piece = p + 3; piece != last; piece += 4 + terms) {
        std::array<Vec, group_vectors> t;
        std::array<Vec, group_vectors> sum;
        unroll<group_vectors>([&](std::size_t g) {
          t[g] = (load(x + top + g * lanes) - piece[2]) * piece[3];
          sum[g] = broadcast(piece[4]);
        });
        for (Index k = 1; k < terms; ++k) {
          unroll<group_vectors>(
              [&](std::size_t g) { sum[g] = multiply_add(sum[g], t[g], broadcast(piece[4 + k])); });
        }
        unroll<group_vectors>([&](std::size_t g) {
          const Vec at = load(x + top + g * lanes);
          result[g] = at >= piece[0] ? (at < piece[1] ? sum[g] : Vec{}) : result[g];
        });
      }
      unroll<group_vectors>([&](std::size_t g) { store(out + top + g * lanes, result[g]); });
    }
  }

  void tabulated(const double* p, const double* table) const {
    const double* cells = table + whole(p[3]);
    map(p[0], [=, origin = p[1], factor = p[2], count = p[4], turn = p[5]](Vec x, Vec values) {
      // Adding whole numbers could round a position up into the next cell, so they come last.
      const Vec position = minimum(maximum(Vec{}, (x - origin) * factor), broadcast(count - 1));
      unroll<lanes>([&](std::size_t lane) {
        const Index cell = whole(position[lane]) - whole(turn);
        values[lane] = cells[cell < 0 ? cell + whole(count) : cell];
      });
      return values;
    });
  }

  void run(const Functions& functions, Index j) const {
    const double* p = functions.parameters.col(j).data();
    switch (functions.family) {
      case Family::monomial:
        return monomial({p, p + functions.parameters.rows()}, functions.table.data());
      case Family::gaussian:
        return gaussian(p);
      case Family::sigmoid:
        return sigmoid(p);
      case Family::sine:
        return sine(p);
      case Family::piecewise:
        return piecewise(p);
      case Family::tabulated:
        return tabulated(p, functions.table.data());
    }
  }

  const MatrixXd& inputs;
  double* out;
};

/// Whether evaluating one function stays within its parameters, the table and the inputs.
bool is_well_formed(const Functions& functions, Index j, Index input_count) {
  const auto p = functions.parameters.col(j);
  const auto inputs = static_cast<double>(input_count);
  const auto size = static_cast<double>(p.size());
  const auto table = static_cast<double>(functions.table.size());
  const bool has_input = size > 0 && p[0] >= 0 && p[0] < inputs;
  switch (functions.family) {
    case Family::monomial:
      return table == 2 * inputs && (p.array() < inputs).all();
    case Family::gaussian:
      return size == 2 * inputs;
    case Family::sigmoid:
      return has_input && size == 3;
    case Family::sine:
      return has_input && size == 5;
    case Family::piecewise:
      return has_input && size > 3 && p[1] >= 1 && p[2] >= 1 && 3 + p[2] * (4 + p[1]) <= size;
    case Family::tabulated:
      return has_input && size == 6 && p[3] >= 0 && p[4] >= 1 && p[3] + p[4] <= table &&
             p[5] >= 0 && p[5] < p[4];
  }
  return false;
}

}  // namespace

Expansion::Expansion(std::unique_ptr<Matrix> inputs, Functions functions)
    : inputs_(std::move(inputs)), functions_(std::move(functions)) {
  for (Index j = 0; j < cols(); ++j) {
    require(is_well_formed(functions_, j, inputs_->cols()), "basis function ", j, " is malformed");
  }
}

Expansion Expansion::select(Range cols, std::unique_ptr<Matrix> inputs) const {
  const auto chosen = functions_.parameters.middleCols(cols.first, cols.count);
  return {std::move(inputs),
          {functions_.family, {chosen.data(), chosen.rows(), chosen.cols()}, functions_.table}};
}

Bands Expansion::bands() const {
  if (functions_.family != Family::piecewise || inputs_->cols() != 1) return {};
  const auto support = [&](Index j) {
    const double* p = functions_.parameters.col(j).data();
    return std::pair{p[3], p[4 + (whole(p[2]) - 1) * (4 + whole(p[1]))]};
  };
  Bands bands{{-std::numeric_limits<double>::infinity()}, {}};
  for (Index j = 0; j < cols(); ++j) {
    if (support(j).first > bands.starts.back()) bands.starts.push_back(support(j).first);
  }
  const Index count = std::ssize(bands.starts);
  bands.functions.assign(count, {0, 0});
  for (Index j = 0; j < cols(); ++j) {
    const auto [start, end] = support(j);
    Index band = std::ranges::upper_bound(bands.starts, start) - bands.starts.begin() - 1;
    for (; band < count && bands.starts[band] < end; ++band) {
      Range& own = bands.functions[band];
      own = own.count == 0 ? Range{j, 1} : Range{own.first, j + 1 - own.first};
    }
  }
  return bands;
}

void Expansion::for_tiles(Range rows, Range cols,
                          const std::function<void(const MatrixView&, Index, Index)>& visit) const {
  alignas(Vec) std::array<double, Panel::max_rows * tile_cols> tile;
  MatrixXd inputs;
  for (Index top = 0; top < rows.count; top += Panel::max_rows) {
    const Range some{rows.first + top, std::min(Panel::max_rows, rows.count - top)};
    const Index padded = round_up(some.count, group_rows);
    inputs.setZero(padded, inputs_->cols());
    inputs_->read(some.first, 0, inputs.topRows(some.count));
    // A basis function may hide a NaN or an infinity, so they are looked for here.
    if (!std::isfinite(inputs.sum())) inputs_->require_finite(some);
    for (Index left = 0; left < cols.count; left += tile_cols) {
      Eigen::Map<MatrixXd> values(tile.data(), padded, std::min(tile_cols, cols.count - left));
      for (Index j = 0; j < values.cols(); ++j) {
        Evaluation{inputs, &values(0, j)}.run(functions_, cols.first + left + j);
      }
      visit(values.topRows(some.count), top, left);
    }
  }
}

void Expansion::pack(Range rows, Range cols, Panel& panel, Index panel_column) const {
  for_tiles(rows, cols, [&](const MatrixView& values, Index, Index col) {
    DenseMatrix(values).pack({0, rows.count}, {0, values.cols()}, panel, panel_column + col);
  });
}

void Expansion::gather(std::span<const Index> rows, Range cols, Panel& panel,
                       Index panel_column) const {
  Panel packed(std::ssize(rows), inputs_->cols());
  inputs_->gather(rows, {0, inputs_->cols()}, packed, 0);
  MatrixXd chosen(std::ssize(rows), inputs_->cols());
  for (Index j = 0; j < chosen.cols(); ++j) {
    for (Index i = 0; i < chosen.rows(); ++i) chosen(i, j) = packed(i, j);
  }
  // An error must name the row's place among all the rows.
  if (!chosen.allFinite()) inputs_->require_finite({0, inputs_->rows()});
  select(cols, std::make_unique<DenseMatrix>(chosen))
      .pack({0, chosen.rows()}, {0, cols.count}, panel, panel_column);
}

void Expansion::read(Index row, Index col, MatrixSlice out) const {
  for_tiles({row, out.rows()}, {col, out.cols()}, [&](const MatrixView& values, Index i, Index j) {
    out.block(i, j, values.rows(), values.cols()) = values;
  });
}

Entries Expansion::column(Index j, double* buffer) const {
  read(0, j, Eigen::Map<MatrixXd>(buffer, rows(), 1));
  return {buffer, nullptr, rows()};
}

void Expansion::multiply(Range rows, const double* shift, const double* v, double* out) const {
  std::fill_n(out, rows.count, 0.0);
  for_tiles(rows, {0, cols()}, [&](const MatrixView& values, Index row, Index col) {
    Eigen::Map<Eigen::ArrayXd> sums(out + row, values.rows());
    for (Index j = 0; j < values.cols(); ++j) {
      sums += (values.col(j).array() - (shift != nullptr ? shift[col + j] : 0)) * v[col + j];
    }
  });
}

void Expansion::multiply_transposed(Range cols, const double* shift, const double* r,
                                    double /*r_sum*/, double* out) const {
  std::fill_n(out, cols.count, 0.0);
  for_tiles({0, rows()}, cols, [&](const MatrixView& values, Index row, Index col) {
    const Eigen::Map<const Eigen::ArrayXd> factors(r + row, values.rows());
    for (Index j = 0; j < values.cols(); ++j) {
      const double origin = shift != nullptr ? shift[cols.first + col + j] : 0;
      out[col + j] += ((values.col(j).array() - origin) * factors).sum();
    }
  });
}

}  // namespace lineal
