#pragma once

#include <cstdint>
#include <vector>

namespace rafter {

struct Interval {
  int64_t start;
  int64_t end;
  bool operator==(const Interval&) const = default;
};

// Whether `time` overlaps any of `times`, which are sorted and disjoint.
bool touches(const std::vector<Interval>& times, Interval time);

// The union of half-open intervals. Adding them nearly in order is the fast case.
class IntervalSet {
 public:
  void add(Interval interval);
  void reserve(std::size_t count) { intervals_.reserve(count); }

  // Sorted, disjoint and not touching.
  const std::vector<Interval>& intervals();
  int64_t length();
  int64_t overlap(IntervalSet& other);
  IntervalSet intersect(IntervalSet& other);

 private:
  std::vector<Interval> intervals_;
  // Where each ascending run after the first begins.
  std::vector<std::size_t> runs_;
};

}  // namespace rafter
