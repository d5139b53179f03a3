#include "convert.hpp"
#include "lineal/problem.hpp"

namespace lineal::bindings {
namespace {

Array accumulate(py::handle dataset, int threads) {
  const Data data(dataset);
  return to_array(run(threads, [&](const Execution& execution) {
    return Moments::from_rows(data.x(), data.y(), data.weights(execution), execution);
  }));
}

Array merge(const Array& a, const Array& b) {
  const Moments left = to_moments(a);
  const Moments right = to_moments(b);
  return to_array(run(1, [&](const Execution&) { return left + right; }));
}

py::tuple counts(const Array& state) {
  const Moments moments = to_moments(state);
  return py::make_tuple(moments.features(), moments.targets(), moments.rows(), moments.weight().hi,
                        moments.get(Moments::Header::log_weight_sum));
}

py::tuple column_summary(const Array& state) {
  const Moments moments = to_moments(state);
  const ColumnSummary summary = moments.summary({0, moments.columns()});
  return py::make_tuple(to_array(summary.mean), to_array(summary.deviation), to_array(summary.min),
                        to_array(summary.max));
}

py::tuple covariances(const Array& state) {
  const Problem problem(to_moments(state), true);
  const VectorXd ones = VectorXd::Ones(problem.features());
  return py::make_tuple(to_array(problem.dense_gram(ones)), to_array(problem.dense_cross(ones)));
}

py::array predict(py::handle features,
                  const py::array_t<double, py::array::f_style | py::array::forcecast>& coef,
                  const Array& intercept, int threads) {
  const std::unique_ptr<Matrix> x = to_matrix(features, "X");
  const bool flat = coef.ndim() == 1;
  const Eigen::Map<const MatrixXd> slopes(coef.data(), coef.shape(0), flat ? 1 : coef.shape(1));
  const Eigen::Map<const VectorXd> offsets(intercept.data(), intercept.size());
  require_memory(8 * size_product(x->rows(), slopes.cols()), "the predictions");
  using Result = py::array_t<double, py::array::f_style>;
  Result result = flat ? Result(x->rows()) : Result({x->rows(), slopes.cols()});
  const Eigen::Map<MatrixXd> out(result.mutable_data(), x->rows(), slopes.cols());
  run(threads, [&](const Execution& execution) {
    multiply(*x, VectorXd(), slopes, offsets, Eigen::Map<MatrixXd>(out), execution);
  });
  return result;
}

void require_finite(py::handle values, const char* label) {
  const std::unique_ptr<Matrix> matrix = to_matrix(values, label);
  run(1, [&](const Execution&) { matrix->require_finite({0, matrix->rows()}); });
}

void check_weights(const Array& weights) {
  run(1, [&](const Execution& execution) {
    Weights(weights.size(), weights.data(), execution).require_positive();
  });
}

py::array to_dense(py::handle values) {
  const std::unique_ptr<Matrix> matrix = to_matrix(values, "X");
  require_memory(8 * size_product(matrix->rows(), matrix->cols()), "a dense copy");
  MatrixXd out(matrix->rows(), matrix->cols());
  run(1, [&](const Execution&) { matrix->read(0, 0, out); });
  return to_array(std::move(out));
}

const Registration register_moments([](py::module_& module) {
  module.def("accumulate", accumulate);
  module.def("merge", merge);
  module.def("counts", counts);
  module.def("column_summary", column_summary);
  module.def("covariances", covariances);
  module.def("predict", predict);
  module.def("require_finite", require_finite);
  module.def("check_weights", check_weights);
  module.def("to_dense", to_dense);
  module.def("default_thread_count", default_thread_count);
  module.def("require_memory", require_memory);
  module.attr("compiler") = __VERSION__;
  module.attr("eigen_version") =
      py::make_tuple(EIGEN_WORLD_VERSION, EIGEN_MAJOR_VERSION, EIGEN_MINOR_VERSION);
});

}  // namespace
}  // namespace lineal::bindings
