// A launch looks up L2 by itself, just before and after its kernel's warps run: 20,000 sectors on an H100.
// How much of that a kernel's count includes depends on where the samples begin and end.
#pragma once

#include "counters/sampled/burst.h"

namespace rafter::counters::sampled {

class LaunchTraffic {
 public:
  // Reads the samples in which the SMs were idle, beside one in which they worked.
  void learn(const Burst& fine_burst);
  // For one launch. It is 0 until the GPU has been seen to idle beside a kernel.
  double sectors() const { return edges_ > 0 ? 2 * sectors_ / edges_ : 0; }

 private:
  double sectors_ = 0, edges_ = 0;
};

}  // namespace rafter::counters::sampled
