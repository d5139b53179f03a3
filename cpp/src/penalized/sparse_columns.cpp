#include <numeric>
#include <vector>

#include "kernels/simd.hpp"
#include "penalized/columns.hpp"
#include "runtime/buffer.hpp"

namespace lineal {
namespace {

/// Sparse columns are not centred. One more entry of the state holds the mean that this leaves out
/// of the residual, and the offset of a column says how much of it that column makes.
class SparseColumns final : public Columns {
 public:
  SparseColumns(const Design& design, const VectorXd& lengths)
      : Columns(Kind::sparse, size_product(design.weights().positive()),
                padded(design.targets(), design.rows() + 1), design.execution()),
        mean_place_(design.rows()),
        store_(std::make_shared<Store>(design, lengths)) {}

  [[nodiscard]] std::unique_ptr<Columns> share() const override {
    return std::make_unique<SparseColumns>(*this);
  }

  void subtract(Features features, const double* values, MatrixXd& states) const override {
    for (Index k = 0; k < states.cols(); ++k) {
      double* state = &states(0, k);
      double mean = state[mean_place_];
      const double* value = values + k;
      for (const Index j : features) {
        const Line line = store_->lines[j];
        const double factor = -*value * line.scale;
        for (Index i = 0; i < line.size; ++i) {
          double& entry = state[line.indices[i]];
          entry = multiply_add(factor, line.values[i], entry);
        }
        mean += *value * line.offset;
        value += states.cols();
      }
      state[mean_place_] = mean;
    }
  }

  void correlate(Features features, const MatrixXd& states, double* pulls) const override {
    const Index count = std::ssize(features);
    const double reads = store_->reads_per_column * size_product(count, states.cols());
    split(execution(), count, 1024, reads, [&](Range range) {
      for (Index i = range.first; i < range.end(); ++i) {
        for (Index k = 0; k < states.cols(); ++k) {
          pulls[i * states.cols() + k] = pull(features[i], &states(0, k));
        }
      }
    });
  }

  [[nodiscard]] MatrixXd correlate_all(const MatrixXd& states) const override {
    MatrixXd pulls(std::ssize(store_->lines), states.cols());
    const double reads = store_->reads_per_column * size_product(pulls.size());
    split(execution(), pulls.rows(), 4096, reads, [&](Range range) {
      for (Index k = 0; k < states.cols(); ++k) {
        for (Index j = range.first; j < range.end(); ++j) pulls(j, k) = pull(j, &states(0, k));
      }
    });
    return pulls;
  }

  [[nodiscard]] Costs costs(Index features) const override {
    const auto count = size_product(features);
    const double pass = store_->reads_per_column * count;
    return {pass, 2 * pass + 200 * count, count * (pass / 2 + rows())};
  }

 private:
  /// A column is `scale` times its entries, which are the input's own unless they had to change.
  struct Line {
    const double* values;
    const std::int32_t* indices;
    std::int32_t size;
    double scale;
    double offset;
  };

  struct Store {
    Store(const Design& design, const VectorXd& lengths) : every_row(design.rows()) {
      std::iota(every_row.begin(), every_row.end(), 0);
      const VectorXd& roots = design.root_weights();
      const bool weighted = design.weights().values() != nullptr;
      if (weighted) {
        require_memory(8 * design.x().stored(), "the weighted columns");
        weighted_values = allocate(static_cast<Index>(design.x().stored()));
      }
      double* spare = weighted_values.get();
      lines.reserve(design.features());
      for (Index j = 0; j < design.features(); ++j) {
        const Entries entries = design.x().column(j, nullptr);
        Line line{entries.values, entries.indices, static_cast<std::int32_t>(entries.size),
                  (weighted ? 1 : roots[0]) / lengths[j], design.centre()[j] / lengths[j]};
        if (design.fit_intercept() && design.summary().deviation[j] == 0) {
          line = {};
        } else if (std::abs(line.offset) > 4) {
          // A mean this far from zero would cancel, and only a nearly full column can have one.
          double* values = full_columns.emplace_back(design.rows()).data();
          standardise(design, j, lengths[j], Eigen::Map<VectorXd>(values, design.rows()));
          line = {values, every_row.data(), static_cast<std::int32_t>(design.rows()), 1, 0};
        } else if (weighted) {
          line.values = spare;
          for (Index i = 0; i < line.size; ++i)
            *spare++ = entries.values[i] * roots[line.indices[i]];
        }
        lines.push_back(line);
      }
      reads_per_column = 32 + 4 * design.x().stored() / size_product(design.features());
    }

    std::vector<Line> lines;
    std::vector<std::int32_t> every_row;
    std::vector<std::vector<double>> full_columns;
    Buffer weighted_values;
    double reads_per_column;
  };

  [[nodiscard]] double pull(Index j, const double* state) const {
    const Line& line = store_->lines[j];
    constexpr Index chains = 4;
    std::array<double, chains> sums{};
    Index i = 0;
    for (; i + chains <= line.size; i += chains) {
      unroll<chains>([&](std::size_t k) {
        sums[k] = multiply_add(line.values[i + k], state[line.indices[i + k]], sums[k]);
      });
    }
    // The last few are masked, since how many there are cannot be predicted.
    for (Index k = 0; k < chains - 1 && line.size > 0; ++k) {
      const Index place = std::min<Index>(i + k, line.size - 1);
      sums[k] +=
          line.values[place] * state[line.indices[place]] * static_cast<double>(place == i + k);
    }
    return ((sums[0] + sums[1]) + (sums[2] + sums[3])) * line.scale +
           line.offset * state[mean_place_];
  }

  Index mean_place_;
  std::shared_ptr<const Store> store_;
};

}  // namespace

std::unique_ptr<Columns> sparse_columns(const Design& design, const VectorXd& lengths) {
  return std::make_unique<SparseColumns>(design, lengths);
}

}  // namespace lineal
