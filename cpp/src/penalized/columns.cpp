#include "penalized/columns.hpp"

#include <numeric>
#include <vector>

#include "kernels/pair_ops.hpp"
#include "runtime/buffer.hpp"

namespace lineal {
namespace {

// Reading a number from the cache takes as long as about this many operations.
constexpr double flops_per_read = 8;

constexpr Index together = 4;

template <Index Count>
using Pointers = std::array<const double*, Count>;

/// state -= sum_k factors[k] columns[k], on some rows.
template <Index Count>
[[gnu::flatten]] void subtract_some(Pointers<Count> columns, std::array<Vec, Count> factors,
                                    Range rows, double* state) {
  for_vectors(rows.count, [&](Index offset, Index count) {
    const Index i = rows.first + offset;
    Vec rest = load_first(state + i, count);
    unroll<Count>([&](std::size_t k) {
      rest = multiply_add(-factors[k], load_first(columns[k] + i, count), rest);
    });
    store_first(state + i, rest, count);
  });
}

/// The dot product of each of `left` with each of `right`, the latter's index running fastest.
template <Index Left, Index Right>
[[gnu::flatten]] std::array<double, Left * Right> dots(Pointers<Left> left, Pointers<Right> right,
                                                       Index length) {
  std::array<Vec, Left * Right> sums{};
  for_vectors(length, [&](Index i, Index count) {
    std::array<Vec, Right> values;
    unroll<Right>([&](std::size_t b) { values[b] = load_first(right[b] + i, count); });
    unroll<Left>([&](std::size_t a) {
      const Vec value = load_first(left[a] + i, count);
      unroll<Right>([&](std::size_t b) {
        sums[a * Right + b] = multiply_add(value, values[b], sums[a * Right + b]);
      });
    });
  });
  std::array<double, Left * Right> result;
  unroll<Left * Right>([&](std::size_t k) { result[k] = sum_lanes(sums[k]); });
  return result;
}

/// Runs body(range) over [0, size), in pieces if the reads are worth a thread.
template <class Body>
void split(const Execution& execution, Index size, Index piece, double reads, Body body) {
  if (reads < 0x1p19) {
    body(Range{0, size});
  } else {
    execution.for_ranges(size, piece, flops_per_read * reads, body);
  }
}

/// Columns that are plain arrays, as long as a state.
class PlainColumns : public Columns {
 public:
  using Columns::Columns;

  void subtract(Features features, const double* values, MatrixXd& states) const override {
    const Index count = std::ssize(features);
    const Index width = states.cols();
    const Index piece = std::max<Index>(256, round_up(states.rows() / 4, 8));
    split(execution(), states.rows(), piece, size_product(count, states.size()), [&](Range rows) {
      const auto some = [&]<Index Count>(Index first) {
        for (Index k = 0; k < width; ++k) {
          std::array<Vec, Count> factors;
          unroll<Count>([&](std::size_t i) {
            factors[i] = broadcast(values[(first + static_cast<Index>(i)) * width + k]);
          });
          subtract_some<Count>(pointers<Count>(features, first), factors, rows, &states(0, k));
        }
      };
      Index i = 0;
      for (; i + together <= count; i += together) some.template operator()<together>(i);
      for (; i < count; ++i) some.template operator()<1>(i);
    });
  }

 protected:
  /// The columns of the features from `first` on, with the last repeated if there are too few.
  template <Index Count>
  [[nodiscard]] Pointers<Count> pointers(Features features, Index first) const {
    Pointers<Count> result;
    unroll<Count>([&](std::size_t i) {
      result[i] = columns_[features[std::min(first + i, features.size() - 1)]];
    });
    return result;
  }

  std::vector<const double*> columns_;
};

class GramColumns final : public PlainColumns {
 public:
  GramColumns(const Problem& problem, const VectorXd& lengths, const Execution& execution)
      : PlainColumns(problem.dense_cross(lengths), execution),
        gram_(std::make_shared<MatrixXd>(problem.dense_gram(lengths))) {
    for (Index j = 0; j < gram_->cols(); ++j) columns_.push_back(gram_->col(j).data());
  }

  [[nodiscard]] std::unique_ptr<Columns> share() const override {
    return std::make_unique<GramColumns>(*this);
  }
  [[nodiscard]] bool tracks_pulls() const override { return true; }

  void correlate(Features features, const MatrixXd& states, double* pulls) const override {
    for (const Index j : features) {
      for (Index k = 0; k < states.cols(); ++k) *pulls++ = states(j, k);
    }
  }

  [[nodiscard]] MatrixXd gram(Features rows, Features cols) const override {
    MatrixXd result(rows.size(), cols.size());
    double* out = result.data();
    for (const Index j : cols) {
      for (const Index i : rows) *out++ = columns_[j][i];
    }
    return result;
  }

  [[nodiscard]] MatrixXd correlate_all(const MatrixXd& states) const override { return states; }

