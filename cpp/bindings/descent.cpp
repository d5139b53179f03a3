#include "lineal/descent.hpp"

#include "convert.hpp"

namespace lineal::bindings {
namespace {

py::tuple to_tuple(DescentFit fit) {
  return py::make_tuple(to_array(std::move(fit.function.coef)), to_array(fit.function.intercept),
                        Array(std::ssize(fit.loss_curve), fit.loss_curve.data()), fit.learning_rate,
                        fit.converged);
}

/// `source` is the state of some moments or a Dataset.
py::tuple descend_batch(py::handle source, bool fit_intercept, bool accelerated,
                        std::optional<double> learning_rate, py::handle scaling, bool stop_on_step,
                        double tol, Index max_iter, MatrixXd coef, VectorXd intercept,
                        int threads) {
  const DescentOptions options{accelerated,
                               learning_rate,
                               to_scaling(scaling),
                               stop_on_step ? StopRule::step : StopRule::gradient,
                               tol,
                               max_iter};
  const LinearFunction start{std::move(coef), std::move(intercept)};
  if (py::isinstance<py::array>(source)) {
    const auto state = source.cast<Array>();
    const Moments moments = to_moments(state);
    return to_tuple(run(threads, [&](const Execution& execution) {
      return descend(Problem(moments, fit_intercept), options, start, execution);
    }));
  }
  const Data data(source);
  return to_tuple(run(threads, [&](const Execution& execution) {
    return descend(data.design(fit_intercept, execution), options, start);
  }));
}

/// A StreamHistory as one array: its rows and weight, then its means, deviations, minima and
/// maxima.
StreamHistory to_history(const VectorXd& state) {
  if (state.size() < 2) return {};
  const Index p = (state.size() - 2) / 4;
  const auto part = [&](Index k) { return state.segment(2 + k * p, p); };
  return {state[0], state[1], {part(0), part(1), part(2), part(3), VectorXd::Zero(p)}};
}

VectorXd to_state(const StreamHistory& history) {
  const ColumnSummary& summary = history.summary;
  VectorXd state(2 + 4 * summary.mean.size());
  state << history.rows, history.weight, summary.mean, summary.deviation, summary.min, summary.max;
  return state;
}

/// One more epoch of a stream if there is a `history`, else a whole fit.
py::tuple descend_rows(py::handle dataset, bool fit_intercept, Index batch_size,
                       std::optional<double> learning_rate, py::handle scaling, double tol,
                       Index max_iter, std::optional<std::uint64_t> seed, MatrixXd coef,
                       VectorXd intercept, py::handle history, int threads) {
  const Data data(dataset);
  const StochasticOptions options{batch_size, learning_rate, to_scaling(scaling),
                                  tol,        max_iter,      seed};
  const LinearFunction start{std::move(coef), std::move(intercept)};
  const bool streaming = !history.is_none();
  StreamHistory seen = to_history(to_vector(history));
  DescentFit fit = run(threads, [&](const Execution& execution) {
    const Design design = data.design(fit_intercept, execution);
    return streaming ? descend_stream(design, options, start, seen)
                     : descend_stochastic(design, options, start, seen);
  });
  return py::make_tuple(to_tuple(std::move(fit)), to_array(to_state(seen)));
}

const Registration register_descent([](py::module_& module) {
  using namespace py::literals;
  module.def("descend_batch", descend_batch, "source"_a, "fit_intercept"_a, "accelerated"_a,
             "learning_rate"_a, "scaling"_a, "stop_on_step"_a, "tol"_a, "max_iter"_a, "coef"_a,
             "intercept"_a, "threads"_a);
  module.def("descend_rows", descend_rows, "dataset"_a, "fit_intercept"_a, "batch_size"_a,
             "learning_rate"_a, "scaling"_a, "tol"_a, "max_iter"_a, "seed"_a, "coef"_a,
             "intercept"_a, "history"_a, "threads"_a);
});

}  // namespace
}  // namespace lineal::bindings
