#include <numeric>
#include <utility>

#include "penalized/plain_columns.hpp"
#include "runtime/buffer.hpp"

namespace lineal {
namespace {

/// Dense rows. The columns that are held are copied, unless that would come near a copy of them
/// all: then each is read when it is needed, or all of them in one pass.
///
/// Zeros pad the states and the copies to whole cache lines.
class DenseColumns final : public Columns {
 public:
  DenseColumns(const Design& design, const VectorXd& lengths, Index most_copies)
      : Columns(Kind::dense, size_product(design.weights().positive()),
                padded(design.targets(), round_up(design.rows(), 8)), design.execution()),
        design_(&design),
        lengths_(&lengths),
        most_copies_(most_copies),
        columns_(design.features(), origin().rows(), design.execution()) {}

  [[nodiscard]] std::unique_ptr<Columns> share() const override {
    auto other = std::make_unique<DenseColumns>(*this);
    other->release();
    return other;
  }

  void hold(Features features) override {
    const Index rows = design_->rows();
    const Index stride = origin().rows();
    in_place_ = std::ssize(features) > most_copies_;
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
        copy(j, values);
      }
    });
  }

  void subtract(Features features, const double* values, MatrixXd& states) const override {
    const Index width = states.cols();
    if (!in_place_) {
      columns_.subtract(features, values, states);
    } else if (are_few(features)) {
      for (const Index j : features) {
        for (Index k = 0; k < width; ++k) states.col(k) -= *values++ * read(j);
      }
    } else {
      MatrixXd coef = MatrixXd::Zero(design_->features(), width);
      for (const Index j : features) {
        for (Index k = 0; k < width; ++k) coef(j, k) = *values++ / (*lengths_)[j];
      }
      auto residuals = states.topRows(design_->rows());
      residuals -= design_->times(coef);
      for (Index k = 0; k < width; ++k) recentre(*design_, residuals.col(k));
    }
  }

  void correlate(Features features, const MatrixXd& states, double* pulls) const override {
    if (!in_place_) {
      columns_.correlate(features, states, pulls);
      return;
    }
    const MatrixXd all = are_few(features) ? MatrixXd() : correlate_all(states);
    for (const Index j : features) {
      for (Index k = 0; k < states.cols(); ++k) {
        *pulls++ = all.size() > 0 ? all(j, k) : read(j).dot(states.col(k));
      }
    }
  }

  void step(Index feature, Index next, double* values, MatrixXd& states) const override {
    if (in_place_) {
      Columns::step(feature, next, values, states);
    } else {
      columns_.step(feature, next, values, states);
    }
  }

  [[nodiscard]] MatrixXd gram(Features features, Index first) const override {
    return in_place_ ? Columns::gram(features, first) : columns_.gram(features, first);
  }

  [[nodiscard]] MatrixXd correlate_all(const MatrixXd& states) const override {
    if (std::ssize(held_) == design_->features()) {
      std::vector<Index> all(held_.size());
      std::iota(all.begin(), all.end(), 0);
      MatrixXd pulls(states.cols(), all.size());
      columns_.correlate(all, states, pulls.data());
      return pulls.transpose();
    }
    MatrixXd pulls = design_->transposed_times(states.topRows(design_->rows()));
    pulls.array().colwise() /= lengths_->array();
    return pulls;
  }

  [[nodiscard]] Index capacity() const override { return most_copies_; }

  [[nodiscard]] Costs costs(Index features) const override {
    const auto count = size_product(features);
    const double reads = count * size_product(design_->rows());
    if (in_place_) return {design_->x().stored(), 32 * reads, design_->x().stored() * count};
    return {reads, 2 * reads + 400 * count, reads * count / 16};
  }

 private:
  struct Copy {
    Index feature;
    double* values;
  };

  void release() {
    for (const Copy& copy : held_) columns_[copy.feature] = nullptr;
    held_.clear();
    spare_.clear();
    blocks_.clear();
  }

  void copy(Index j, double* out) const {
    standardise(*design_, j, (*lengths_)[j], Eigen::Map<VectorXd>(out, design_->rows()));
    std::fill(out + design_->rows(), out + origin().rows(), 0.0);
  }

  [[nodiscard]] bool are_few(Features features) const {
    return 32 * std::ssize(features) < design_->features();
  }

  [[nodiscard]] const VectorXd& read(Index j) const {
    if (std::exchange(last_read_, j) != j) {
      buffer_.resize(origin().rows());
      copy(j, buffer_.data());
    }
    return buffer_;
  }

  const Design* design_;
  const VectorXd* lengths_;
  Index most_copies_;
  PlainColumns columns_;
  bool in_place_ = false;
  mutable Index last_read_ = -1;
  mutable VectorXd buffer_;
  std::vector<Copy> held_;
  std::vector<double*> spare_;
  std::vector<std::shared_ptr<double[]>> blocks_;
};

}  // namespace

std::unique_ptr<Columns> dense_columns(const Design& design, const VectorXd& lengths,
                                       std::optional<Index> most_copies) {
  // A lasso never has more in play than about twice the rows.
  const Index rows = design.rows();
  const Index usual = std::max({design.features() / 4, 3 * rows, (Index{1} << 21) / rows});
  return std::make_unique<DenseColumns>(design, lengths, most_copies.value_or(usual));
}

}  // namespace lineal
