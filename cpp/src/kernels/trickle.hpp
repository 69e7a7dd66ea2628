#pragma once

#include "kernels/balance.hpp"

namespace gramfit::kernels {
namespace {

/// Memory to prefetch, a little at each step: a steady trickle costs nothing, and a burst stalls.
struct Trickle {
  const char* at;
  size_t stride;  ///< In bytes.

  GRAMFIT_INLINE void operator()() {
    __builtin_prefetch(at, 0, 2);
    at = reinterpret_cast<const char*>(reinterpret_cast<std::uintptr_t>(at) + stride);  // NOLINT
  }
};

/// Deals out the strips of an `Ahead` in pieces, of so many lines, one for each chain.
template <size_t Lines>
class Pieces {
 public:
  GRAMFIT_INLINE Pieces(Ahead ahead, size_t chains)
      : strips_(ahead.strips),
        count_(ahead.count * per_strip),
        rate_(lesser((count_ << 16U) / chains + 1, size_t{1} << 16U)) {}

  /// For the next chain. If no piece is due, it asks for `idle` again and again.
  GRAMFIT_INLINE Trickle next(const void* idle) {
    const size_t piece = credit_ >> 16U;
    credit_ += rate_;
    const bool due = (credit_ >> 16U) > piece && piece < count_;
    const char* const* strip = due ? strips_ + piece / per_strip : &none_;
    return {due ? *strip + piece % per_strip * bytes : static_cast<const char*>(idle),
            due ? line_bytes : 0};
  }

 private:
  static constexpr size_t per_strip = (panel_rows / line + Lines - 1) / Lines;
  static constexpr size_t bytes = Lines * line_bytes;
  const char* const* strips_;
  const char* none_ = nullptr;
  size_t count_, rate_, credit_ = 0;
};

}  // namespace
}  // namespace gramfit::kernels
