#include "lineal/inference.hpp"

#include "convert.hpp"
#include "lineal/groups.hpp"
#include "lineal/labels.hpp"
#include "lineal/validation.hpp"

namespace lineal::bindings {
namespace {

using Indices = py::array_t<Index, py::array::c_style | py::array::forcecast>;

template <class T, int Flags>
std::span<const T> span_of(const py::array_t<T, Flags>& values) {
  return {values.data(), static_cast<std::size_t>(values.size())};
}

/// A C-ordered array that is updated in place, as its transpose.
Eigen::Map<MatrixXd> to_map(py::handle source) {
  if (!py::isinstance<Array>(source)) throw py::type_error("expected a contiguous float64 array");
  auto array = py::reinterpret_borrow<Array>(source);
  return {array.mutable_data(), array.shape(1), array.shape(0)};
}

/// An Estimate with all that it borrows.
struct HeldEstimate {
  Array state;
  Problem problem;
  std::unique_ptr<Estimate> estimate;
};

const Estimate& to_estimate(const py::capsule& held) {
  return *held.get_pointer<HeldEstimate>()->estimate;
}

/// A capsule for the functions below, and then views of the estimate's parts.
py::tuple estimate(const Array& state, bool fit_intercept, int threads) {
  auto* held = new HeldEstimate{state, {to_moments(state), fit_intercept}, nullptr};
  const py::capsule owner(held, [](void* kept) { delete static_cast<HeldEstimate*>(kept); });
  held->estimate = run(threads, [&](const Execution& execution) {
    return std::make_unique<Estimate>(held->problem, execution);
  });
  const auto view = [&](const MatrixXd& part) {
    return py::array_t<double, py::array::f_style>({part.rows(), part.cols()}, part.data(), owner);
  };
  const Estimate& found = to_estimate(owner);
  return py::make_tuple(owner, found.dependent, view(found.basis), view(found.root),
                        view(found.effects), view(found.parameters), to_array(found.error),
                        view(found.null_vectors));
}

py::tuple column_scales(const Array& state, bool fit_intercept) {
  const Moments moments = to_moments(state);
  VectorXd units(moments.columns());
  VectorXd squares(moments.columns());
  for (Index j = 0; j < moments.columns(); ++j) {
    const double mean = fit_intercept ? 0 : moments.means()[j].hi;
    units[j] = moments.unit(j);
    squares[j] = std::max(0.0, moments.variance(j).hi) + mean * mean;
  }
  return py::make_tuple(to_array(units), to_array(squares));
}

py::tuple deviations(py::handle dataset, int threads) {
  const Data data(dataset);
  const auto [x, y] = run(threads, [&](const Execution& execution) {
    const Weights weights = data.weights(execution);
    return std::pair(summarize(data.x(), weights, execution).deviation,
                     summarize(data.y(), weights, execution).deviation);
  });
  return py::make_tuple(to_array(x), to_array(y));
}

py::array errors_of(const Array& state, const Array& coef, py::handle intercept, int threads) {
  const Moments moments = to_moments(state);
  const Eigen::Map<const MatrixXd> slopes(coef.data(), coef.shape(1), coef.shape(0));
  const VectorXd offsets = to_vector(intercept);
  return to_array(run(threads, [&](const Execution& execution) {
    return held_out_errors(moments, slopes, offsets, execution);
  }));
}

py::array distances_of(const py::capsule& held, py::handle features, int threads) {
  const std::unique_ptr<Matrix> x = to_matrix(features, "X");
  const Estimate& found = to_estimate(held);
  return to_array(run(threads, [&](const Execution& execution) {
    return squared_distances(found, *x, execution);
  }));
}

py::array residuals_of(const py::capsule& held, py::handle dataset, int threads) {
  const Data data(dataset);
  const Estimate& found = to_estimate(held);
  return to_array(run(threads, [&](const Execution& execution) {
    return residuals(found, data.x(), data.y(), execution);
  }));
}

/// Updates a Python ScoreSums. `clusterings` has a pair of slots and sums for each.
void add_batch(const py::capsule& held, py::handle dataset, py::handle totals,
               const Array& absorbed_distances, const py::list& clusterings, int threads) {
  const Data data(dataset);
  Eigen::Map<MatrixXd> error = to_map(totals.attr("error"));
  ScoreSums sums{totals.attr("leverage_power").cast<int>(),
                 totals.attr("frequency").cast<bool>(),
                 span_of(absorbed_distances),
                 {},
                 to_map(totals.attr("recent")),
                 totals.attr("rows").cast<Index>(),
                 to_map(totals.attr("squares")),
                 {error.data(), error.size()}};
  std::vector<Indices> slots;
  for (const py::handle pair : clusterings) {
    slots.push_back(pair[py::int_(0)].cast<Indices>());
    sums.clusterings.push_back({span_of(slots.back()), to_map(pair[py::int_(1)])});
  }
  const Estimate& found = to_estimate(held);
  run(threads, [&](const Execution& execution) {
    add_scores(found, data.x(), data.y(), data.weights(execution), sums, execution);
  });
  totals.attr("rows") = sums.rows;
}

py::tuple encode(const py::array_t<std::uint64_t, py::array::c_style>& words) {
  const Index width = words.shape(1);
  Indices codes(words.shape(0));
  const std::span out(codes.mutable_data(), codes.size());
  const std::vector<Index> firsts = run(1, [&](const Execution& execution) {
    return encode_labels(words.data(), width, out, execution);
  });
  return py::make_tuple(codes, Indices(std::ssize(firsts), firsts.data()));
}

py::tuple sort_rows(const Indices& codes, Index count) {
  Indices order(codes.size());
  const std::span out(order.mutable_data(), order.size());
  const std::vector<Index> starts =
      run(1, [&](const Execution&) { return sort_by_code(span_of(codes), count, out); });
  return py::make_tuple(order, Indices(std::ssize(starts), starts.data()));
}

SmallFitOptions to_small_fit_options(const py::tuple& options) {
  return {options[0].cast<bool>(), options[1].cast<double>(), options[2].cast<bool>(),
          options[3].cast<Index>(), options[4].cast<bool>()};
}

/// Borrows the arrays of a Fits with room for this many fits.
SmallFits to_fits(py::handle results, const Data& data, Index fits) {
  const auto take = [&]<class T>(const char* name, Index size, T) {
    auto array = results.attr(name).cast<py::array>();
    if (array.nbytes() != size * Index{sizeof(T)} || (array.flags() & py::array::c_style) == 0) {
      throw py::value_error("an array of results has the wrong size");
    }
    return static_cast<T*>(array.mutable_data());
  };
  const Index single = fits * data.y().cols();
  const Index slopes = single * data.x().cols();
  return {take("coef", slopes, 0.0),
          take("stderr", slopes, 0.0),
          take("intercept", single, 0.0),
          take("intercept_stderr", single, 0.0),
          take("r2", single, 0.0),
          take("n_rows", fits, Index{}),
          take("status_codes", fits, FitStatus{})};
}

void fit_by_group(py::handle dataset, const Indices& order, const Indices& starts,
                  const py::tuple& settings, py::handle results, int threads) {
  const Data data(dataset);
  const Grouping grouping{span_of(order), span_of(starts)};
  const SmallFitOptions options = to_small_fit_options(settings);
  const SmallFits out = to_fits(results, data, grouping.groups());
  run(threads, [&](const Execution& execution) {
    fit_groups(data.x(), data.y(), data.weights(execution), grouping, options, out, execution);
  });
}

void fit_by_window(py::handle dataset, const Indices& order, const Indices& starts, Index window,
                   Index warm_up, const py::tuple& settings, py::handle results, int threads) {
  const Data data(dataset);
  const Grouping grouping{span_of(order), span_of(starts)};
  const SmallFitOptions options = to_small_fit_options(settings);
  const SmallFits out = to_fits(results, data, data.x().rows());
  run(threads, [&](const Execution& execution) {
    fit_windows(data.x(), data.y(), data.weights(execution), grouping, window, warm_up, options,
                out, execution);
  });
}

py::array predict_by_fit(py::handle features, const Indices& fit_of_row, const Array& coef,
                         const Array& intercept, Index targets, int threads) {
  const std::unique_ptr<Matrix> x = to_matrix(features, "X");
  const Eigen::Map<const MatrixXd> slopes(coef.data(), coef.shape(1), coef.shape(0));
  const Eigen::Map<const VectorXd> offsets(intercept.data(), intercept.size());
  require_memory(8 * size_product(x->rows(), targets), "the predictions");
  Array result({x->rows(), targets});
  const Eigen::Map<MatrixXd> out = to_map(result);
  run(threads, [&](const Execution& execution) {
    predict_each(*x, span_of(fit_of_row), slopes, offsets, Eigen::Map<MatrixXd>(out), execution);
  });
  return result;
}

const Registration register_inference([](py::module_& module) {
  module.def("estimate", estimate);
  module.def("column_scales", column_scales);
  module.def("deviations", deviations);
  module.def("root_mean_squared_errors", errors_of);
  module.def("squared_distances", distances_of);
  module.def("residuals", residuals_of);
  module.def("add_scores", add_batch);
  module.def("fit_groups", fit_by_group);
  module.def("fit_windows", fit_by_window);
  module.def("predict_each", predict_by_fit);
  module.def("encode_labels", encode);
  module.def("sort_by_code", sort_rows);
});

}  // namespace
}  // namespace lineal::bindings
