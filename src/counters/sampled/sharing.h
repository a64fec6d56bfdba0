// Divides a burst's samples among the work that overlaps them.
#pragma once

#include <span>
#include <unordered_map>

#include "counters/sampled/running_sum.h"

namespace rafter::counters::sampled {

// A sample that several kernels touch is split by their usual rates, which are learnt from every burst so
// far. A kernel has one rate as it starts, one in its middle and one as it ends: it computes addresses first
// and stores last, and a single rate would give that to its neighbours.
class Sharing {
 public:
  // For each piece of work. The error bar runs from the samples that it has to itself to all that it touches,
  // so it holds however wrong the split is.
  std::vector<PerQuantity<Bounded>> divide(const Burst& burst, const RunningSum& sum,
                                           std::span<const Work> work, int64_t shift_ns);

 private:
  struct Rate {
    PerQuantity<double> count{}, ns{};
  };
  // One phase of one piece of work, in one sample.
  struct Part {
    size_t sample, work, phase;
    double ns;
    PerQuantity<double> count{};
  };

  void split(std::span<Part> parts, std::span<const PerQuantity<double>> samples, std::span<const int> crowd,
             std::span<Rate* const> phases);

  std::unordered_map<uint64_t, Rate> learnt_;
  // Rounds times parts. This bounds the wait for the summary of a run with many bursts.
  int64_t spare_work_ = 20'000'000;
};

}  // namespace rafter::counters::sampled
