#pragma once

#include <memory>
#include <span>

#include "lineal/matrix.hpp"

namespace lineal {

/// Basis functions of one family, as data. Each is described by one column of `parameters`.
struct Functions {
  /// Beside each family are the parameters of one function, where x is the input named first.
  enum class Family : std::uint8_t {
    /// The inputs to multiply, padded with -1. `table` has an origin and a factor for each input.
    monomial,
    /// A centre for each input, then the inverse of a width for each.
    gaussian,
    /// input, centre, factor: the logistic function of (x - centre) factor.
    sigmoid,
    /// input, origin, period, k, phase: sin(2 pi (k (x - origin) / period + phase)).
    sine,
    /// input, terms, pieces; then for each piece its start, its end, an origin, a factor, and the
    /// falling coefficients of a polynomial in (x - origin) factor. It is zero elsewhere.
    piecewise,
    /// input, origin, factor, first, cells, turn: cell (x - origin) factor of the `cells` that
    /// begin at table[first], after turning them round by `turn`. The end cells extend outwards.
    tabulated,
  };

  Family family;
  Eigen::Map<const MatrixXd> parameters;
  std::span<const double> table;
};

/// The intervals of one input, and for each the functions outside which all are zero there.
struct Bands {
  std::vector<double> starts;  ///< Rising, from minus infinity.
  std::vector<Range> functions;
};

/// The values of basis functions at each row of a matrix, computed whenever they are read.
class Expansion final : public FullMatrix {
 public:
  /// Borrows the functions' numbers. Throws std::invalid_argument if they do not suit `inputs`.
  Expansion(std::unique_ptr<Matrix> inputs, Functions functions);

  [[nodiscard]] const Matrix& inputs() const { return *inputs_; }

  /// Some of the functions, at other rows.
  [[nodiscard]] Expansion select(Range cols, std::unique_ptr<Matrix> inputs) const;

  /// Empty unless the functions are piecewise, and there is one input.
  [[nodiscard]] Bands bands() const;

  [[nodiscard]] Index rows() const override { return inputs_->rows(); }
  [[nodiscard]] Index cols() const override { return functions_.parameters.cols(); }

  void pack(Range rows, Range cols, Panel& panel, Index panel_column) const override;
  void gather(std::span<const Index> rows, Range cols, Panel& panel,
              Index panel_column) const override;
  void read(Index row, Index col, MatrixSlice out) const override;
  [[nodiscard]] Entries column(Index j, double* buffer) const override;
  void multiply(Range rows, const double* shift, const double* v, double* out) const override;
  void multiply_transposed(Range cols, const double* shift, const double* r, double r_sum,
                           double* out) const override;

 private:
  /// Calls visit(values, row, col) for small tiles of the rectangle, with their corners in it.
  void for_tiles(Range rows, Range cols,
                 const std::function<void(const MatrixView&, Index, Index)>& visit) const;

  std::unique_ptr<Matrix> inputs_;
  Functions functions_;
};

}  // namespace lineal
