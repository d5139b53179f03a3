#include "penalized/plain_columns.hpp"

namespace lineal {
namespace {

class GramColumns final : public Columns {
 public:
  GramColumns(const Problem& problem, const VectorXd& lengths, const Execution& execution)
      : Columns(Kind::gram, problem.moments().rows(), problem.dense_cross(lengths), execution),
        gram_(std::make_shared<MatrixXd>(problem.dense_gram(lengths))),
        columns_(lengths.size(), lengths.size(), execution) {
    for (Index j = 0; j < gram_->cols(); ++j) columns_[j] = gram_->col(j).data();
  }

  [[nodiscard]] std::unique_ptr<Columns> share() const override {
    return std::make_unique<GramColumns>(*this);
  }

  void subtract(Features features, const double* values, MatrixXd& states) const override {
    columns_.subtract(features, values, states);
  }

  void correlate(Features features, const MatrixXd& states, double* pulls) const override {
    for (const Index j : features) {
      for (Index k = 0; k < states.cols(); ++k) *pulls++ = states(j, k);
    }
  }

  [[nodiscard]] MatrixXd gram(Features features, Index first) const override {
    MatrixXd result(features.size(), std::ssize(features) - first);
    for (Index j = first; j < result.rows(); ++j) {
      for (Index i = 0; i <= j; ++i) result(i, j - first) = (*gram_)(features[i], features[j]);
    }
    return result;
  }

  [[nodiscard]] MatrixXd correlate_all(const MatrixXd& states) const override { return states; }

  [[nodiscard]] Costs costs(Index features) const override {
    const double reads = size_product(features, gram_->rows());
    return {reads / 2, reads + 200 * size_product(features), 4 * size_product(features, features)};
  }

 private:
  std::shared_ptr<const MatrixXd> gram_;
  PlainColumns columns_;
};

}  // namespace

std::unique_ptr<Columns> gram_columns(const Problem& problem, const VectorXd& lengths,
                                      const Execution& execution) {
  return std::make_unique<GramColumns>(problem, lengths, execution);
}

}  // namespace lineal
