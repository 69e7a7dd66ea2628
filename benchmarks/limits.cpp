// The two limits of the machine. limits.py builds this for the CPU that it is on.
#include <cstddef>
#include <cstring>
#include <thread>
#include <vector>

namespace {

#ifdef __AVX512F__
constexpr std::size_t lanes = 8;
#elif defined(__AVX__)
constexpr std::size_t lanes = 4;
#else
constexpr std::size_t lanes = 2;
#endif
using Vec = double __attribute__((vector_size(8 * lanes)));

/// Several streams at once draw more from memory than one does.
template <std::size_t Streams>
double read(const char* data, std::size_t bytes) {
  const std::size_t length = bytes / Streams / 64 * 64;
  Vec sums[Streams] = {};
  for (std::size_t i = 0; i < length; i += sizeof(Vec)) {
    for (std::size_t s = 0; s < Streams; ++s) {
      Vec value;
      std::memcpy(&value, data + s * length + i, sizeof value);
      sums[s] += value;
    }
  }
  double total = 0;
  for (const Vec& sum : sums) {
    for (std::size_t l = 0; l < lanes; ++l) total += sum[l];
  }
  return total;
}

template <class Work>
double on_threads(std::size_t threads, Work work) {
  std::vector<double> results(threads);
  {
    std::vector<std::jthread> helpers;
    for (std::size_t t = 1; t < threads; ++t)
      helpers.emplace_back([&, t] { results[t] = work(t); });
    results[0] = work(0);
  }
  double total = 0;
  for (const double result : results) total += result;
  return total;
}

}  // namespace

/// Reads each of `count` arrays `repeats` times, so that starting threads counts for little.
extern "C" double read_memory(const char* const* arrays, const std::size_t* bytes,
                              std::size_t count, std::size_t repeats, std::size_t threads,
                              bool streams) {
  return on_threads(threads, [=](std::size_t t) {
    double total = 0;
    for (std::size_t i = 0; i < repeats * count; ++i) {
      const std::size_t share = bytes[i % count] / threads / 64 * 64;
      total += (streams ? read<8> : read<2>)(arrays[i % count] + t * share, share);
    }
    return total;
  });
}

/// Returns how many multiply-adds it did.
extern "C" double multiply_add(double factor, std::size_t threads) {
  constexpr std::size_t chains = 12, steps = 20000000;
  return on_threads(threads, [=](std::size_t) {
    Vec sums[chains];
    for (std::size_t c = 0; c < chains; ++c) sums[c] = Vec{} + static_cast<double>(c);
    for (std::size_t i = 0; i < steps; ++i) {
      for (Vec& sum : sums) sum = sum * factor + factor;
    }
    Vec total{};
    for (const Vec& sum : sums) total += sum;
    double all = 0;
    for (std::size_t l = 0; l < lanes; ++l) all += total[l];
    return all > 0 ? static_cast<double>(chains * steps * lanes) : 0;
  });
}
