#include "lineal/penalized.hpp"

#include "convert.hpp"
#include "lineal/validation.hpp"

namespace lineal::bindings {
namespace {

/// The state of some moments, or a Dataset.
struct Source {
  explicit Source(py::handle source) {
    if (py::isinstance<py::array>(source)) {
      state = source.cast<Array>();
      moments = to_moments(*state);
    } else {
      data.emplace(source);
    }
  }

  std::optional<Array> state;
  std::optional<Moments> moments;
  std::optional<Data> data;
};

/// Reads a PenalizedOptions named tuple.
PenalizedOptions to_penalized_options(const py::tuple& options) {
  return {options[0].cast<double>(),
          options[1].cast<double>(),
          options[2].cast<bool>(),
          to_vector(options[3]),
          to_vector(options[4]),
          to_vector(options[5]),
          to_scaling(options[6]),
          options[7].cast<double>(),
          options[8].cast<Index>(),
          options[9].is_none() ? MatrixXd() : options[9].cast<MatrixXd>(),
          options[10].cast<std::optional<Index>>()};
}

/// Several sources, such as the folds of a cross-validation, get a thread each.
py::list solve_paths(const py::list& inputs, bool fit_intercept, const py::tuple& settings,
                     py::handle values, const std::string& kind, int threads) {
  std::vector<Source> sources;
  sources.reserve(inputs.size());
  for (const py::handle input : inputs) sources.emplace_back(input);
  const PenalizedOptions options = to_penalized_options(settings);
  using enum Schedule::Kind;
  const Schedule schedule{kind == "shares"   ? shares
                          : kind == "radius" ? radius
                                             : alphas,
                          to_vector(values)};
  std::vector<PenalizedPath> paths(sources.size());
  run(threads, [&](const Execution& execution) {
    const Index count = std::ssize(sources);
    const int workers = execution.workers(count, 1e5 * size_product(count, schedule.values.size()));
    execution.for_each(count, workers, [&](Index i, int /*worker*/) {
      if (const auto& moments = sources[i].moments) {
        paths[i] = solve_path(Problem(*moments, fit_intercept), options, schedule, execution);
      } else if (const auto& data = sources[i].data) {
        paths[i] = solve_path(data->design(fit_intercept, execution), options, schedule);
      }
    });
  });
  py::list results;
  for (auto& path : paths) {
    results.append(py::make_tuple(to_array(path.alphas), to_array(std::move(path.coef)),
                                  to_array(path.intercept), to_array(path.gap),
                                  to_array(path.rounds), to_array(path.violation)));
  }
  return results;
}

py::tuple ridge_path(const Array& state, bool fit_intercept, py::handle alphas,
                     py::handle penalty_factor, py::handle lower, py::handle upper, int threads) {
  const Moments moments = to_moments(state);
  const VectorXd values = to_vector(alphas);
  const LeastSquaresOptions options{
      {}, to_vector(penalty_factor), to_vector(lower), to_vector(upper)};
  RidgePath path = run(threads, [&](const Execution& execution) {
    return solve_ridge_path(Problem(moments, fit_intercept), options, values, execution);
  });
  return py::make_tuple(to_array(std::move(path.coef)), to_array(path.intercept));
}

py::array feature_scales(py::handle input, py::handle name, bool fit_intercept, int threads) {
  const Source source(input);
  const Scaling scaling = to_scaling(name);
  return to_array(run(threads, [&](const Execution& execution) {
    ColumnSummary summary;
    if (source.moments) summary = source.moments->summary({0, source.moments->features()});
    if (source.data)
      summary = summarize(source.data->x(), source.data->weights(execution), execution);
    return summary.scales(scaling, fit_intercept);
  }));
}

py::list accumulate_by_label(py::handle dataset,
                             const py::array_t<Index, py::array::c_style>& labels, Index count,
                             int threads) {
  const Data data(dataset);
  const std::span<const Index> values(labels.data(), static_cast<std::size_t>(labels.size()));
  py::list states;
  for (const Moments& part : run(threads, [&](const Execution& execution) {
         return moments_by_label(data.x(), data.y(), data.weights(execution), values, count,
                                 execution);
       })) {
    states.append(to_array(part));
  }
  return states;
}

py::array errors_from_moments(const Array& state, const MatrixXd& coef, py::handle intercept,
                              int threads) {
  const Moments moments = to_moments(state);
  const VectorXd offsets = to_vector(intercept);
  return to_array(run(threads, [&](const Execution& execution) {
    return held_out_errors(moments, coef, offsets, execution);
  }));
}

/// Goes through the rows x rows matrix unless it is given the `state` of the moments.
py::tuple ridge_leave_one_out(py::handle dataset, const std::optional<Array>& state,
                              bool fit_intercept, py::handle alphas, py::handle penalty_factor,
                              py::handle scaling, bool keep_residuals, int threads) {
  const Data data(dataset);
  const std::optional<Moments> moments = state ? std::optional(to_moments(*state)) : std::nullopt;
  const LeaveOneOutOptions options{to_vector(alphas), to_vector(penalty_factor),
                                   to_scaling(scaling), keep_residuals};
  LeaveOneOut result = run(threads, [&](const Execution& execution) {
    if (!moments) return leave_one_out(data.design(fit_intercept, execution), options);
    return leave_one_out(Problem(*moments, fit_intercept), data.x(), data.y(),
                         data.weights(execution), options, execution);
  });
  return py::make_tuple(to_array(std::move(result.error)), to_array(std::move(result.spread)),
                        to_array(std::move(result.residuals)),
                        result.dual ? py::object(to_array(*result.dual)) : py::none());
}

const Registration register_penalized([](py::module_& module) {
  module.def("solve_paths", solve_paths);
  module.def("ridge_path", ridge_path);
  module.def("feature_scales", feature_scales);
  module.def("accumulate_by_label", accumulate_by_label);
  module.def("errors_from_moments", errors_from_moments);
  module.def("ridge_leave_one_out", ridge_leave_one_out);
});

}  // namespace
}  // namespace lineal::bindings
