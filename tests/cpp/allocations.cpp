// Counts allocations, by replacing operator new.
#include <atomic>
#include <cstdlib>
#include <new>

#include "check.hpp"

using namespace gramfit;
using std::size_t;

namespace {

std::atomic<size_t> allocations = 0;

}  // namespace

// Every other form of new and delete that the library uses comes down to these. Starting a
// std::thread allocates too.
void* operator new(size_t size) {
  ++allocations;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(size);
}
void* operator new[](size_t size) { return operator new(size); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }
void operator delete[](void* memory) noexcept { std::free(memory); }
void operator delete[](void* memory, size_t /*size*/) noexcept { std::free(memory); }

TEST(after_set_up_nothing_is_allocated) {
  for (const Sample& s : {Sample(30'000, 10), Sample(600, 70), Sample(300, 401)}) {
    const size_t before = allocations;
    Moments sums(s.p);
    CHECK(allocations > before);  // The count does see the library.
    const Moments other = moments(s.X(), s.y, {.threads = 1});
    Fit result;
    other.fit_into(result);
    std::vector<double> out((s.p + 2) * (s.p + 2));
    const size_t ready = allocations;
    for (const size_t rows : {size_t{3}, size_t{200}, s.n}) {
      sums.add(s.row(0), s.y[0], 2);
      sums.add_rows(s.X(0, rows), Column(s.y.data(), rows),
                    {.weights = Column(s.weights.data(), rows)});
      sums.decay(0.5);
      sums += other;
      sums.fit_into(result);
      CHECK(close(sums.log_likelihood(result.params(), result.sigma()), result.log_likelihood()) ||
            result.rss() == 0);
      sums.gradient(result.params(), 1.0, std::span(out).first(s.p + 2));
      sums.hessian(result.params(), 1.0, out);
      sums.reset();
    }
    CHECK(allocations == ready);
  }
}
