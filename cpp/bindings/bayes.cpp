#include "lineal/bayes.hpp"

#include "convert.hpp"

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

py::array predictive_variances(py::handle features, py::handle centre, const MatrixXd& root,
                               int threads) {
  const std::unique_ptr<Matrix> x = to_matrix(features, "X");
  const VectorXd origin = to_vector(centre);
  return to_array(run(threads, [&](const Execution& execution) {
    return variances_along(*x, origin, root, execution);
  }));
}

const Registration registration([](py::module_& module) {
  module.def("solve_posteriors", solve_posteriors);
  module.def("predictive_variances", predictive_variances);
});

}  // namespace
}  // namespace lineal::bindings
