// CUPTI's range profiler on one context, with a range for each kernel.
#pragma once

#include <cuda.h>

#include <memory>

#include "counters/exact/scheduler.h"

namespace rafter::inject::cuda {

// It reports its own failures as losses, and writes the values that it reads.
class RangeProfiler : public counters::exact::Hardware {
 public:
  virtual const counters::exact::Plan& plan() const = 0;
  // Counting cannot go on.
  virtual bool has_failed() const = 0;
};

// Null if it cannot count there, which is reported. The context must be current.
std::unique_ptr<RangeProfiler> open_range_profiler(const counters::exact::Request& request, CUcontext context,
                                                   CUdevice device);

void report_no_counters(const std::string& cause);

}  // namespace rafter::inject::cuda