  [[nodiscard]] Costs costs(Features features) const override {
    const auto count = size_product(features.size());
    return {count * size_product(gram_->rows()) / 2, 4 * count * count, false};
  }

 private:
  std::shared_ptr<const MatrixXd> gram_;
};

/// Centring once leaves the rounding of the mean, which matters in a column with a large offset.
void recentre(const Design& design, Eigen::Map<VectorXd> values) {
  if (design.fit_intercept()) values -= design.root_weights() * design.root_weights().dot(values);
}

void standardise(const Design& design, Index j, double length, Eigen::Map<VectorXd> column) {
  design.read(0, j, column);
  column /= length;
  recentre(design, column);
}

/// Dense rows. The columns that are held are copied, unless that would come near a copy of them
/// all: then each is read when it is needed, or all of them in one pass.
class DenseColumns final : public PlainColumns {
 public:
  DenseColumns(const Design& design, const VectorXd& lengths)
      : PlainColumns(design.targets(), design.execution()), design_(&design), lengths_(&lengths) {
    columns_.resize(design.features());
  }

  [[nodiscard]] std::unique_ptr<Columns> share() const override {
    auto other = std::make_unique<DenseColumns>(*this);
    other->release();
    return other;
  }

  void hold(Features features) override {
    const Index rows = design_->rows();
    // A lasso never has more in play than about twice the rows.
    in_place_ = std::ssize(features) >
                std::max({design_->features() / 4, 3 * rows, (Index{1} << 21) / rows});
    if (in_place_) {
      release();
      return;
    }
    std::erase_if(held_, [&](const Copy& copy) {
      if (std::ranges::binary_search(features, copy.feature)) return false;
      spare_.push_back(copy.values);
      columns_[copy.feature] = nullptr;
      return true;
    });
    const Index kept = std::ssize(held_);
    const Index missing = std::ssize(features) - kept;
    if (const Index lacking = missing - std::ssize(spare_); lacking > 0) {
      const Index stride = round_up(rows, 8);
      require_memory(8 * size_product(features.size(), stride), "the columns in play");
      blocks_.emplace_back(allocate(lacking * stride));
      for (Index i = lacking - 1; i >= 0; --i) spare_.push_back(blocks_.back().get() + i * stride);
    }
    for (const Index j : features) {
      if (columns_[j] != nullptr) continue;
      columns_[j] = held_.emplace_back(Copy{j, spare_.back()}).values;
      spare_.pop_back();
    }
    split(execution(), missing, 16, 16 * size_product(missing, rows), [&](Range range) {
      for (Index i = range.first; i < range.end(); ++i) {
        const auto [j, values] = held_[kept + i];
        standardise(*design_, j, (*lengths_)[j], {values, rows});
      }
    });
  }

  void subtract(Features features, const double* values, MatrixXd& states) const override {
    const Index width = states.cols();
    if (!in_place_) {
      PlainColumns::subtract(features, values, states);
    } else if (are_few(features)) {
      for (const Index j : features) {
        for (Index k = 0; k < width; ++k) states.col(k) -= *values++ * read(j);
      }
    } else {
      MatrixXd coef = MatrixXd::Zero(design_->features(), width);
      for (const Index j : features) {
        for (Index k = 0; k < width; ++k) coef(j, k) = *values++ / (*lengths_)[j];
      }
      states -= design_->times(coef);
      for (Index k = 0; k < width; ++k) recentre(*design_, {&states(0, k), states.rows()});
    }
  }

  void correlate(Features features, const MatrixXd& states, double* pulls) const override {
    const Index count = std::ssize(features);
    const Index width = states.cols();
    if (in_place_) {
      const MatrixXd all = are_few(features) ? MatrixXd() : correlate_all(states);
      for (const Index j : features) {
        for (Index k = 0; k < width; ++k)
          *pulls++ = all.size() > 0 ? all(j, k) : read(j).dot(states.col(k));
      }
      return;
    }
    split(execution(), count, 64, size_product(count, states.size()), [&](Range range) {
      for (Index i = range.first; i < range.end(); i += together) {
        for (Index k = 0; k < width; ++k) {
          const auto sums =
              dots<together, 1>(pointers<together>(features, i), {&states(0, k)}, states.rows());
          for (Index a = 0; a < std::min(together, count - i); ++a) {
            pulls[(i + a) * width + k] = sums[a];
          }
        }
      }
    });
  }

  [[nodiscard]] MatrixXd gram(Features rows, Features cols) const override {
    if (in_place_) return Columns::gram(rows, cols);
    MatrixXd result(rows.size(), cols.size());
    const Index length = design_->rows();
    split(execution(), result.rows(), 32, size_product(result.size(), length) / 3,
          [&](Range range) {
            for (Index i = range.first; i < range.end(); i += together) {
              for (Index j = 0; j < result.cols(); j += together) {
                const auto sums = dots<together, together>(pointers<together>(cols, j),
                                                           pointers<together>(rows, i), length);
                for (Index b = 0; b < std::min(together, result.cols() - j); ++b) {
                  std::copy_n(&sums[b * together], std::min(together, result.rows() - i),
                              &result(i, j + b));
                }
              }
            }
          });
    return result;
  }

