// Runs every test, or with an argument prints a digest of some results' bits.
#include <cstdio>
#include <string_view>
#include <utility>

#include "check.hpp"

namespace {

std::vector<std::pair<const char*, void (*)()>>& tests() {
  static std::vector<std::pair<const char*, void (*)()>> all;
  return all;
}

void print_digests() {
  for (const std::int64_t offset : {0, 1'700'000'000}) {
    const Sample s(5000, 7, offset);
    const gramfit::Options weighted{.weights = s.weights};
    for (const auto& bytes :
         {gramfit::fit(s.X(), s.y, weighted).to_bytes(), gramfit::moments(s.X(), s.y).to_bytes(),
          gramfit::fit_laplace(s.X(), s.y).to_bytes()}) {
      for (const std::byte byte : std::span(bytes).last(8).first(4))
        std::printf("%02x", std::to_integer<unsigned>(byte));
      std::printf("\n");
    }
  }
}

}  // namespace

bool register_test(const char* name, void (*test)()) {
  tests().emplace_back(name, test);
  return true;
}

int main(int count, char** /*arguments*/) {
  if (count > 1) {
    print_digests();
    return 0;
  }
  int failures = 0;
  for (const auto& [name, test] : tests()) {
    try {
      test();
    } catch (const std::exception& error) {
      std::printf("FAILED %s: %s\n", name, error.what());
      ++failures;
    }
  }
  std::printf("%s: %zu tests, %d failures\n", std::string(gramfit::build_info().isa).c_str(),
              tests().size(), failures);
  return failures == 0 ? 0 : 1;
}
