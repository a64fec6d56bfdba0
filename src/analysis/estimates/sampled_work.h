// The selected dispatches' work, estimated from the table `sampled_counters`.
#pragma once

#include "analysis/estimates/operations.h"
#include "analysis/selection.h"
#include "counters/sampled/estimator.h"

namespace rafter::analysis {

// Of a kernel or a range, over all its dispatches.
struct SampledWork {
  struct Total {
    counters::sampled::Bounded count;
    // The time of the dispatches that have an estimate, and of those whose own call site was sampled.
    double estimated_ns = 0, covered_ns = 0;
  };

  int64_t dispatches = 0;
  double ns = 0;
  // What tracing is likely to have added to that time, and the most that it may have.
  double tracing_ns = 0, most_tracing_ns = 0;
  // The dispatches that have a `tracing_ns`.
  int64_t slowed = 0;
  // The dispatches that ran during a burst. Only a kernel has them.
  int64_t seen = 0;
  counters::sampled::PerQuantity<Total> totals;
  // Of the dispatches that have an estimate for every pipe, and their time.
  Operations operations;
  double converted_ns = 0;

  void add(const SampledWork& other, double times = 1);
};

struct SampledTotals {
  std::map<std::string, SampledWork> kernels;
  // By label. A range includes those inside it.
  std::map<std::string, SampledWork> ranges;
  // False for a quantity that was not sampled in any burst.
  counters::sampled::PerQuantity<bool> counted{};
};

class SampledModel;

SampledTotals estimate_work(const Selection& selection, const SampledModel& model, bool with_ranges);

}  // namespace rafter::analysis
