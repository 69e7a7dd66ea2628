#include "gramfit/selection.hpp"

#include <algorithm>
#include <optional>

#include "choice/fold_moments.hpp"
#include "choice/presence.hpp"
#include "choice/searches.hpp"
#include "models/moments_data.hpp"
#include "solve/fitter.hpp"
#include "solve/repair.hpp"
#include "support/message.hpp"

namespace gramfit {

using namespace detail;

namespace {

std::vector<Term> checked_terms(std::span<const Term> given, size_t p) {
  std::vector<Term> terms(given.begin(), given.end());
  for (size_t j = 0; given.empty() && j < p; ++j) terms.push_back({{j}});
  std::vector<bool> taken(p);
  for (const Term& term : terms) {
    for (const size_t j : term.columns) {
      if (j >= p) fail("there is no column ", j, "; there are ", p);
      if (taken[j]) fail("column ", j, " is in two terms");
      taken[j] = true;
    }
  }
  return terms;
}

/// A term and all that it needs, directly or not.
std::vector<size_t> with_needs(std::span<const Term> terms, size_t term) {
  std::vector<size_t> found{term};
  for (size_t i = 0; i < found.size(); ++i) {
    if (found[i] >= terms.size()) fail("there is no term ", found[i], "; there are ", terms.size());
    for (const size_t needed : terms[found[i]].needs) {
      if (needed == term) fail("term ", term, " needs itself");
      if (std::ranges::find(found, needed) == found.end()) found.push_back(needed);
    }
  }
  return found;
}

/// All but the numbers of the rows.
Choices choices_of(const Shape& shape, const SelectionOptions& selection) {
  require_params(shape);
  Choices c{selection.by, shape, checked_terms(selection.terms, shape.p), {}, {}, 0, 0, 0};
  c.dependents.resize(c.terms.size());
  c.kept.resize(c.terms.size());
  for (size_t term = 0; term < c.terms.size(); ++term) {
    for (const size_t needed : with_needs(c.terms, term)) {
      if (needed != term) c.dependents[needed].push_back(term);
    }
  }
  for (const size_t term : selection.keep) {
    for (const size_t needed : with_needs(c.terms, term)) c.kept[needed] = true;
  }
  const auto free = static_cast<size_t>(std::ranges::count(c.kept, false));
  const size_t limit = c.by == Criterion::cv ? max_enumerated_terms : max_bounded_terms;
  if (selection.best && free > limit) {
    fail("the best subset is found among at most ", limit, " terms",
         c.by == Criterion::cv ? " by cross-validation" : "", ", and there are ", free,
         "; keep some, or use stepwise selection");
  }
  return c;
}

Selection search(Choices& choices, ConstMomentsView all, std::vector<Subspace> fits, bool best,
                 Workers& workers) {
  choices.nobs = all.nobs();
  choices.log_weight = all.log_weight();
  choices.weight = all.weight().hi;
  Candidate start(choices, std::move(fits));
  for (size_t term = 0; term < choices.terms.size(); ++term) {
    if (choices.kept[term]) start.add(term);
  }
  Selection out;
  out.start = start.score().value;
  Candidate model = start;
  out.path = step_through(choices, model, nullptr, workers);
  if (best) {
    const std::vector<bool> chosen = best_subset(choices, model, workers);
    out.path = step_through(choices, model = start, &chosen, workers);
  }
  for (size_t term = 0; term < choices.terms.size(); ++term) {
    if (!model.has(term)) continue;
    out.terms.push_back(term);
    const std::vector<size_t>& columns = choices.terms[term].columns;
    out.columns.insert(out.columns.end(), columns.begin(), columns.end());
  }
  std::ranges::sort(out.columns);
  return out;
}

std::vector<Subspace> on_all_rows(ConstMomentsView all, const double* rounding, bool intercept,
                                  Workers& workers) {
  require_present(all);
  Buffer space;
  return {
      {all, rounding, intercept, SquareRoot(all, {intercept, rounding}, workers, space), nullptr}};
}

std::vector<Subspace> on_folds(const FoldMoments& folds, const double* rounding, bool intercept,
                               Workers& workers) {
  std::vector<std::optional<Subspace>> found(folds.size());
  const auto visit = [&](size_t fold, ConstMomentsView training, Workers& own) {
    Buffer space;
    const Buffer memory(MomentsView::size(training.p, training.k));
    const MomentsView held(memory.data(), training.p, training.k);
    write_held_out(folds.fold(fold), training, intercept, held);
    const std::vector<double> exact(training.p);
    const SquareRoot held_root(held, {false, exact.data()}, own, space);
    found[fold].emplace(training, rounding, intercept,
                        SquareRoot(training, {intercept, rounding}, own, space), &held_root);
  };
  folds.each(visit, workers);
  std::vector<Subspace> fits;
  for (std::optional<Subspace>& fit : found) {
    if (fit) fits.push_back(std::move(*fit));
  }
  return fits;
}

/// From the moments, and from the rows too if they are given and the fit is too close for those.
Fit fit_of(ConstMomentsView all, const double* rounding, const Table* table,
           std::span<const size_t> columns, bool intercept, Workers& workers) {
  const Shape shape{columns.size(), all.k, intercept};
  require_params(shape);
  std::vector<size_t> picks(columns.begin(), columns.end());
  std::vector<double> own_rounding;
  for (const size_t j : columns) own_rounding.push_back(rounding[j]);
  for (size_t t = 0; t < all.k; ++t) picks.push_back(all.p + t);
  const Buffer memory(MomentsView::size(shape.p, shape.k));
  const MomentsView sums(memory.data(), shape.p, shape.k, all.precision);
  sums.clear();
  sums.assign_picked(all, picks);

  const auto s = std::make_shared<Solution>();
  s->resize(shape);
  Buffer space;
  const kernels::Problem problem{
      .intercept = intercept, .rounding = own_rounding.data(), .mark_weak = table != nullptr};
  solve(sums, problem, Precision::extended, workers, space, s->record(), s->factor());
  if (table && s->record().any_marked()) {
    std::vector<Column> variables;
    variables.reserve(picks.size());
    for (const size_t j : picks) variables.push_back(table->column(j));
    const std::vector<double> counts = present_counts(*table, workers);
    const Table rows = table->with_counts(counts).with_columns(variables, shape.p);
    repair({rows, shape, sums, problem, nullptr}, workers, space, s->record());
  }
  s->complete(sums);
  return Fit(s);
}

}  // namespace

Selection select_columns(const Matrix& X, const Matrix& y, const SelectionOptions& selection,
                         const Options& options) {
  const Table table(X, &y, options);
  Choices choices = choices_of(fit_shape(table, options), selection);
  Workers workers(options);
  const auto finish = [&](ConstMomentsView all, std::vector<Subspace> fits) {
    Selection out = search(choices, all, std::move(fits), selection.best, workers);
    out.fit = fit_of(all, table.rounding(), &table, out.columns, options.intercept, workers);
    return out;
  };
  if (selection.by == Criterion::cv) {
    const FoldMoments folds(table, selection.folds, workers);
    return finish(folds.all(), on_folds(folds, table.rounding(), options.intercept, workers));
  }
  Accumulator accumulator(table.p(), table.k());
  accumulator.extended(table, workers);
  const ConstMomentsView all = accumulator.sums();
  return finish(all, on_all_rows(all, table.rounding(), options.intercept, workers));
}

Selection select_columns(const Moments& moments, const SelectionOptions& selection,
                         const Options& options) {
  refuse_weights(options, "a selection from moments");
  if (selection.by == Criterion::cv)
    fail(
        "moments hold no folds, so they cannot be cross-validated; pass the rows, or select by BIC "
        "or AIC");
  const ConstMomentsView all = moments.data().sums();
  const double* rounding = moments.data().rounding.data();
  Choices choices = choices_of({all.p, all.k, options.intercept}, selection);
  Workers workers(options);
  Selection out = search(choices, all, on_all_rows(all, rounding, options.intercept, workers),
                         selection.best, workers);
  out.fit = fit_of(all, rounding, nullptr, out.columns, options.intercept, workers);
  return out;
}

}  // namespace gramfit
