#include "passes/gram.hpp"

#include <algorithm>
#include <new>

#include "passes/blocking.hpp"

namespace gramfit::detail {
namespace {

using kernels::Block;
using kernels::Tally;

/// Past this width, totals for each thread would outgrow the caches.
constexpr size_t widest_by_rows = 400;
/// Doubles of partial totals, or of packed blocks, to hold at once.
constexpr size_t totals_budget = 1 << 20, slab_budget = 1 << 20;

/// A block's values and its two columns of scratch are one part.
size_t block_size(size_t columns, Precision precision) {
  const size_t values = fenced((columns + 2) * cpu().pitch);
  if (precision == Precision::plain) return values;
  return values + 2 * fenced(round_up(columns + line)) + fenced(columns * cpu().pitch);
}

Block block_at(double* memory, size_t columns, Precision precision, size_t rows) {
  Block block{.values = carve(memory, (columns + 2) * cpu().pitch), .rows = rows};
  block.scratch = block.values + columns * cpu().pitch;
  if (precision == Precision::extended) {
    block.norms = carve(memory, round_up(columns + line));
    block.inexact = carve(memory, round_up(columns + line));
    block.low = carve(memory, columns * cpu().pitch);
  }
  return block;
}

}  // namespace

/// One pass. Memory holds the totals, then the parts, then each thread's own. A part starts with
/// its tally, and is the totals of a chunk of rows or, for wide data, a packed block.
class Gram::Run {
 public:
  Run(Gram& gram, const GramJob& job, Workers& workers)
      : job_(job),
        workers_(workers),
        kernel_(cpu()),
        tiling_(gram.tiling(job.precision)),
        columns_(1 + gram.p_ + gram.k_),
        block_size_(block_size(columns_, job.precision)),
        wide_(gram.p_ > widest_by_rows),
        cut_(job.rows, columns_, work_per_row(), job.precision) {
    if (wide_) {
      threads_ = workers.count(tiling_.patches.size());
      part_size_ = line + block_size_;
      slots_ = std::min(divide_up(job.rows, cut_.block_rows),
                        std::max(slab_budget / part_size_, threads_));
    } else if (cut_.tasks > 1) {
      threads_ = workers.count(cut_.tasks);
      part_size_ = line + tiling_.size();
      slots_ = threads_ == 1
                   ? 1
                   : std::min(cut_.tasks, std::max(totals_budget / part_size_, 2 * threads_));
    }
    const size_t reader_size = kernels::reader_size(std::max(columns_, job.source.width));
    own_size_ = block_size_ + fenced(round_up(job.scratch)) + fenced(reader_size);
    double* rest = gram.memory_.reserve(fenced(tiling_.size()) + slots_ * fenced(part_size_) +
                                        threads_ * own_size_);
    totals_ = carve(rest, tiling_.size());
    for (size_t slot = 0; slot < slots_; ++slot) carve(rest, part_size_);
    for (size_t worker = 0; worker < threads_; ++worker) {
      rest += block_size_;
      carve(rest, round_up(job.scratch));
      carve(rest, reader_size);
    }
  }

  Tally sum(MomentsView out) {
    std::fill_n(totals_, tiling_.size(), 0.0);
    for (size_t t = 0; job_.collect && t < threads_; ++t)
      std::fill_n(scratch(t), job_.scratch, 0.0);
    if (wide_) {
      sum_by_patches();
    } else if (cut_.tasks == 1) {
      sum_chunk(0, 0, totals_, tally_);
    } else {
      sum_by_chunks();
    }
    for (size_t t = 0; job_.collect && t < threads_; ++t) (*job_.collect)(scratch(t));
    kernel_.centre(tiling_.begin(), tiling_.end(), totals_, job_.shift, out.layout());
    return tally_;
  }

 private:
  double* part(size_t slot) const {
    return totals_ + fenced(tiling_.size()) + slot * fenced(part_size_);
  }
  Tally& part_tally(size_t slot) const {
    return *std::launder(reinterpret_cast<Tally*>(part(slot)));
  }
  double* own(size_t worker) const { return part(slots_) + worker * own_size_; }
  double* scratch(size_t worker) const { return own(worker) + block_size_; }
  void* reader_memory(size_t worker) const {
    return scratch(worker) + fenced(round_up(job_.scratch));
  }

  double work_per_row() const {
    return real(tiling_.size() / 2) * (job_.precision == Precision::plain ? 1 : 2) +
           12 * real(columns_);
  }

  void sum_chunk(size_t chunk, size_t worker, double* totals, Tally& tally) const {
    const size_t end = job_.first + cut_.end(chunk);
    const size_t block_rows = std::min(cut_.block_rows, job_.rows);
    kernels::Reader reader{job_.source,   job_.origin, block_rows,
                           cut_.distance, end,         reader_memory(worker)};
    if (cut_.tasks == 1 && job_.horizon > end) {
      reader.distance =
          job_.source.order ? block_rows : std::max(block_rows, prefetch_rows(columns_));
      reader.end = job_.horizon;
    }
    Block block = block_at(own(worker), columns_, job_.precision, 0);
    PackRequest request{reader, job_.first + cut_.begin(chunk), block, tally, scratch(worker)};
    for (; request.first < end; request.first += block.rows) {
      block.rows = std::min(cut_.block_rows, end - request.first);
      job_.pack(request);
      kernel_.multiply(block, job_.precision, tiling_.begin(), tiling_.end(), totals, reader.ahead);
    }
  }

