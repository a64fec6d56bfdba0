#include "analysis/memory/curve.h"

namespace rafter::analysis::memory {

void Curve::add(Interval life, int64_t bytes) {
  points_.push_back({life.start, bytes});
  if (life.end != INT64_MAX) points_.push_back({life.end, -bytes});
}

void Curve::finish() {
  points_.sort_by(&Point::time_ns);
  size_t kept = 0;
  Point sum{0, 0};
  for (const Point change : points_) {
    if (kept == 0 || change.time_ns != sum.time_ns) ++kept;
    sum = {change.time_ns, sum.bytes + change.bytes};
    points_.set(kept - 1, sum);
  }
  points_.truncate(kept);
}

size_t Curve::first_after(int64_t time_ns) const {
  return points_.partition_point([&](const Point& point) { return point.time_ns <= time_ns; });
}

int64_t Curve::bytes_at(int64_t time_ns) const {
  const size_t next = first_after(time_ns);
  return next == 0 ? 0 : points_[next - 1].bytes;
}

Curve::Point Curve::peak_in(Interval time) const {
  Point peak{time.start, bytes_at(time.start)};
  for (size_t at = first_after(time.start), end = first_after(time.end); at < end; ++at) {
    if (const Point point = points_[at]; point.bytes > peak.bytes) peak = point;
  }
  return peak;
}

}  // namespace rafter::analysis::memory
