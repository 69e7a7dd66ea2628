// The two ways to share a Gram pass between threads. In both, where the sums are cut and the order
// in which they are added depend on the shape alone, so every thread count gives the same bits.
//
// `plan` says what memory a job needs, and `plan_alone` the most that any needs on one thread.
// `sum` adds the job's products to the workspace's totals.
#pragma once

#include "passes/blocking.hpp"
#include "passes/gram_job.hpp"
#include "passes/gram_workspace.hpp"

namespace gramfit::detail {

/// Threads divide the rows. Each task has totals of its own, which are then added in order.
struct NarrowSchedule {
  static GramWorkspace::Plan plan(const Products& products, const Blocking& cut, Workers& workers);
  static GramWorkspace::Plan plan_alone(const Products& products);
  static kernels::Tally sum(const GramJob& job, Products& products, const Blocking& cut,
                            const GramWorkspace& space, Workers& workers);
};

/// Threads share the packed blocks, and divide the patches of the one set of totals.
struct WideSchedule {
  static GramWorkspace::Plan plan(const Products& products, const Blocking& cut, Workers& workers);
  static GramWorkspace::Plan plan_alone(const Products& products);
  static kernels::Tally sum(const GramJob& job, Products& products, const Blocking& cut,
                            const GramWorkspace& space, Workers& workers);
};

}  // namespace gramfit::detail
