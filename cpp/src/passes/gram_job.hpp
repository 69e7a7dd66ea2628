#pragma once

#include "kernels/api.hpp"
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
  kernels::Source source = {};
  kernels::Origin origin = {};
  size_t first = 0;
  size_t horizon = 0;  ///< As in Rows.
};

}  // namespace gramfit::detail