  [[nodiscard]] MatrixXd correlate_all(const MatrixXd& states) const override {
    MatrixXd pulls = design_->transposed_times(states);
    pulls.array().colwise() /= lengths_->array();
    return pulls;
  }

  [[nodiscard]] Costs costs(Features features) const override {
    const auto count = size_product(features.size());
    const double pass = in_place_ ? design_->x().stored() : count * size_product(design_->rows());
    return {pass, pass * count / (in_place_ ? 1 : 8), false};
  }

 private:
  struct Copy {
    Index feature;
    double* values;
  };

  void release() {
    std::ranges::fill(columns_, nullptr);
    held_.clear();
    spare_.clear();
    blocks_.clear();
  }

  [[nodiscard]] bool are_few(Features features) const {
    return 32 * std::ssize(features) < design_->features();
  }

  [[nodiscard]] const VectorXd& read(Index j) const {
    if (std::exchange(last_read_, j) != j) {
      buffer_.resize(design_->rows());
      standardise(*design_, j, (*lengths_)[j], {buffer_.data(), buffer_.size()});
    }
    return buffer_;
  }

  const Design* design_;
  const VectorXd* lengths_;
  bool in_place_ = false;
  mutable Index last_read_ = -1;
  mutable VectorXd buffer_;
  std::vector<Copy> held_;
  std::vector<double*> spare_;
  std::vector<std::shared_ptr<double[]>> blocks_;
};

/// Sparse columns are not centred. One more entry of the state holds the mean that this leaves out
/// of the residual, and the offset of a column says how much of it that column makes.
class SparseColumns final : public Columns {
 public:
  SparseColumns(const Design& design, const VectorXd& lengths)
      : Columns(with_mean(design.targets()), design.execution()),
        rows_(design.rows()),
        store_(std::make_shared<Store>(design, lengths)) {}

  [[nodiscard]] std::unique_ptr<Columns> share() const override {
    return std::make_unique<SparseColumns>(*this);
  }

  void subtract(Features features, const double* values, MatrixXd& states) const override {
    for (Index k = 0; k < states.cols(); ++k) {
      double* state = &states(0, k);
      double mean = state[rows_];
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
      state[rows_] = mean;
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

  [[nodiscard]] Costs costs(Features features) const override {
    const auto count = size_product(features.size());
    const double pass = store_->reads_per_column * count;
    return {pass, count * (pass / 2 + size_product(rows_)), true};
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
          standardise(design, j, lengths[j], {values, design.rows()});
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

  [[nodiscard]] static MatrixXd with_mean(const MatrixXd& targets) {
    MatrixXd states = MatrixXd::Zero(targets.rows() + 1, targets.cols());
    states.topRows(targets.rows()) = targets;
    return states;
  }

  [[nodiscard]] double pull(Index j, const double* state) const {
    const Line& line = store_->lines[j];
    std::array<double, together> sums{};
    Index i = 0;
    for (; i + together <= line.size; i += together) {
      unroll<together>([&](std::size_t k) {
        sums[k] = multiply_add(line.values[i + k], state[line.indices[i + k]], sums[k]);
      });
    }
    // The last few are masked, since how many there are cannot be predicted.
    for (Index k = 0; k < together - 1 && line.size > 0; ++k) {
      const Index place = std::min<Index>(i + k, line.size - 1);
      sums[k] +=
          line.values[place] * state[line.indices[place]] * static_cast<double>(place == i + k);
    }
    return ((sums[0] + sums[1]) + (sums[2] + sums[3])) * line.scale + line.offset * state[rows_];
  }

  Index rows_;
  std::shared_ptr<const Store> store_;
};

}  // namespace

MatrixXd Columns::gram(Features rows, Features cols) const {
  MatrixXd result(rows.size(), cols.size());
  MatrixXd state(origin().rows(), 1);
  const double minus_one = -1;
  for (Index j = 0; j < result.cols(); ++j) {
    execution().checkpoint();
    state.setZero();
    subtract(cols.subspan(j, 1), &minus_one, state);
    correlate(rows, state, &result(0, j));
  }
  return result;
}

std::unique_ptr<Columns> columns_of(const Problem& problem, const VectorXd& lengths,
                                    const Execution& execution) {
  return std::make_unique<GramColumns>(problem, lengths, execution);
}

std::unique_ptr<Columns> columns_of(const Design& design, const VectorXd& lengths) {
  if (design.x().is_sparse()) return std::make_unique<SparseColumns>(design, lengths);
  return std::make_unique<DenseColumns>(design, lengths);
}

}  // namespace lineal
