// Tracks a sensor whose gain drifts. The loop allocates nothing and starts no thread.
#include <array>
#include <cmath>
#include <cstdio>
#include <gramfit/gramfit.hpp>
#include <random>

int main() {
  std::mt19937 engine(1);
  std::normal_distribution<double> noise;

  gramfit::Moments recent(2);                     // The reading and the temperature.
  const double forget = std::exp2(-1.0 / 200.0);  // A half-life of 200 samples.
  gramfit::Fit calibration;

  for (int tick = 1; tick <= 20000; ++tick) {
    const double gain = 2 + 1e-5 * tick;
    const std::array<double, 2> x{5 + noise(engine), 20 + 3 * noise(engine)};
    const double reference = 0.3 + gain * x[0] - 0.01 * x[1] + 0.02 * noise(engine);

    recent.decay(forget);
    recent.add(x, reference);
    recent.fit_into(calibration);  // Allocates in the first tick only.

    if (tick % 5000 == 0) {
      std::printf("tick %5d: gain %.2f (true %.2f), noise %.2f\n", tick, calibration.coef()[0],
                  gain, calibration.sigma());
    }
  }
}
