// Fits the stopping distance of a car to its speed and its square.
#include <cstdio>
#include <gramfit/gramfit.hpp>
#include <vector>

int main() {
  const std::vector<double> metres{6.1, 13.8, 22.4, 36.9, 52.3, 73.5, 95.6};
  std::vector<double> x;
  for (const double kmh : {20, 35, 50, 65, 80, 95, 110}) x.insert(x.end(), {kmh, kmh * kmh});

  try {
    const gramfit::Fit fit = gramfit::fit(gramfit::row_major(x.data(), metres.size(), 2), metres);
    for (std::size_t j = 0; j < fit.params().size(); ++j) {
      std::printf("w%zu = %8.5f +- %.5f\n", j, fit.params()[j], fit.std_errors()[j]);
    }
    std::printf("sigma %.4f, log-likelihood %.4f\n", fit.sigma(), fit.log_likelihood());

    const double fast[] = {130, 130 * 130};
    std::printf("at 130 km/h: %.1f m\n", fit.predict(gramfit::row_major(fast, 1, 2))[0]);
  } catch (const gramfit::Error& error) {
    std::printf("no fit: %s\n", error.what());
    return 1;
  }
}
