#include "counters/sampled/launch_traffic.h"

#include <algorithm>

namespace rafter::counters::sampled {

void LaunchTraffic::learn(const Burst& fine_burst) {
  const auto sms_work = [&](size_t at) {
    return std::ranges::any_of(kSignsOfWork, [&](Quantity sign) {
      return !fine_burst.values[sign].empty() && fine_burst.values[sign][at] > 0;
    });
  };
  const std::vector<float>& sectors = fine_burst.values[kL2Sectors];
  for (size_t at = 1; at + 1 < sectors.size(); ++at) {
    const int edges = sms_work(at - 1) + sms_work(at + 1);
    if (edges == 0 || sms_work(at)) continue;
    sectors_ += sectors[at];
    edges_ += edges;
  }
}

}  // namespace rafter::counters::sampled
