// The rows come in *slabs* of a few blocks. There is a task to pack each block, and one for each
// patch of each slab. Threads take them from one list, in this order:
//
//   pack slab 0 | half of slab 0's patches | pack slab 1 | the other half | half of slab 1's ...
//
// There is no barrier. A task waits only for those that it needs, which lie half a slab or more
// behind it in the list, and so have nearly always ended.
#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "passes/schedules.hpp"

namespace gramfit::detail {
namespace {

/// A patch's totals are fetched once for each slab, so a slab has at least this many rows, or half
/// as many if the totals are small enough to stay in the last-level cache.
constexpr size_t least_slab_rows = 960, cached_totals = 3 << 19;
/// Packing a slab must take less time than all threads need to multiply one.
constexpr size_t slab_rows_per_thread = 60;
/// Patches for each thread: with fewer, one would often wait for its part of the slab before.
constexpr size_t patches_per_thread = 4;

size_t blocks_per_slab(const Products& products, size_t block_rows, size_t threads) {
  const size_t rows = least_slab_rows / (products.totals_size() > cached_totals ? 1 : 2);
  return divide_up(std::max(rows, threads * slab_rows_per_thread), block_rows);
}

/// Counts of the tasks that have ended. One thread needs none, and so allocates none.
class Counters {
 public:
  Counters(size_t size, const GramWorkspace::Plan& plan) : counts_(plan.threads > 1 ? size : 0) {}

  void add(size_t i) {
    if (!counts_.empty()) ++counts_[i];
  }
  bool reached(size_t i, size_t count) const { return counts_.empty() || counts_[i] >= count; }

 private:
  std::vector<std::atomic<size_t>> counts_;
};

class Pipeline {
 public:
  Pipeline(const GramJob& job, Products& products, const Blocking& cut, const GramWorkspace& space,
           Workers& workers)
      : job_(job),
        products_(products),
        space_(space),
        workers_(workers),
        block_rows_(cut.block_rows),
        blocks_(divide_up(job.rows, block_rows_)),
        per_slab_(blocks_per_slab(products, block_rows_, space.plan().threads)),
        slabs_(divide_up(blocks_, per_slab_)),
        ring_(divide_up(space.plan().slots, per_slab_)),
        patches_(products.patches(patches_per_thread * space.plan().threads)),
        packed_(slabs_, space.plan()),
        multiplied_(slabs_, space.plan()),
        added_(patches_.size(), space.plan()) {}

  kernels::Tally run() {
    const size_t stage = per_slab_ + patches_.size(), late = ring_ > 1 ? patches_.size() / 2 : 0;
    // Stage s packs slab s, ends slab s - 1 and begins slab s.
    const auto task = [&](size_t index, size_t worker) {
      const size_t slab = index / stage, i = index % stage;
      try {
        if (i < per_slab_) return pack(slab, slab * per_slab_ + i, worker);
        if (i - per_slab_ >= late) return multiply(slab, i - per_slab_ - late, worker);
        if (slab > 0) multiply(slab - 1, patches_.size() - late + i - per_slab_, worker);
      } catch (...) {
        stopped_ = true;
        throw;
      }
    };
    workers_.run((slabs_ + 1) * stage, task, space_.plan().threads);
    return tally_;
  }

 private:
  size_t end_of(size_t slab) const { return std::min((slab + 1) * per_slab_, blocks_); }
  GramWorkspace::Slot slot_of(size_t block) const {
    return space_.slot(block % (ring_ * per_slab_));
  }
  kernels::Block block_at(size_t block) const {
    return products_.block_at(slot_of(block).values,
                              std::min(block_rows_, job_.rows - block * block_rows_));
  }

  /// Returns false if the pass has been given up.
  bool wait(const Counters& counters, size_t i, size_t count, size_t worker) {
    while (!stopped_ && !counters.reached(i, count)) {
      workers_.checkpoint(worker);
      std::this_thread::yield();
    }
    return !stopped_;
  }

  void pack(size_t slab, size_t block, size_t worker) {
    if (block >= blocks_ || stopped_) return;
    if (slab >= ring_ && !wait(multiplied_, slab - ring_, patches_.size(), worker)) return;
    const GramWorkspace::Own own = space_.own(worker);
    kernels::Reader reader{job_.source, job_.origin, block_rows_, 0, 0, own.reader};
    kernels::Tally& tally = slot_of(block).tally = {};
    job_.pack({reader, job_.first + block * block_rows_, block_at(block), tally, own.scratch});
    products_.finish(block_at(block));
    packed_.add(slab);
  }

  void multiply(size_t slab, size_t patch, size_t worker) {
    if (slab == slabs_) return;
    const size_t begin = slab * per_slab_, end = end_of(slab);
    if (!wait(packed_, slab, end - begin, worker) || !wait(added_, patch, slab, worker)) return;
    for (size_t block = begin; block < end; ++block) {
      if (patch == 0) tally_ += slot_of(block).tally;
      products_.multiply(patches_[patch], block_at(block), space_.totals().data(),
                         block + 1 < end ? slot_of(block + 1).values : nullptr);
    }
    if (patch == 0 && tally_.fault) stopped_ = true;
    added_.add(patch);
    multiplied_.add(slab);
  }

  const GramJob& job_;
  const Products& products_;
  const GramWorkspace& space_;
  Workers& workers_;
  size_t block_rows_, blocks_, per_slab_, slabs_;
  size_t ring_;  ///< How many slabs the slots hold.
  std::span<const Patch> patches_;
  Counters packed_, multiplied_;  ///< By slab.
  Counters added_;                ///< By patch.
  std::atomic<bool> stopped_ = false;
  kernels::Tally tally_;  ///< The first patch keeps it.
};

}  // namespace

GramWorkspace::Plan WideSchedule::plan(const Products& products, const Blocking& cut,
                                       Workers& workers) {
  const size_t threads = products.work_per_row() * real(cut.rows) < least_shared_work
                             ? 1
                             : workers.count(products.pieces());
  const size_t slots = (threads > 1 ? 2 : 1) * blocks_per_slab(products, cut.block_rows, threads);
  return {.threads = threads,
          .slots = std::min(slots, divide_up(cut.rows, cut.block_rows)),
          .slot_size = products.block_size()};
}

GramWorkspace::Plan WideSchedule::plan_alone(const Products& products) {
  return {.slots = blocks_per_slab(products, products.block_rows(SIZE_MAX), 1),
          .slot_size = products.block_size()};
}

kernels::Tally WideSchedule::sum(const GramJob& job, Products& products, const Blocking& cut,
                                 const GramWorkspace& space, Workers& workers) {
  return job.rows == 0 ? kernels::Tally{} : Pipeline(job, products, cut, space, workers).run();
}

}  // namespace gramfit::detail
