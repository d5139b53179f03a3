#include "convert.hpp"

#include "lineal/dense_matrix.hpp"
#include "lineal/expansion.hpp"
#include "lineal/sparse_matrix.hpp"

namespace lineal::bindings {
namespace {

ElementType element_type(const py::dtype& dtype) {
  using enum ElementType;
  const auto width =
      static_cast<std::size_t>(std::countr_zero(static_cast<unsigned>(dtype.itemsize())));
  const char kind = dtype.kind();
  if (kind == 'f' && (width == 2 || width == 3)) return width == 2 ? float32 : float64;
  if (kind == 'i') return std::array{int8, int16, int32, int64}.at(width);
  if (kind == 'u' || kind == 'b') return std::array{uint8, uint16, uint32, uint64}.at(width);
  throw py::type_error("the core reads only float32, float64, integer and boolean arrays");
}

py::array borrow_array(py::handle source) {
  if (!py::isinstance<py::array>(source)) throw py::type_error("expected a NumPy array");
  return py::reinterpret_borrow<py::array>(source);
}

Block to_block(py::handle source) {
  const py::array array = borrow_array(source);
  if (array.ndim() != 1 && array.ndim() != 2) throw py::value_error("expected 1 or 2 dimensions");
  const bool flat = array.ndim() == 1;
  return {static_cast<const std::byte*>(array.data()),
          element_type(array.dtype()),
          array.shape(0),
          flat ? 1 : array.shape(1),
          array.strides(0),
          flat ? array.itemsize() : array.strides(1)};
}

template <class T>
std::span<const T> to_span(py::handle source) {
  if (!py::isinstance<py::array_t<T, py::array::c_style>>(source)) {
    throw py::type_error("expected a contiguous array of another type");
  }
  const py::array array = borrow_array(source);
  return {static_cast<const T*>(array.data()), static_cast<std::size_t>(array.size())};
}

std::unique_ptr<Matrix> from_array(py::handle source) {
  const Block block = to_block(source);
  auto matrix = std::make_unique<DenseMatrix>(block.rows);
  matrix->append({&block, 1});
  return matrix;
}

void name_columns(Matrix& matrix, py::handle source) {
  matrix.column_name = [source](Index column) {
    const py::gil_scoped_acquire acquire;
    return source.attr("describe_column")(column).cast<std::string>();
  };
}

std::unique_ptr<Matrix> from_column_blocks(py::handle source) {
  auto matrix =
      std::make_unique<DenseMatrix>(source.attr("shape").cast<std::pair<Index, Index>>().first);
  std::vector<Block> blocks;
  for (const py::handle chunks : source.attr("groups")) {
    blocks.clear();
    for (const py::handle chunk : chunks) blocks.push_back(to_block(chunk));
    matrix->append(blocks);
  }
  name_columns(*matrix, source);
  return matrix;
}

std::unique_ptr<Matrix> from_expansion(py::handle source, const char* label) {
  const std::span<const double> parameters = to_span<double>(source.attr("parameters"));
  const Index count = source.attr("shape").cast<std::pair<Index, Index>>().second;
  auto matrix = std::make_unique<Expansion>(
      to_matrix(source.attr("inputs"), label),
      Functions{static_cast<Functions::Family>(source.attr("family").cast<std::uint8_t>()),
                {parameters.data(), std::ssize(parameters) / std::max<Index>(count, 1), count},
                to_span<double>(source.attr("table"))});
  matrix->label = std::string("the expansion of ") + label;
  name_columns(*matrix, source);
  return matrix;
}

template <class Narrow, class Wide>
EitherSpan<Narrow, Wide> to_either_span(py::handle source) {
  if (borrow_array(source).itemsize() == sizeof(Narrow)) return to_span<Narrow>(source);
  return to_span<Wide>(source);
}

/// Reads a SparseArrays named tuple.
std::unique_ptr<Matrix> from_sparse_arrays(const py::tuple& source) {
  const auto [rows, cols] = source[0].cast<std::pair<Index, Index>>();
  const SparseArrays arrays{rows,
                            cols,
                            static_cast<SparseFormat>(source[1].cast<std::uint8_t>()),
                            to_either_span<std::int32_t, std::int64_t>(source[2]),
                            to_either_span<std::int32_t, std::int64_t>(source[3]),
                            to_either_span<float, double>(source[4])};
  return std::make_unique<SparseMatrix>(
      arrays, arrays.values.narrow.empty() ? float64_precision : float32_precision);
}

/// A capsule that keeps `value` alive for the array that views it.
template <class T>
py::capsule keep_alive(std::unique_ptr<T> value) {
  return {value.release(), [](void* kept) { delete static_cast<T*>(kept); }};
}

}  // namespace

std::unique_ptr<Matrix> to_matrix(py::handle source, const char* label) {
  std::unique_ptr<Matrix> matrix;
  if (py::isinstance<py::array>(source)) {
    matrix = from_array(source);
  } else if (py::isinstance<py::tuple>(source)) {
    matrix = from_sparse_arrays(py::reinterpret_borrow<py::tuple>(source));
  } else if (py::hasattr(source, "groups")) {
    matrix = from_column_blocks(source);
  } else {
    return from_expansion(source, label);
  }
  matrix->label = label;
  return matrix;
}

Data::Data(py::handle dataset)
    : x_(to_matrix(dataset.attr("x"), "X")), y_(to_matrix(dataset.attr("y"), "y")) {
  const py::object weights = dataset.attr("weights");
  if (weights.is_none()) return;
  const std::span<const double> values = to_span<double>(weights);
  if (std::ssize(values) != x_->rows()) throw py::value_error("expected one weight per row");
  weights_ = values.data();
}

Moments to_moments(const Array& state) {
  return Moments::borrow({state.data(), static_cast<std::size_t>(state.size())});
}

Array to_array(const Moments& moments) {
  const std::span<const double> state = moments.state();
  return Array(std::ssize(state), state.data(), keep_alive(std::make_unique<Moments>(moments)));
}

py::array to_array(MatrixXd values) {
  using FortranArray = py::array_t<double, py::array::f_style>;
  const std::array shape{values.rows(), values.cols()};
  const double* data = values.data();
  if (values.size() < 4096) return FortranArray(shape, data);
  return FortranArray(shape, data, keep_alive(std::make_unique<MatrixXd>(std::move(values))));
}

py::array to_array(const VectorXd& values) {
  Array result(values.size());
  std::ranges::copy(values, result.mutable_data());
  return result;
}

VectorXd to_vector(py::handle values) {
  if (values.is_none()) return {};
  const auto array = values.cast<Array>();
  return Eigen::Map<const VectorXd>(array.data(), array.size());
}

Scaling to_scaling(py::handle name) {
  if (name.is_none()) return Scaling::none;
  return name.cast<std::string_view>() == "minmax" ? Scaling::minmax : Scaling::zscore;
}

void check_signals() {
  const py::gil_scoped_acquire acquire;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

}  // namespace lineal::bindings
