// CUPTI times a kernel with code that it adds to every block, which lengthens a kernel of many short blocks.
#pragma once

#include <map>

#include "analysis/report/report.h"

namespace rafter::analysis {

// A smaller share of a kernel's time is left in, because the estimate is no nearer than that.
constexpr double kNoticeableTracing = 0.02;

struct LaunchShape {
  double blocks = 0, block_threads = 0, registers = 0, shared_bytes = 0;
};

// The most of a launch's `ns` that tracing may have added, on a GPU with that many SMs.
double most_tracing_ns(const LaunchShape& launch, double sms, double ns);

// What it is likely to have added on Hopper. `dram_load` is the share of DRAM's ceiling that the launch used.
double likely_tracing_ns(const LaunchShape& launch, double sms, double ns, double dram_load);

// `added` has the part of each kernel's time that is tracing's. The kernels' durations stay as traced.
void take_tracing_out_of_shares(const std::map<std::string, double>& added, Report& report);

}  // namespace rafter::analysis
