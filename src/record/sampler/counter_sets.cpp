#include "record/sampler/counter_sets.h"

#include <algorithm>
#include <span>

#include "counters/sampled/scheduler.h"

namespace rafter::record::sampler {
namespace {

using enum Counter::Unit;
using namespace counters::sampled;

struct Source {
  Quantity quantity;
  Counter::Unit unit;
  std::string_view base_name;
};

// The quantities by importance, and the sources of each by preference. A "realtime" counter is read without
// delay.
constexpr Source kSources[] = {
    {kFmaInstructions, plain, "sm__inst_executed_pipe_fma_realtime"},
    {kFmaInstructions, pipe_cycles, "sm__pipe_fma_cycles_active_realtime"},
    {kFmaInstructions, plain, "smsp__inst_executed_pipe_fma"},
    {kFmaInstructions, plain, "sm__inst_executed_pipe_fma"},
    {kDramRead, plain, "dram__bytes_read"},
    {kDramRead, plain, "dram__bytes_op_read"},
    {kDramWrite, plain, "dram__bytes_write"},
    {kDramWrite, plain, "dram__bytes_op_write"},
    {kTensorCycles, pipe_cycles, "sm__pipe_tensor_cycles_active_realtime"},
    {kTensorCycles, pipe_cycles, "sm__pipe_tensor_cycles_active"},
    {kTensorCycles, pipe_cycles, "sm__pipe_shared_cycles_active_realtime"},
    {kL2Sectors, plain, "lts__t_sectors_realtime"},
    {kL2Sectors, plain, "lts__t_sectors"},
    {kFp64Cycles, pipe_cycles, "sm__pipe_fp64_cycles_active_realtime"},
    {kFp64Cycles, pipe_cycles, "sm__pipe_fp64_cycles_active"},
    {kFp64Cycles, pipe_cycles, "sm__inst_executed_pipe_fp64"},
    {kSmActiveNs, percent_of_time, "sm__cycles_active"},
    {kL1L2Sectors, plain, "lts__t_sectors_srcunit_tex"},
    {kLightFmaThreads, plain, "sm__thread_inst_executed_pipe_fmalite_pred_on"},
    {kLightFmaInstructions, plain, "sm__inst_executed_pipe_fmalite_realtime"},
};

std::shared_ptr<CUpti_Profiler_Host_Object> open_host(const std::string& chip, const uint8_t* availability) {
  auto host =
      CUPTI_PARAMS(CUpti_Profiler_Host_Initialize_Params, .profilerType = CUPTI_PROFILER_TYPE_PM_SAMPLING,
                   .pChipName = chip.c_str(), .pCounterAvailabilityImage = availability);
  CUPTI_CALL(cuptiProfilerHostInitialize, host);
  return {host.pHostObject, [](CUpti_Profiler_Host_Object* object) {
            auto closing = CUPTI_PARAMS(CUpti_Profiler_Host_Deinitialize_Params, .pHostObject = object);
            cupti.cuptiProfilerHostDeinitialize(&closing);
          }};
}

// Names like TPC.TriageCompute.sm__cycles_active are of counters that NVIDIA laid out to share a pass, which
// those of the SMs otherwise do not.
std::vector<Counter> available_counters(CUpti_Profiler_Host_Object* host, bool fewer_counters) {
  auto list = CUPTI_PARAMS(CUpti_Profiler_Host_GetBaseMetrics_Params, .pHostObject = host,
                           .metricType = CUPTI_METRIC_TYPE_COUNTER);
  CUPTI_CALL(cuptiProfilerHostGetBaseMetrics, list);
  std::vector<Counter> chosen;
  for (const Source& source : kSources) {
    if (fewer_counters && source.quantity == kSmActiveNs) break;
    std::string_view best;
    for (const std::string_view name : std::span(list.ppMetricNames, list.numMetrics)) {
      if (name.substr(name.rfind('.') + 1) != source.base_name) continue;
      const bool has_group = name != source.base_name;
      if (best.empty() || (best == source.base_name && has_group && source.base_name.starts_with("sm")))
        best = name;
      if (!has_group && !source.base_name.starts_with("sm")) best = name;
    }
    if (best.empty()) continue;
    const char* suffix = source.unit == percent_of_time ? ".avg.pct_of_peak_sustained_elapsed" : ".sum";
    chosen.push_back({source.quantity, source.unit, std::string(best) + suffix});
  }
  return chosen;
}

// Null if the counters need several passes, or one is refused.
std::unique_ptr<CounterSet> make_set(const std::string& chip, const uint8_t* availability,
                                     std::vector<Counter> counters) {
  auto set = std::make_unique<CounterSet>();
  set->counters = std::move(counters);
  for (const Counter& counter : set->counters) set->names.push_back(counter.name.c_str());
  // After one refusal a host object refuses everything, so each try has its own.
  set->host = open_host(chip, availability);
  auto add = CUPTI_PARAMS(CUpti_Profiler_Host_ConfigAddMetrics_Params, .pHostObject = set->host.get(),
                          .ppMetricNames = set->names.data(), .numMetrics = set->names.size());
  auto size = CUPTI_PARAMS(CUpti_Profiler_Host_GetConfigImageSize_Params, .pHostObject = set->host.get());
  if (cupti.cuptiProfilerHostConfigAddMetrics(&add) || cupti.cuptiProfilerHostGetConfigImageSize(&size))
    return nullptr;
  set->config.resize(size.configImageSize);
  auto image = CUPTI_PARAMS(CUpti_Profiler_Host_GetConfigImage_Params, .pHostObject = set->host.get(),
                            .configImageSize = set->config.size(), .pConfigImage = set->config.data());
  CUPTI_CALL(cuptiProfilerHostGetConfigImage, image);
  auto passes = CUPTI_PARAMS(CUpti_Profiler_Host_GetNumOfPasses_Params, .configImageSize = set->config.size(),
                             .pConfigImage = set->config.data());
  CUPTI_CALL(cuptiProfilerHostGetNumOfPasses, passes);
  return passes.numOfPasses == 1 ? std::move(set) : nullptr;
}

// Into the first set that takes it, or a new one if `may_add`.
bool fit(const std::string& chip, const uint8_t* availability, const Counter& counter, bool may_add,
         CounterSets& sets) {
  for (size_t at = 0; at < sets.size() + may_add; ++at) {
    std::vector<Counter> together = at < sets.size() ? sets[at]->counters : std::vector<Counter>();
    together.push_back(counter);
    if (auto set = make_set(chip, availability, std::move(together))) {
      (at < sets.size() ? sets[at] : sets.emplace_back()) = std::move(set);
      return true;
    }
  }
  return false;
}

}  // namespace

CounterSets plan_sets(const std::string& chip, const uint8_t* availability, bool fewer_counters) {
  std::vector<Counter> counters = available_counters(open_host(chip, availability).get(), fewer_counters);
  // Only on Hopper has it been measured what these say of a kernel's operations.
  if (chip != "GH100")
    std::erase_if(counters, [](const Counter& one) { return one.quantity >= kLightFmaThreads; });
  std::vector<Counter> preferred;
  std::ranges::unique_copy(counters, std::back_inserter(preferred), {}, &Counter::quantity);
  CounterSets sets;
  if (auto all = preferred.empty() ? nullptr : make_set(chip, availability, preferred)) {
    sets.push_back(std::move(all));
    return sets;
  }
  // Some counters need several passes even alone.
  PerQuantity<bool> fitted{};
  for (const Counter& counter : counters) {
    // Every set more makes all of them wait their turn, and L1's share of L2 is not worth that.
    const bool may_add =
        sets.size() < kMostSets && counter.quantity != kL1L2Sectors && counter.quantity < kLightFmaThreads;
    if (!fitted[counter.quantity]) fitted[counter.quantity] = fit(chip, availability, counter, may_add, sets);
  }
  if (sets.empty()) fail("CUPTI can sample none of the counters that are needed on {}", chip);
  return sets;
}

}  // namespace rafter::record::sampler
