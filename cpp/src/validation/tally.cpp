#include "validation/tally.hpp"

#include "runtime/message.hpp"

namespace lineal {

Tally::Tally(const LeaveOneOutOptions& options, const Weights& weights, VectorXd units)
    : weights_(&weights), units_(std::move(units)), alphas_(options.alphas.size()) {
  require(options.alphas.allFinite() && (options.alphas.array() > 0).all(),
          "alphas must be finite and above zero for leave-one-out");
  require(weights.positive() > 1, "leave-one-out needs 2 rows or more, but there is 1 sample");
  totals_ = blank();
  if (!options.keep_residuals) return;
  require_memory(8 * size_product(weights.rows(), totals_.cols()), "the residuals of all alphas");
  residuals_.resize(weights.rows(), totals_.cols());
}

void Tally::add(Index first_row, const VectorView& errors, Index alpha, Index target,
                MatrixXd& sums) {
  const Index place = target * alphas_ + alpha;
  sums(0, place) += errors.squaredNorm();
  sums(1, place) += errors.cwiseAbs2().squaredNorm();
  for (Index i = 0; residuals_.size() > 0 && i < errors.size(); ++i) {
    const double share = (*weights_)[first_row + i] / weights_->sum().hi;
    residuals_(first_row + i, place) =
        share > 0 ? errors[i] * units_[target] / std::sqrt(share) : 0;
  }
}

LeaveOneOut Tally::finish() {
  const auto count = size_product(weights_->positive());
  LeaveOneOut result{MatrixXd(alphas_, units_.size()), MatrixXd(alphas_, units_.size()),
                     std::move(residuals_), std::nullopt};
  for (Index place = 0; place < totals_.cols(); ++place) {
    const double squares = totals_(0, place);
    const double excess = count * totals_(1, place) / squares / squares - 1;
    result.error(place) = std::sqrt(squares * weights_->sum().hi / count) * units_[place / alphas_];
    result.spread(place) = excess > 0 ? std::sqrt(excess / (count - 1)) : 0;
  }
  return result;
}

}  // namespace lineal
