#pragma once

#include "kernels/prefetcher.hpp"
#include "moments/worker.hpp"

namespace lineal {

/// The fast kernel for few columns, where strips would be mostly padding. Its vectors run down
/// the rows instead, so column-major input needs no transposing either.
class NarrowWorker final : public Worker {
 public:
  [[nodiscard]] static bool suits(const Table& table, const Plan& plan);

  NarrowWorker(const Table& table, const Plan& plan);
  void add(Range rows, Sums& sums, const Execution& execution) override;

 private:
  struct Seen {
    Vec least;
    Vec most;
    Vec inexactness;
  };

  template <bool Weighted>
  void prepare_column(Index col, const double* source, Index rows);
  void add_products(Index rows);
  void flush(Sums& sums) const;

  const Table& table_;
  const Plan& plan_;
  Index height_;
  MatrixXd panel_;  // The column of ones holds the square roots of the weights.

  MatrixXd products_;  // One Vec of partial sums per pair of columns.
  std::vector<Seen> seen_;
  Prefetcher upcoming_;
};

}  // namespace lineal
