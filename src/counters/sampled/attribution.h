// From one GPU's bursts to counts for the dispatches that ran in them.
#pragma once

#include <functional>
#include <map>

#include "counters/sampled/alignment.h"
#include "counters/sampled/launch_traffic.h"
#include "counters/sampled/sharing.h"

namespace rafter::counters::sampled {

struct Observation {
  int64_t dispatch_id;
  Quantity quantity;
  Bounded count;
  // The share of the dispatch that lay in bursts. The rest is assumed to work at the same rate.
  double coverage;
  // The share of it in which other kernels ran too.
  double overlap;
};

// Work further than this from every burst plays no part.
constexpr int64_t kReachNs = 2 * kWidestShiftNs;

class Attribution {
 public:
  using Sink = std::function<void(const Observation&)>;

  explicit Attribution(Sink sink) : sink_(std::move(sink)) {}

  // Bursts come in order, and so does `work`, by its start. Nothing is taken from a burst that is mismatched.
  Alignment::Verdict add(const Burst& burst, std::span<const Work> work);
  // Gives the dispatches that were longer than a burst.
  void finish();

 private:
  Sink sink_;
  Sharing sharing_;
  LaunchTraffic launch_traffic_;
  // That of the last fine burst that was confirmed.
  int64_t shift_ns_ = 0;
  std::map<std::pair<int64_t, Quantity>, Observation> unfinished_;
};

}  // namespace rafter::counters::sampled
