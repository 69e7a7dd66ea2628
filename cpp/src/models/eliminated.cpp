#include "models/eliminated.hpp"

#include <algorithm>
#include <cmath>

#include "gramfit/moments.hpp"
#include "input/faults.hpp"
#include "passes/accumulator.hpp"
#include "solve/fitter.hpp"

namespace gramfit::detail {
namespace {

/// With fewer, a solve on all columns costs next to nothing.
constexpr size_t least_eliminated = 64;

/// The longest run of neighbouring slots of which no row has two: its start and its end.
std::pair<size_t, size_t> longest_disjoint_run(const SparseRows& split, size_t rows,
                                               Workers& workers) {
  const size_t slots = split.columns().size();
  // The nearest later slot that has a row in common with each.
  std::vector<size_t> ends(slots + 1, slots);
  std::vector<std::uint32_t> sorted;
  Buffer memory;
  split_evenly(0, rows, cpu().block_rows, [&](size_t first, size_t count) {
    workers.poll();
    const kernels::Entries entries = split.read(first, count, nullptr, memory);
    for (size_t i = 0; i < count; ++i) {
      std::span row(entries.slots + entries.starts[i], entries.slots + entries.starts[i + 1]);
      if (!std::ranges::is_sorted(row)) {
        sorted.assign(row.begin(), row.end());
        std::ranges::sort(sorted);
        row = sorted;
      }
      for (size_t e = 1; e < row.size(); ++e) {
        if (row[e] != row[e - 1] && row[e] < ends[row[e - 1]]) ends[row[e - 1]] = row[e];
      }
    }
  });
  std::pair<size_t, size_t> best{0, 0};
  for (size_t slot = slots; slot-- > 0;) {
    ends[slot] = std::min(ends[slot], ends[slot + 1]);
    if (ends[slot] - slot > best.second - best.first) best = {slot, ends[slot]};
  }
  return best;
}

}  // namespace

std::unique_ptr<Eliminated> Eliminated::of(const Table& table, bool intercept, Workers& workers) {
  std::vector<size_t> columns = SparseRows::candidates(table);
  if (columns.size() < least_eliminated || !SparseProducts::pay(table)) return nullptr;
  const SparseRows split(table, columns);
  const auto [begin, end] = longest_disjoint_run(split, table.rows(), workers);
  const size_t disjoint = end - begin, others = table.p() - disjoint;
  if (disjoint < least_eliminated || others >= max_columns) return nullptr;
  // An eliminated column's links are multiplied one by one, and the solver's columns in vectors.
  const double links =
      std::min(real(others), real(table.rows()) / real(disjoint) * split.entries_per_row());
  const double saved = std::pow(real(table.p()), 3) - std::pow(real(others), 3);
  if (table.p() <= max_columns && work::function * real(disjoint) * square(links) > saved)
    return nullptr;
  std::rotate(columns.begin() + static_cast<std::ptrdiff_t>(begin),
              columns.begin() + static_cast<std::ptrdiff_t>(end), columns.end());
  return std::make_unique<Eliminated>(table, intercept, workers, std::move(columns), disjoint);
}

Eliminated::Eliminated(const Table& table, bool intercept, Workers& workers,
                       std::vector<size_t> columns, size_t disjoint)
    : table_(table),
      intercept_(intercept),
      workers_(workers),
      products_(table, std::move(columns), disjoint, extended_moments, workers) {
  if (!products_.usable()) {
    find_fault(table, workers);
    fail("X, y or the weights have values whose squares float64 cannot hold; rescale them");
  }
  require_present(products_.dense());
  dense_ = products_.dense().p;
  columns_ = 1 + dense_ + products_.shared();
  levels_ = products_.split().columns().size() - products_.shared();
  for (size_t slot = products_.shared(); slot < products_.shared() + levels_; ++slot) {
    const DoubleDouble total = products_.total(slot);
    const auto link = [&](size_t variable, DoubleDouble product) {
      if (product.hi != 0) links_.push_back({variable, product});
    };
    // With no intercept, the shifts are put back.
    const auto across = [&](size_t j) {
      return products_.across(slot, j) + total * (intercept ? 0 : products_.shift(j));
    };
    if (intercept) link(0, total);
    for (size_t j = 0; j < dense_; ++j) link(1 + j, across(j));
    for (size_t b = 0; b < products_.shared(); ++b)
      link(1 + dense_ + b, products_.product(slot, b));
    for (size_t t = 0; t < table.k(); ++t) link(columns_ + t, across(dense_ + t));
    starts_.push_back(links_.size());
  }
  reduced_.resize({columns_, table.k(), false});
}

/// Those of the reduced variables, before anything is eliminated.
void Eliminated::write_products(MomentsView out) const {
  const auto place = [&](size_t j) { return j < dense_ ? 1 + j : columns_ + j - dense_; };
  const auto level = [&](size_t j) { return intercept_ ? 0 : products_.shift(j); };
  const DoubleDouble weight = products_.dense().weight().value();
  out.clear();
  if (intercept_) out.squares(0).set(weight);
  for (size_t i = 0; i < dense_ + table_.k(); ++i) {
    if (intercept_) out.product(0, place(i)).set(products_.dense_total(i));
    for (size_t j = 0; j <= i; ++j) {
      if (j >= dense_ && j != i) continue;
      const DoubleDouble product = products_.dense_product(i, j) +
                                   products_.dense_total(i) * level(j) +
                                   (products_.dense_total(j) + weight * level(j)) * level(i);
      (i == j ? out.squares(place(i)) : out.product(place(i), place(j))).set(product);
    }
  }
  for (size_t a = 0, at = 1 + dense_; a < products_.shared(); ++a, ++at) {
    if (intercept_) out.product(0, at).set(products_.total(a));
    for (size_t j = 0; j < dense_ + table_.k(); ++j)
      out.product(at, place(j)).set(products_.across(a, j) + products_.total(a) * level(j));
    for (size_t b = 0; b <= a; ++b) out.product(at, 1 + dense_ + b).set(products_.product(a, b));
  }
}

size_t Eliminated::solve(double alpha) {
  const Buffer memory(MomentsView::size(columns_, table_.k()));
  const MomentsView sums(memory.data(), columns_, table_.k());
  write_products(sums);
  const SparseRows& split = products_.split();
  std::vector<double> slack(columns_), no_rounding(columns_);
  for (size_t j = 0; j < columns_; ++j) {
    const double own = std::sqrt(std::max(sums.squares(j).hi, 0.0));
    const bool dense = j > 0 && j <= dense_;
    const double raw = dense ? std::sqrt(products_.dense().squared_norm(j - 1, false)) : own;
    slack[j] = std::max(least_margin * own, rounding_integer * raw);
    if (j == 0) continue;
    // A penalty determines every slope, so the rounding of the input then aliases no column.
    const size_t column = dense ? split.dense_variables()[j - 1] : split.columns()[j - 1 - dense_];
    if (alpha == 0) slack[j] = std::max(slack[j], table_.rounding()[column] * raw);
    sums.squares(j).set(sums.squares(j).value() + DoubleDouble{alpha});
  }
  size_t rank = 0;
  inverses_.assign(levels_, {});
  for (size_t level = 0; level < levels_; ++level) {
    if (level % line == 0) workers_.poll();
    const size_t slot = products_.shared() + level;
    const DoubleDouble squares = products_.product(slot, slot) + DoubleDouble{alpha};
    if (squares.hi == 0) continue;
    ++rank;
    inverses_[level] = DoubleDouble{1} / squares;
    const std::span links = links_of(level);
    for (size_t a = 0; a < links.size(); ++a) {
      const DoubleDouble share = links[a].product * inverses_[level];
      for (size_t b = 0; b <= a; ++b) {
        if (b < a && links[b].variable >= columns_) continue;
        const Stored<double> sum = a == b ? sums.squares(links[a].variable)
                                          : sums.product(links[a].variable, links[b].variable);
        sum.set(sum.value() - share * links[b].product);
      }
    }
  }
  Buffer space;
  detail::solve(sums,
                {.intercept = false, .rounding = no_rounding.data(), .least_slack = slack.data()},
                Precision::extended, workers_, space, reduced_.record(), reduced_.factor());
  vanishing_.clear();
  for (size_t j = intercept_ ? 0 : 1; j < columns_; ++j) {
    if (!reduced_.aliased(j)) continue;
    std::vector<DoubleDouble> combination(columns_ + table_.k());
    for (size_t i = 0; i <= j; ++i) combination[i] = {reduced_.factor().column(j)[i]};
    for (const DoubleDouble share : expanded(combination)) vanishing_.push_back(share.hi);
  }
  return rank + static_cast<size_t>(reduced_.record().rank()) - (intercept_ ? 1 : 0);
}

std::vector<DoubleDouble> Eliminated::expanded(const std::vector<DoubleDouble>& reduced) const {
  const SparseRows& split = products_.split();
  std::vector<DoubleDouble> all(1 + table_.p());
  all[0] = reduced[0];
  for (size_t j = 0; j < dense_; ++j) all[1 + split.dense_variables()[j]] = reduced[1 + j];
  for (size_t a = 0; a < products_.shared(); ++a)
    all[1 + split.columns()[a]] = reduced[1 + dense_ + a];
  for (size_t level = 0; level < levels_; ++level) {
    DoubleDouble left;
    for (const auto& [variable, product] : links_of(level)) {
      if (reduced[variable].hi != 0) left = left - product * reduced[variable];
    }
    all[1 + split.columns()[products_.shared() + level]] = left * inverses_[level] + DoubleDouble{};
  }
  return all;
}

std::vector<DoubleDouble> Eliminated::params(size_t target) const {
  std::vector<DoubleDouble> reduced(columns_ + table_.k());
  for (size_t j = 0; j < columns_; ++j) reduced[j] = reduced_.record().param(target, j).value();
  reduced[columns_ + target] = {-1};
  std::vector<DoubleDouble> all = expanded(reduced);
  // The shortest slopes have no part along a combination that vanishes.
  if (const size_t count = vanishing_.size() / all.size(); count > 0) {
    const auto step = static_cast<std::ptrdiff_t>(all.size());
    const Options options = workers_.options(false);
    const Fit along = moments(strided(&vanishing_[1], table_.p(), count, 1, step),
                              Column(&all[1].hi, table_.p(), 2), options)
                          .fit(options);
    for (size_t i = 0; i < vanishing_.size(); ++i) {
      DoubleDouble& param = all[i % all.size()];
      param = param - exact_product(vanishing_[i], along.coef()[i / all.size()]);
    }
  }
  if (!intercept_) return all;
  all[0] = all[0] + DoubleDouble{products_.shift(dense_ + target)};
  for (size_t j = 0; j < dense_; ++j)
    all[0] = all[0] - all[1 + products_.split().dense_variables()[j]] * products_.shift(j);
  return all;
}

}  // namespace gramfit::detail