  void sum_by_chunks() {
    for (size_t done = 0; done < cut_.tasks && !tally_.fault; done += slots_) {
      const size_t count = std::min(slots_, cut_.tasks - done);
      workers_.run(count, [&](size_t slot, size_t worker) {
        double* totals = part(slot) + line;
        std::fill_n(totals, tiling_.size(), 0.0);
        sum_chunk(done + slot, worker, totals, *new (part(slot)) Tally);
      });
      const size_t size = tiling_.end()->offset, piece = 1 << 12;
      workers_.run(divide_up(size, piece), [&](size_t index, size_t) {
        const size_t at = index * piece;
        for (size_t slot = 0; slot < count; ++slot) {
          kernel_.add_totals(totals_ + at, part(slot) + line + at, std::min(piece, size - at));
        }
      });
      for (size_t slot = 0; slot < count; ++slot) tally_ += part_tally(slot);
      workers_.poll();
    }
  }

  /// Threads pack a slab of blocks together, then each takes whole patches through all of them.
  void sum_by_patches() {
    const size_t block_rows = cut_.block_rows, blocks = divide_up(job_.rows, block_rows);
    for (size_t done = 0; done < blocks && !tally_.fault; done += slots_) {
      const size_t count = std::min(slots_, blocks - done);
      const auto packed = [&](size_t slot) {
        const size_t rows = std::min(block_rows, job_.rows - (done + slot) * block_rows);
        return block_at(part(slot) + line, columns_, job_.precision, rows);
      };
      workers_.run(std::min(count, threads_), [&](size_t task, size_t worker) {
        kernels::Reader reader{job_.source, job_.origin, block_rows, 0, 0, reader_memory(worker)};
        for (size_t slot = task; slot < count; slot += threads_) {
          job_.pack({reader, job_.first + (done + slot) * block_rows, packed(slot),
                     *new (part(slot)) Tally, scratch(worker)});
        }
      });
      for (size_t slot = 0; slot < count; ++slot) tally_ += part_tally(slot);
      workers_.run(tiling_.patches.size(), [&](size_t index, size_t worker) {
        const Tiling::Patch& patch = tiling_.patches[index];
        for (size_t slot = 0; slot < count; ++slot) {
          const kernels::Ahead ahead =
              slot + 1 < count ? columns_of(patch, packed(slot + 1), worker) : kernels::Ahead{};
          kernel_.multiply(packed(slot), job_.precision, tiling_.begin() + patch.begin,
                           tiling_.begin() + patch.end, totals_, ahead);
        }
      });
    }
  }

  kernels::Ahead columns_of(const Tiling::Patch& patch, const Block& block, size_t worker) const {
    const auto list = static_cast<const char**>(reader_memory(worker));
    allow(reader_memory(worker), kernels::reader_size(columns_) * sizeof(double));
    size_t count = 0;
    const auto add_band = [&](size_t begin, size_t size) {
      for (size_t j = begin; j < begin + size; ++j) {
        list[count++] = reinterpret_cast<const char*>(block.values + j * kernel_.pitch);
      }
    };
    add_band(patch.column, patch.width);
    if (patch.row != patch.column) add_band(patch.row, patch.height);
    return {list, count};
  }

  const GramJob& job_;
  Workers& workers_;
  const kernels::Kernels& kernel_;
  const Tiling& tiling_;
  size_t columns_, block_size_;
  bool wide_;
  Blocking cut_;
  size_t threads_ = 1, slots_ = 0, part_size_ = 0, own_size_ = 0;
  double* totals_ = nullptr;
  Tally tally_;
};

const Tiling& Gram::tiling(Precision precision) {
  Tiling& tiling = tilings_[static_cast<size_t>(precision)];
  if (tiling.tiles.empty()) tiling = Tiling(p_, k_, precision);
  return tiling;
}

Tally Gram::run(const GramJob& job, Workers& workers, MomentsView out) {
  return Run(*this, job, workers).sum(out);
}

void Gram::reserve(Precision precision, size_t scratch) {
  Workers alone;
  const auto unused = [](const PackRequest&) {};
  const GramJob longest{
      .rows = size_t{1} << 40U, .precision = precision, .pack = unused, .scratch = scratch};
  const Run sizing(*this, longest, alone);
}

std::pair<Block, void*> Gram::spare_block(Precision precision, size_t scratch) {
  const size_t columns = 1 + p_ + k_, size = block_size(columns, precision);
  // With room for the pass that follows, so that a small one allocates once.
  const size_t rest = p_ > 64 ? 0 : tiling(precision).size() + round_up(scratch);
  double* memory = memory_.reserve(size + kernels::reader_size(columns) + rest);
  return {block_at(memory, columns, Precision::plain, 0), memory + size};
}

}  // namespace gramfit::detail
