#pragma once

#include <array>
#include <utility>

#include "passes/tiling.hpp"
#include "support/buffer.hpp"
#include "support/numbers.hpp"
#include "support/workers.hpp"

namespace gramfit::detail {

/// A block for a packer to fill with the positions from `first` on, and its thread's memory.
struct PackRequest {
  kernels::Reader& reader;
  size_t first;
  const kernels::Block& block;
  kernels::Tally& tally;
  double* scratch;
};

/// A stream of blocks to multiply.
struct GramJob {
  size_t rows;
  Precision precision;
  Callback<const PackRequest&> pack;
  /// Doubles for the packer in each thread. They start as zeros if `collect` is given, which
  /// then sees each thread's at the end.
  size_t scratch = 0;
  const Callback<const double*>* collect = nullptr;
  /// What the request's reader reads, and the position at which the job starts.
  Source source = {};
  kernels::Origin origin = {};
  size_t first = 0;
  const double* shift = nullptr;  ///< What has been subtracted from a packed block; required.
  size_t horizon = 0;             ///< As in Rows.
};

/// Sums the products of blocks across threads. Where the sums are cut, and the order in which the
/// parts are added, depend on the shape alone, so every thread count gives the same bits.
/// It keeps its memory for the next pass.
class Gram {
 public:
  Gram(size_t p, size_t k) : p_(p), k_(k) {}

  /// Writes the centred moments to `out`.
  kernels::Tally run(const GramJob& job, Workers& workers, MomentsView out);
  /// Makes later runs on one thread allocate nothing.
  void reserve(Precision precision, size_t scratch);
  /// A block to use between runs, and memory for a reader.
  std::pair<kernels::Block, void*> spare_block(Precision precision, size_t scratch);

 private:
  class Run;

  const Tiling& tiling(Precision precision);

  size_t p_, k_;
  std::array<Tiling, 2> tilings_;
  Buffer memory_;
};

}  // namespace gramfit::detail
