#include "penalized/support_factor.hpp"

#include "runtime/message.hpp"

namespace lineal {
namespace {

// The products of this many new columns with the others are held at once.
constexpr Index batch = 240;

}  // namespace

void SupportFactor::clear() {
  for (const Slot& slot : slots_) {
    if (slot.feature != none) slot_of_[slot.feature] = none;
  }
  slots_.clear();
  cholesky_.clear();
}

bool SupportFactor::is_stale(Features features, const VectorXd& curvature) const {
  const double* wanted = curvature.data();
  return std::ranges::any_of(features, [&](Index j) {
    const double value = *wanted++;
    return slot_of_[j] != none && slots_[slot_of_[j]].curvature != value;
  });
}

Index SupportFactor::covered(Features features) const {
  return std::ranges::count_if(features, [&](Index j) { return slot_of_[j] != none; });
}

void SupportFactor::cover(Features features, const VectorXd& curvature, const Columns& columns) {
  std::vector<char> wanted(slots_.size());
  for (const Index j : features) {
    if (slot_of_[j] != none) wanted[slot_of_[j]] = 1;
  }
  // Dropped columns still cost time in every solve.
  if (5 * covered(features) < 4 * std::ssize(slots_) - 40) clear();
  for (Index i = std::ssize(slots_) - 1; i >= 0; --i) {
    if (wanted[i] != 0 || slots_[i].feature == none) continue;
    columns.execution().checkpoint();
    cholesky_.isolate(i);
    slot_of_[std::exchange(slots_[i].feature, none)] = none;
  }
  for (Index i = 0; i < curvature.size(); ++i) {
    if (slot_of_[features[i]] != none) continue;
    slot_of_[features[i]] = std::ssize(slots_);
    slots_.push_back({features[i], curvature[i]});
  }
  while (cholesky_.size() < std::ssize(slots_)) {
    if (extend(std::min(std::ssize(slots_), cholesky_.first_asked() + batch), columns)) continue;
    damping_ *= 16;
    require(damping_ < 1, "X or y is too large or too small for float64");
    cholesky_.clear();
  }
}

bool SupportFactor::extend(Index size, const Columns& columns) {
  std::vector<Index> features;
  std::vector<Index> place(size);  // Among the features, of each slot that has one.
  for (Index i = 0; i < size; ++i) {
    place[i] = std::ssize(features);
    if (slots_[i].feature != none) features.push_back(slots_[i].feature);
  }
  const Index first = place[cholesky_.first_asked()];
  const MatrixXd gram = columns.gram(features, first);
  const auto column = [&](Index j, double* out) {
    const bool dropped = slots_[j].feature == none;
    for (Index i = 0; i <= j; ++i) {
      out[i] = dropped || slots_[i].feature == none ? 0 : gram(place[i], place[j] - first);
    }
    out[j] += dropped ? 1 : std::max(0.0, slots_[j].curvature) + damping_;
  };
  return cholesky_.extend(size, column, columns.execution());
}

void SupportFactor::solve(Features features, MatrixXd& values) const {
  VectorXd spread = VectorXd::Zero(cholesky_.size());
  for (Index k = 0; k < values.rows(); ++k) {
    for (Index i = 0; i < values.cols(); ++i) spread[slot_of_[features[i]]] = values(k, i);
    cholesky_.solve(spread);
    for (Index i = 0; i < values.cols(); ++i) values(k, i) = spread[slot_of_[features[i]]];
  }
}

}  // namespace lineal
