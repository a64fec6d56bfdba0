#include "base/intervals.h"

#include <algorithm>

namespace rafter {
namespace {

bool starts_before(const Interval& a, const Interval& b) { return a.start < b.start; }

template <class Visit>
void for_each_overlap(const std::vector<Interval>& left, const std::vector<Interval>& right, Visit visit) {
  for (auto a = left.begin(), b = right.begin(); a != left.end() && b != right.end();) {
    const Interval shared{std::max(a->start, b->start), std::min(a->end, b->end)};
    if (shared.start < shared.end) visit(shared);
    ++(a->end < b->end ? a : b);
  }
}

}  // namespace

bool touches(const std::vector<Interval>& times, Interval time) {
  const auto next = std::ranges::upper_bound(times, time.start, {}, &Interval::end);
  return next != times.end() && next->start < time.end;
}

void IntervalSet::add(Interval interval) {
  if (interval.end <= interval.start) return;
  if (!intervals_.empty()) {
    Interval& last = intervals_.back();
    if (interval.start < last.start) {
      runs_.push_back(intervals_.size());
    } else if (interval.start <= last.end) {
      last.end = std::max(last.end, interval.end);
      return;
    }
  }
  intervals_.push_back(interval);
}

const std::vector<Interval>& IntervalSet::intervals() {
  if (runs_.empty()) return intervals_;
  runs_.insert(runs_.begin(), 0);
  const size_t runs = runs_.size();
  const auto run_start = [&](size_t run) {
    return run < runs ? intervals_.begin() + runs_[run] : intervals_.end();
  };
  // Runs mostly overlap only at their ends, so each merge is cut down to the part that is out of order.
  for (size_t step = 1; step < runs; step *= 2) {
    for (size_t run = 0; run + step < runs; run += 2 * step) {
      const auto middle = run_start(run + step);
      std::inplace_merge(std::upper_bound(run_start(run), middle, *middle, starts_before), middle,
                         std::lower_bound(middle, run_start(run + 2 * step), middle[-1], starts_before),
                         starts_before);
    }
  }
  runs_.clear();

  auto last = intervals_.begin();
  for (const Interval& next : intervals_) {
    if (next.start <= last->end) {
      last->end = std::max(last->end, next.end);
    } else {
      *++last = next;
    }
  }
  intervals_.erase(last + 1, intervals_.end());
  return intervals_;
}

int64_t IntervalSet::length() {
  int64_t total = 0;
  for (const Interval& interval : intervals()) total += interval.end - interval.start;
  return total;
}

int64_t IntervalSet::overlap(IntervalSet& other) {
  int64_t total = 0;
  for_each_overlap(intervals(), other.intervals(), [&](Interval part) { total += part.end - part.start; });
  return total;
}

IntervalSet IntervalSet::intersect(IntervalSet& other) {
  IntervalSet result;
  for_each_overlap(intervals(), other.intervals(), [&](Interval part) { result.add(part); });
  return result;
}

}  // namespace rafter
