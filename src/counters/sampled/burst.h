#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "counters/sampled/quantities.h"

namespace rafter::counters::sampled {

// Samples of one GPU, each starting where the last ended.
struct Burst {
  // Ascending, and one more than there are samples.
  std::vector<int64_t> edges;
  // Empty for a quantity that this burst did not count.
  PerQuantity<std::vector<float>> values;

  size_t size() const { return edges.empty() ? 0 : edges.size() - 1; }
  int64_t interval_ns() const { return (edges.back() - edges.front()) / static_cast<int64_t>(size()); }
};

// The shortest interval that is asked for is 2 µs, but older chips count it in cycles of a clock that varies.
constexpr int64_t kFineIntervalNs = 6'000;

// Something that the trace says the GPU did.
struct Work {
  // The first two use the SMs, and the copies that cross the bus do not.
  enum class Kind : uint8_t { kernel, device_transfer, to_device, from_device };

  int64_t start, end;
  Kind kind = Kind::kernel;
  // Equal for work that is likely to be alike.
  uint64_t shape = 0;
  int64_t dispatch_id = 0;
  double bytes = 0;

  bool uses_sms() const { return kind <= Kind::device_transfer; }
  int64_t ns() const { return end - start; }
  // The trace's end comes about 600 ns after the last warp's, on an H100 and an H200.
  int64_t busy_end() const { return end - std::min<int64_t>(600, ns() - ns() / 4); }
};

// Folds several numbers into one key.
constexpr uint64_t mix(uint64_t key, uint64_t more) {
  constexpr uint64_t kOdd = 0x9e3779b97f4a7c15;
  key = (key + 1) * kOdd;
  key = (key ^ key >> 32 ^ more) * kOdd;
  return key ^ key >> 29;
}

}  // namespace rafter::counters::sampled
