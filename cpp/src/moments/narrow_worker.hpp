#pragma once

#include "kernels/tile.hpp"
#include "lineal/dense_matrix.hpp"
#include "moments/worker.hpp"

namespace lineal {

/// The fast kernel for few columns, where strips would be mostly padding. Its vectors run down
/// the rows instead, so column-major input needs no transposing either. In row-major input, the
/// first strip's columns lead: they go from memory to their sums without leaving the registers.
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
  template <bool Weighted, Index Others, class T>
  void add_leading_products(const Block& rows);
  void add_leading_products(Range rows);
  void add_products(Index rows);
  void flush(Sums& sums) const;

  const Table& table_;
  const Plan& plan_;
  Index leading_;  // The number of columns that lead.
  Index height_;
  MatrixXd panel_;  // The column of ones holds the square roots of the weights.

  MatrixXd products_;  // One Vec of partial sums per pair of columns.
  std::vector<Seen> seen_;
  Seen leading_seen_{};
  OwnProducts leading_own_;
  std::vector<Vec> leading_products_;  // With each of the other columns.
  Prefetcher upcoming_;
};

}  // namespace lineal
