#include "many/window_cores.hpp"

#include <algorithm>
#include <utility>

namespace gramfit::detail {

Cores::Cores(const Windows& windows, kernels::WindowJob job, std::span<const WindowRun> runs,
             size_t piece_rows, size_t lot, RunSolver& solver)
    : timeline_(*windows.timeline), job_(job), lot_(lot), solver_(solver) {
  job_.tail_length = 0;
  job_.out = {};
  std::vector<size_t> starts;
  for (const WindowRun& run : runs) {
    if (run.tail_end < run.head) starts.push_back(run.tail_end);
  }
  auto start = starts.begin();
  size_t at = 0;
  for (const WindowRun& run : runs) {
    if (run.tail_end == run.head) continue;
    for (at = std::max(at, run.tail_end); at < run.head; at = pieces_.back().end) {
      const bool starts_core = start != starts.end() && *start == at;
      while (start != starts.end() && *start <= at) ++start;
      const size_t end = std::min(run.head, start == starts.end() ? run.head : *start);
      pieces_.push_back({at, std::min(end, at + piece_rows), starts_core});
    }
  }
}

Cores::Sum Cores::empty_sum(size_t position) {
  if (unused_.empty()) unused_.emplace_back(MomentsView::size(job_.p, job_.k));
  Sum sum{position, position, std::move(unused_.back())};
  unused_.pop_back();
  view(sum.memory).clear();
  return sum;
}

void Cores::append(Sum& sum, ConstMomentsView later, size_t end) const {
  if (timeline_.fades() && sum.begin < sum.end)
    decay(view(sum.memory), timeline_.fade(sum.end - 1, end - 1));
  merge(view(sum.memory), later);
  sum.end = end;
}

void Cores::take_piece() {
  const auto total = [&](size_t piece) { return view(totals_) + piece % lot_; };
  if (taken_ % lot_ == 0) {
    std::vector<WindowRun> runs(std::min(lot_, pieces_.size() - taken_));
    totals_.reserve(runs.size() * MomentsView::size(job_.p, job_.k));
    for (size_t i = 0; i < runs.size(); ++i) {
      const size_t begin = pieces_[taken_ + i].begin, count = pieces_[taken_ + i].end - begin;
      runs[i] = {.tail = begin,
                 .tail_end = begin,
                 .head = begin,
                 .count = count,
                 .total = total(i).data()};
    }
    solver_.run(job_, runs);
  }
  const Piece& piece = pieces_[taken_];
  if (piece.starts_core) newer_.push_back(empty_sum(piece.begin));
  if (!newer_.empty()) append(newer_.back(), total(taken_), piece.end);
  if (!older_.empty()) append(all_newer_, total(taken_), piece.end);
  ++taken_;
}

/// The newer sums become the older ones.
void Cores::turn_over() {
  for (size_t i = newer_.size() - 1; i-- > 0;)
    append(newer_[i], view(newer_[i + 1].memory), newer_[i + 1].end);
  std::swap(older_, newer_);
  if (all_newer_.memory.data()) unused_.push_back(std::move(all_newer_.memory));
  all_newer_ = empty_sum(older_.back().end);
}

void Cores::write_next(const WindowRun& run, MomentsView out) {
  for (std::deque<Sum>* sums : {&older_, &newer_}) {
    for (; !sums->empty() && sums->front().begin < run.tail_end; sums->pop_front())
      unused_.push_back(std::move(sums->front().memory));
  }
  while (taken_ < pieces_.size() && pieces_[taken_].begin < run.head) take_piece();
  if (older_.empty()) turn_over();
  out.assign(view(older_.front().memory));
  if (all_newer_.begin == all_newer_.end) return;
  if (timeline_.fades()) decay(out, timeline_.fade(all_newer_.begin - 1, run.head - 1));
  merge(out, view(all_newer_.memory));
}

}  // namespace gramfit::detail
