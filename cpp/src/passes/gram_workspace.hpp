#pragma once

#include <new>
#include <span>

#include "passes/products.hpp"
#include "support/buffer.hpp"

namespace gramfit::detail {

/// The memory of one Gram pass: the totals, then the slots, then each thread's own.
class GramWorkspace {
 public:
  /// What a schedule asks for.
  struct Plan {
    size_t threads = 1;
    size_t slots = 0, slot_size = 0;
  };
  /// Holds the totals of a task in the narrow schedule, and a packed block in the wide one.
  struct Slot {
    kernels::Tally& tally;
    double* values;
  };
  struct Own {
    double* block;
    double* scratch;  ///< The packer's.
    void* reader;
  };

  /// `scratch` is in doubles, and `source_width` is that of what the readers read. The slots lie
  /// in `spare` if they fit, which saves fresh pages.
  GramWorkspace(Buffer& memory, const Products& products, const Plan& plan, size_t scratch,
                size_t source_width, std::span<double> spare = {})
      : plan_(plan),
        block_size_(products.block_size()),
        scratch_size_(round_up(scratch)),
        reader_size_(kernels::reader_size(std::max(products.columns(), source_width))) {
    // The fences between slots would outlast the pass.
    const bool spared = fence == 0 && plan.slots * slot_stride() <= spare.size();
    const size_t slots_size = spared ? 0 : plan.slots * slot_stride();
    double* rest =
        memory.reserve(fenced(products.totals_size()) + slots_size + plan.threads * own_stride());
    totals_ = {carve(rest, products.totals_size()), products.totals_size()};
    own_ = rest + slots_size;
    rest = slots_ = spared ? spare.data() : rest;
    for (size_t i = 0; i < plan.slots; ++i) new (carve(rest, line + plan.slot_size)) kernels::Tally;
  }

  const Plan& plan() const { return plan_; }
  std::span<double> totals() const { return totals_; }

  Slot slot(size_t index) const {
    double* start = slots_ + index * slot_stride();
    return {*std::launder(reinterpret_cast<kernels::Tally*>(start)), start + line};
  }

  Own own(size_t worker) const {
    double *block = own_ + worker * own_stride(), *rest = block + block_size_;
    return {block, carve(rest, scratch_size_), carve(rest, reader_size_)};
  }

 private:
  static_assert(sizeof(kernels::Tally) <= line_bytes);

  size_t slot_stride() const { return fenced(line + plan_.slot_size); }
  size_t own_stride() const { return block_size_ + fenced(scratch_size_) + fenced(reader_size_); }

  Plan plan_;
  size_t block_size_, scratch_size_, reader_size_;
  std::span<double> totals_;
  double *slots_, *own_;
};

}  // namespace gramfit::detail
