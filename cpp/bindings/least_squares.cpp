#include "lineal/least_squares.hpp"

#include "convert.hpp"

namespace lineal::bindings {
namespace {

/// Reads a LeastSquaresOptions named tuple.
LeastSquaresOptions to_least_squares_options(const py::tuple& options) {
  return {to_vector(options[0]), to_vector(options[1]), to_vector(options[2]),
          to_vector(options[3]), options[4].cast<bool>() ? Collinear::drop : Collinear::min_norm};
}

py::tuple to_tuple(LeastSquaresFit fit) {
  return py::make_tuple(to_array(std::move(fit.coef)), to_array(fit.intercept), to_array(fit.rss),
                        fit.rank, fit.dependent, fit.borderline, fit.converged);
}

py::tuple solve_moments(const Array& state, bool fit_intercept, const py::tuple& settings,
                        int threads) {
  const Moments moments = to_moments(state);
  const LeastSquaresOptions options = to_least_squares_options(settings);
  return to_tuple(run(threads, [&](const Execution& execution) {
    return solve_cholesky(Problem(moments, fit_intercept), options, execution);
  }));
}

std::optional<py::tuple> solve_rows(py::handle dataset, bool fit_intercept,
                                    const std::string& solver, const py::tuple& settings,
                                    const std::optional<Array>& dual, int threads) {
  const Data data(dataset);
  const std::optional<Moments> known = dual ? std::optional(to_moments(*dual)) : std::nullopt;
  const LeastSquaresOptions options = to_least_squares_options(settings);
  auto fit = run(threads, [&](const Execution& execution) -> std::optional<LeastSquaresFit> {
    const Design design = data.design(fit_intercept, execution);
    if (solver == "dual") return solve_dual(design, options, known);
    if (solver == "lsmr") return solve_lsmr(design, options);
    if (solver == "lsmr_if_easy") return try_lsmr(design, options);
    return solve_orthogonal(
        design, solver == "svd" ? Decomposition::svd : Decomposition::pivoted_qr, options);
  });
  if (!fit) return std::nullopt;
  return to_tuple(std::move(*fit));
}

const Registration register_least_squares([](py::module_& module) {
  module.def("solve_moments", solve_moments);
  module.def("solve_rows", solve_rows);
});

}  // namespace
}  // namespace lineal::bindings
