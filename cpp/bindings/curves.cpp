// Bayesian regression and basis functions.

#include "convert.hpp"
#include "lineal/bayes.hpp"

namespace lineal::bindings {
namespace {

py::list solve_posteriors(const Array& state, bool fit_intercept, bool per_feature,
                          const std::optional<MatrixXd>& precision, py::handle scaling,
                          const MatrixXd& mean, py::handle noise_precision,
                          std::optional<std::pair<double, double>> noise_prior, int threads) {
  using enum BayesOptions::Learn;
  const Moments moments = to_moments(state);
  BayesOptions options{per_feature ? relevance : shared,
                       precision.value_or(MatrixXd()),
                       to_scaling(scaling),
                       mean,
                       to_vector(noise_precision),
                       {}};
  if (precision) options.learn = nothing;
  if (noise_prior) options.noise_prior = {noise_prior->first, noise_prior->second};
  py::list result;
  for (Posterior& posterior : run(threads, [&](const Execution& execution) {
         return solve_bayes(Problem(moments, fit_intercept), options, execution);
       })) {
    result.append(py::make_tuple(
        to_array(posterior.coef), posterior.intercept, to_array(std::move(posterior.root)),
        to_array(posterior.prior_precision), posterior.noise_deviation, posterior.log_evidence,
        posterior.effective_parameters, posterior.converged));
  }
  return result;
}

py::array predictive_variances(py::handle features, py::handle centre, const Array& root,
                               double unit, int threads) {
  const std::unique_ptr<Matrix> x = to_matrix(features, "X");
  const VectorXd origin = to_vector(centre);
  const Eigen::Map<const MatrixXd> upper(root.data(), root.shape(1), root.shape(0));
  return to_array(run(threads, [&](const Execution& execution) {
    return variances_along(*x, origin, upper, unit, execution);
  }));
}

using FortranArray = py::array_t<double, py::array::f_style>;

py::tuple describe_inputs(py::handle values, const std::optional<Array>& weights, int threads) {
  const std::unique_ptr<Matrix> x = to_matrix(values, "X");
  const ColumnSummary summary = run(threads, [&](const Execution& execution) {
    return summarize(
        *x, {weights ? weights->size() : x->rows(), weights ? weights->data() : nullptr, execution},
        execution);
  });
  return py::make_tuple(to_array(summary.mean), to_array(summary.deviation), to_array(summary.min),
                        to_array(summary.max));
}

py::array sample_rows(py::handle values, const std::vector<Index>& rows) {
  const std::unique_ptr<Matrix> x = to_matrix(values, "X");
  require_memory(8 * size_product(rows.size(), x->cols()), "a sample of the rows");
  MatrixXd out(std::ssize(rows), x->cols());
  Index i = 0;
  for (const Index row : rows) {
    if (row < 0 || row >= x->rows()) throw py::index_error("there is no such row");
    x->read(row, 0, out.middleRows(i++, 1));
  }
  return to_array(std::move(out));
}

FortranArray evaluate(py::handle expansion, int threads) {
  const std::unique_ptr<Matrix> x = to_matrix(expansion, "X");
  require_memory(8 * x->stored(), x->label + " into " + std::to_string(x->cols()) + " functions");
  FortranArray result({x->rows(), x->cols()});
  Eigen::Map<MatrixXd> out(result.mutable_data(), x->rows(), x->cols());
  run(threads, [&](const Execution& execution) {
    execution.for_ranges(x->rows(), 4096, 64 * x->stored(), [&](Range rows) {
      x->read(rows.first, 0, out.middleRows(rows.first, rows.count));
    });
  });
  return result;
}

const Registration register_curves([](py::module_& module) {
  module.def("describe_inputs", describe_inputs);
  module.def("sample_rows", sample_rows);
  module.def("evaluate", evaluate);
  module.def("solve_posteriors", solve_posteriors);
  module.def("predictive_variances", predictive_variances);
});

}  // namespace
}  // namespace lineal::bindings
