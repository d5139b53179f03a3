#pragma once

// From Python's arguments to the core's types. python/lineal/inputs has checked and shaped them.

#include <pybind11/eigen/matrix.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <memory>
#include <optional>

#include "lineal/design.hpp"
#include "lineal/moments.hpp"

namespace lineal::bindings {

namespace py = pybind11;

using Array = py::array_t<double, py::array::c_style | py::array::forcecast>;

/// Borrows an array, a ColumnBlocks, a SparseArrays or an Expansion.
[[nodiscard]] std::unique_ptr<Matrix> to_matrix(py::handle source, const char* label);

/// A borrowed Dataset. Construct it with the GIL; use it with or without.
class Data {
 public:
  explicit Data(py::handle dataset);

  [[nodiscard]] const Matrix& x() const { return *x_; }
  [[nodiscard]] const Matrix& y() const { return *y_; }
  [[nodiscard]] Weights weights(const Execution& execution) const {
    return {x_->rows(), weights_, execution};
  }
  [[nodiscard]] Design design(bool fit_intercept, const Execution& execution) const {
    return {*x_, *y_, weights(execution), fit_intercept, execution};
  }

 private:
  std::unique_ptr<Matrix> x_;
  std::unique_ptr<Matrix> y_;
  const double* weights_ = nullptr;
};

/// Between Moments and their state array. Neither copies.
[[nodiscard]] Moments to_moments(const Array& state);
[[nodiscard]] Array to_array(const Moments& moments);

/// Gives a matrix or vector to NumPy. Much quicker than pybind11's conversion for small ones.
[[nodiscard]] py::array to_array(MatrixXd values);
[[nodiscard]] py::array to_array(const VectorXd& values);

/// None becomes an empty vector.
[[nodiscard]] VectorXd to_vector(py::handle values);

/// None, "zscore" or "minmax".
[[nodiscard]] Scaling to_scaling(py::handle name);

/// Raises KeyboardInterrupt after Ctrl-C. Call it without the GIL.
void check_signals();

/// Returns work(execution), run without the GIL. `threads` = 0 means the default.
template <class Work>
auto run(int threads, Work work) {
  const py::gil_scoped_release release;
  const Execution execution(threads, check_signals);
  return work(execution);
}

/// Adds functions to the module as it is imported. Each file of bindings defines one of these.
struct Registration {
  using Bind = void (*)(py::module_&);

  explicit Registration(Bind function) noexcept
      : bind(function), next(std::exchange(first, this)) {}

  static inline const Registration* first = nullptr;
  Bind bind;
  const Registration* next;
};

}  // namespace lineal::bindings
