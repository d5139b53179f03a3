#include "lineal/level_means.hpp"

#include "convert.hpp"

namespace lineal::bindings {
namespace {

using Codes = py::array_t<std::int64_t, py::array::c_style | py::array::forcecast>;

template <class T, int flags>
std::span<const T> view(const py::array_t<T, flags>& values) {
  return {values.data(), static_cast<std::size_t>(values.size())};
}

/// `sums` has a row per level here, and is updated in place.
void add_sums(py::handle source, const Codes& codes, const Array& weights,
              py::array_t<double, py::array::c_style> sums, int threads) {
  const std::unique_ptr<Matrix> values = to_matrix(source, "X");
  Eigen::Map<MatrixXd> table(sums.mutable_data(), sums.shape(1), sums.shape(0));
  run(threads, [&](const Execution& execution) {
    add_level_sums(*values, view(codes), view(weights), table, execution);
  });
}

py::array subtract_means(py::handle source, const Codes& codes, const Array& means, int threads) {
  const std::unique_ptr<Matrix> values = to_matrix(source, "X");
  const Eigen::Map<const MatrixXd> table(means.data(), means.shape(1), means.shape(0));
  require_memory(8 * size_product(values->rows(), values->cols()), "the centred rows");
  py::array_t<double, py::array::f_style> result({values->rows(), values->cols()});
  Eigen::Map<MatrixXd> out(result.mutable_data(), values->rows(), values->cols());
  run(threads, [&](const Execution& execution) {
    subtract_level_means(*values, view(codes), table, out, execution);
  });
  return result;
}

const Registration register_level_means([](py::module_& module) {
  module.def("add_level_sums", add_sums, py::arg(), py::arg(), py::arg(), py::arg().noconvert(),
             py::arg());
  module.def("subtract_level_means", subtract_means);
});

}  // namespace
}  // namespace lineal::bindings
