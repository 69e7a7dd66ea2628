#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "gramfit/fit.hpp"
#include "gramfit/likelihood.hpp"

namespace gramfit {

/// A model to evaluate on moments.
struct Model {
  bool intercept = true;
  std::size_t target = 0;
};

/// All that the Gaussian likelihood knows about some rows: their weight, means and centred cross
/// products, in double-double. Moments add, and their size does not depend on the rows.
///
/// Like a standard container, it may be read by many threads or changed by one. A call that throws
/// leaves it as it was. Once it is constructed, `add`, `add_rows`, `+=`, `decay`, `reset`, the
/// likelihood and its derivatives allocate nothing and start no thread. A copy, or the result of
/// `moments` or `from_bytes`, allocates once more, in its first `add_rows`.
class GRAMFIT_API Moments {
 public:
  explicit Moments(std::size_t columns, std::size_t targets = 1);
  Moments(const Moments& other);
  Moments(Moments&& other) noexcept;
  Moments& operator=(const Moments& other);
  Moments& operator=(Moments&& other) noexcept;
  ~Moments();

  std::size_t columns() const;
  std::size_t targets() const;
  double nobs() const;
  /// How many rows took part, whatever their counts.
  std::size_t rows() const;
  std::size_t dropped() const;
  /// The names of X's columns, if it had them. They must agree for moments to add.
  const std::vector<std::string>& names() const;
  /// Likewise for y, though a part may lack them.
  const std::vector<std::string>& target_names() const;
  /// Whether y was a single vector rather than a matrix, which the shapes of Python's results
  /// follow.
  bool y_is_vector() const;
  /// The weighted means of the columns and then the targets.
  std::span<const double> means() const;
  /// The weighted, centred products of each column with the columns and then the targets:
  /// row-major, `columns()` by `columns() + targets()`, rounded to double.
  std::vector<double> cross_products() const;
  /// The sum of weight * count.
  double weight() const;

  /// Adds one row. NaN and infinity are refused, unless the weight or the count is 0.
  void add(std::span<const double> x, double y, double weight = 1, double count = 1);
  void add(std::span<const double> x, std::span<const double> y, double weight = 1,
           double count = 1);
  /// Adds a block of rows on the calling thread. Reads `weights`, `counts`, `missing` and `poll`.
  void add_rows(const Matrix& X, const Matrix& y, const Options& options = {});
  Moments& operator+=(const Moments& other);
  /// Multiplies the count of every row so far by a factor in [0, 1].
  void decay(double factor);
  void reset();

  /// The moments of some of the columns, in the order given.
  Moments select(std::span<const std::size_t> columns) const;

  /// Reads `intercept`, `threads` and `poll`; weights and counts belong to the rows.
  Fit fit(const Options& options = {}) const;
  /// Refits on the calling thread. It allocates only the first time that it is given `result`,
  /// or if a copy of `result` still exists, which then keeps its value.
  void fit_into(Fit& result, bool intercept = true) const;

  /// These take O(columns^2) and lose nothing to cancellation near the optimum.
  double log_likelihood(std::span<const double> params, Sigma sigma, Model model = {}) const;
  /// Over the parameters and then sigma. NaN where sigma <= 0.
  void gradient(std::span<const double> params, Sigma sigma, std::span<double> out,
                Model model = {}) const;
  /// The same order; square and symmetric.
  void hessian(std::span<const double> params, Sigma sigma, std::span<double> out,
               Model model = {}) const;

  /// In the format of docs/formats.md, which Python shares.
  std::vector<std::byte> to_bytes() const;
  /// Throws Error if the bytes are cut, altered or from a newer version.
  static Moments from_bytes(std::span<const std::byte> bytes);

  // For the library's own use.
  struct Data;
  explicit Moments(std::unique_ptr<Data> data);
  const Data& data() const;

 private:
  Data& own_data() {
    data();  // Refuses moments that have been moved from.
    return *data_;
  }

  std::unique_ptr<Data> data_;
};

GRAMFIT_API Moments operator+(Moments a, const Moments& b);

/// The moments of X and y, on several threads. There may be no rows. Reads all but `intercept`.
GRAMFIT_API Moments moments(const Matrix& X, const Matrix& y, const Options& options = {});

/// `fit`, and the moments behind it. Where the plain pass keeps the accuracy promise for every fit
/// that they could give, they come from it, which takes half the time of `moments`.
GRAMFIT_API std::pair<Fit, Moments> fit_with_moments(const Matrix& X, const Matrix& y,
                                                     const Options& options = {});

}  // namespace gramfit
