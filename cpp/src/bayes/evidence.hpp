#pragma once

// The evidence for one target, and its maximum over the prior.
//
// Everything is in the Problem's scaled units. The prior is a ridge penalty P on the gram G, and
// `error` is the least value of the mean squared error plus b'Pb. The spread is the noise's
// variance over the sum of the weights, which makes the posterior covariance spread (G + P)^-1.

#include "bayes/bidiagonal.hpp"
#include "lineal/bayes.hpp"

namespace lineal {

/// How the spread follows from the penalty and the error, and the evidence that results.
struct Noise {
  enum class Kind : std::uint8_t {
    known,     ///< The spread is `given`.
    tied,      ///< The prior's precision is fixed, so the spread is `given` x the penalty's size.
    learnt,    ///< The spread is the one that maximises the evidence.
    averaged,  ///< It is integrated out against `prior`.
  };

  [[nodiscard]] double spread(double size, double error) const;

  /// `log_determinant` is that of I + G P^-1.
  [[nodiscard]] double log_evidence(double size, double error, double log_determinant) const;

  Kind kind;
  double given;
  Gamma prior;         ///< Of the inverse of the spread.
  double weight;       ///< The sum of the weights.
  double count;        ///< The same, less one for an intercept.
  double least_error;  ///< The rounding of the target, which keeps a perfect fit finite.
};

/// The problem in a basis where the penalty is size x I and the gram is B'B, for a bidiagonal B of
/// full rank. There the evidence for one size costs a few operations per feature.
struct Reduced {
  const Bidiagonal& root;
  VectorXd explained;  ///< Squared, the mean square of the target along each direction.
  double residual;     ///< The mean square that no direction explains.
  double least_size;   ///< Below it, the penalty would be lost in the gram's rounding.
};

/// The size of the penalty with the greatest evidence, among all local maxima.
[[nodiscard]] double best_size(const Reduced& problem, const Noise& noise);

}  // namespace lineal
