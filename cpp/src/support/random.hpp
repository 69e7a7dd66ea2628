#pragma once

#include <cstddef>
#include <cstdint>

namespace gramfit::detail {

/// Each bit of the result depends on all of z's.
inline std::uint64_t mixed(std::uint64_t z) {
  z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9U;
  z = (z ^ (z >> 27U)) * 0x94d049bb133111ebU;
  return z ^ (z >> 31U);
}

/// SplitMix64. The standard library's distributions differ between vendors.
class Random {
 public:
  explicit Random(std::uint64_t seed = 0) : state_(seed) { state_ = bits(); }

  std::uint64_t bits() { return mixed(state_ += 0x9e3779b97f4a7c15U); }
  /// From 0 to under `bound`.
  std::size_t below(std::size_t bound) {
    __extension__ using Wide = unsigned __int128;
    return static_cast<std::size_t>(Wide{bits()} * bound >> 64U);
  }
  /// From -1 to 1.
  double uniform() { return static_cast<double>(static_cast<std::int64_t>(bits())) * 0x1p-63; }

 private:
  std::uint64_t state_;
};

}  // namespace gramfit::detail
