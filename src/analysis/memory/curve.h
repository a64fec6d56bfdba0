#pragma once

#include "base/intervals.h"
#include "base/paged_vector.h"

namespace rafter::analysis::memory {

// The bytes in use over time. It is paged, since a program may allocate before every kernel.
class Curve {
 public:
  struct Point {
    int64_t time_ns, bytes;
  };

  // Blocks come almost in order of time, so a small cache is as quick as a large one.
  static size_t cache_bytes() { return spill_threshold() / 8; }

  explicit Curve(PageCache& pages) : points_(pages) {}

  // A block that is never freed ends at INT64_MAX.
  void add(Interval life, int64_t bytes);
  // It comes after the last add(), and before any question.
  void finish();

  // Memory that is handed on at one instant counts once.
  int64_t bytes_at(int64_t time_ns) const;
  // The first of the highest points, with both ends of `time` included.
  Point peak_in(Interval time) const;

 private:
  size_t first_after(int64_t time_ns) const;

  // They are changes until finish() adds them up.
  PagedVector<Point> points_;
};

}  // namespace rafter::analysis::memory
