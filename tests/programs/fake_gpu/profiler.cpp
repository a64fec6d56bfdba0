// The range profiler, with the habits that CUPTI 13.0 showed on an H200. FAKE_FAIL=FUNCTION=CODE makes that
// function fail.
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <vector>

#include "gpu.h"

struct CUpti_RangeProfiler_Object {
  enum { disabled, enabled, configured, started, stopped, decoded } state = disabled;
  CUpti_RangeProfiler_SetConfig_Params config{};
  size_t passes = 0;
  // Of the next image, and of the configuration that was applied.
  size_t counters = 0, applied = 0;
  std::vector<Execution> executions;
};

namespace {

using Profiler = CUpti_RangeProfiler_Object;

// The counter data image: this, and then the ranges.
struct Image {
  size_t counters, capacity, size, passes, passes_done;
  bool is_of_other_counters, was_patched;

  Execution* ranges() { return reinterpret_cast<Execution*>(this + 1); }
};

struct State {
  bool initialised = false;
  Profiler profilers[8];
  std::mutex mutex;
  // A hash of the counters' names, which ties an image to its configuration.
  std::map<const void*, size_t> counters_of_host;
  std::map<std::string, size_t> counters_of_config;
  int windows = 0, sessions = 0;
};
State& state = *new State();

size_t hash_of(const char** names, size_t count) {
  std::string all;
  for (size_t at = 0; at < count; ++at) all += names[at];
  return std::hash<std::string>()(all);
}

std::string content_of(const uint8_t* config, size_t size) {
  while (size > 0 && config[size - 1] == 0) --size;
  return {config, config + size};
}

double value_of(const std::string& counter, Execution execution) {
  const auto has = [&](const char* part) { return counter.find(part) != std::string::npos; };
  // Patching makes a kernel that polls execute more.
  static int polls = 0;
  if (counter == "smsp__sass_inst_executed.sum" && has_quirk("polls"))
    return (2000 + 500 * ++polls) * execution.work;
  // Tracing adds instructions.
  if (counter == "smsp__inst_executed.sum" && execution.is_traced) return 1470 * execution.work;
  if (counter == "gpu__time_duration.sum") return execution.ns + 500;
  if (has("per_second")) return 1.98e9;
  if (!counter.ends_with(".sum")) return has("peak_sustained") && !has("pct") ? 64 : 1;
  if (has("inst_executed.sum") || has("op_ffma_")) return 1000 * execution.work;
  if (has("op_hfma_") && has_quirk("fp16-fmas")) return 32 * execution.work;
  if (has("dram__bytes_read")) return 4000 * execution.work;
  return has("_pred_on") || has("tensor") || has("dram__") || has("conflicts") ? 0 : execution.work;
}

}  // namespace

// Later headers may have added fields, but the size must cover those that are read.
// NOLINTBEGIN(bugprone-macro-parentheses): Params is a type.
#define FUNCTION(name, Params, last)                                                             \
  static CUptiResult name##_body(Params& p);                                                     \
  EXPORT CUptiResult name(Params* p) {                                                           \
    REQUIRE(p->structSize >= CUPTI_PROFILER_STRUCT_SIZE(Params, last) &&                         \
            p->structSize <= Params##_STRUCT_SIZE);                                              \
    REQUIRE(!p->pPriv && (state.initialised || !std::strcmp(#name, "cuptiProfilerInitialize"))); \
    const std::lock_guard lock(state.mutex);                                                     \
    return injected(#name) ? injected(#name) : name##_body(*p);                                  \
  }                                                                                              \
  static CUptiResult name##_body([[maybe_unused]] Params& p)
// NOLINTEND(bugprone-macro-parentheses)
#define REAL(name, Params, last) \
  FUNCTION(name, Params, last) { return really(#name, &p); }

bool is_counting(int device) { return state.profilers[device].state == Profiler::started; }

bool holds_counters(int device) { return state.profilers[device].state != Profiler::disabled; }

bool count(int device, Execution execution) {
  const std::lock_guard lock(state.mutex);
  if (!is_counting(device)) return false;
  std::vector<Execution>& executions = state.profilers[device].executions;
  if (executions.size() == 1 && has_quirk("hidden-kernel")) executions.push_back({77, 77});
  executions.push_back(execution);
  return true;
}

EXPORT int fake_windows() { return state.windows; }
EXPORT int fake_sessions() { return state.sessions; }

FUNCTION(cuptiProfilerInitialize, CUpti_Profiler_Initialize_Params, pPriv) {
  return state.initialised = true, CUPTI_SUCCESS;
}

EXPORT CUptiResult cuptiProfilerDeviceSupported(CUpti_Profiler_DeviceSupported_Params* p) {
  p->vGpu =
      has_quirk("virtual") ? CUPTI_PROFILER_CONFIGURATION_DISABLED : CUPTI_PROFILER_CONFIGURATION_SUPPORTED;
  return CUPTI_SUCCESS;
}

FUNCTION(cuptiDeviceGetChipName, CUpti_Device_GetChipName_Params, pChipName) {
  p.pChipName = std::getenv("FAKE_CHIP") ? std::getenv("FAKE_CHIP") : "GH100";
  return CUPTI_SUCCESS;
}

FUNCTION(cuptiProfilerGetCounterAvailability, CUpti_Profiler_GetCounterAvailability_Params,
         pCounterAvailabilityImage) {
  REQUIRE(state.profilers[device_of(p.ctx)].state == Profiler::disabled && !is_sampling(device_of(p.ctx)));
  REQUIRE(!p.pCounterAvailabilityImage || p.counterAvailabilityImageSize == 1);
  if (p.pCounterAvailabilityImage) *p.pCounterAvailabilityImage = 42;
  p.counterAvailabilityImageSize = 1;
  return CUPTI_SUCCESS;
}

FUNCTION(cuptiProfilerHostInitialize, CUpti_Profiler_Host_Initialize_Params, pHostObject) {
  REQUIRE(p.pCounterAvailabilityImage && *p.pCounterAvailabilityImage == 42);
  p.pCounterAvailabilityImage = nullptr;
  return really("cuptiProfilerHostInitialize", &p);
}

FUNCTION(cuptiProfilerHostConfigAddMetrics, CUpti_Profiler_Host_ConfigAddMetrics_Params, numMetrics) {
  state.counters_of_host[p.pHostObject] = hash_of(p.ppMetricNames, p.numMetrics);
  return really("cuptiProfilerHostConfigAddMetrics", &p);
}

FUNCTION(cuptiProfilerHostGetConfigImage, CUpti_Profiler_Host_GetConfigImage_Params, pConfigImage) {
  const CUptiResult result = really("cuptiProfilerHostGetConfigImage", &p);
  state.counters_of_config[content_of(p.pConfigImage, p.configImageSize)] =
      state.counters_of_host.at(p.pHostObject);
  return result;
}

REAL(cuptiProfilerHostGetConfigImageSize, CUpti_Profiler_Host_GetConfigImageSize_Params, configImageSize)
REAL(cuptiProfilerHostGetNumOfPasses, CUpti_Profiler_Host_GetNumOfPasses_Params, numOfPasses)
REAL(cuptiProfilerHostDeinitialize, CUpti_Profiler_Host_Deinitialize_Params, pHostObject)

FUNCTION(cuptiRangeProfilerEnable, CUpti_RangeProfiler_Enable_Params, pRangeProfilerObject) {
  p.pRangeProfilerObject = &state.profilers[device_of(p.ctx)];
  REQUIRE(p.pRangeProfilerObject->state == Profiler::disabled && !is_sampling(device_of(p.ctx)));
  p.pRangeProfilerObject->state = Profiler::enabled;
  return CUPTI_SUCCESS;
}

FUNCTION(cuptiRangeProfilerDisable, CUpti_RangeProfiler_Disable_Params, pRangeProfilerObject) {
  REQUIRE(p.pRangeProfilerObject->state != Profiler::disabled);
  *p.pRangeProfilerObject = {};
  return CUPTI_SUCCESS;
}

// An image is initialised for the counters of the last call of this, since nothing else names them.
FUNCTION(cuptiRangeProfilerGetCounterDataSize, CUpti_RangeProfiler_GetCounterDataSize_Params,
         counterDataSize) {
  REQUIRE(p.pRangeProfilerObject->state != Profiler::disabled && p.maxNumRangeTreeNodes >= p.maxNumOfRanges);
  p.pRangeProfilerObject->counters = hash_of(p.pMetricNames, p.numMetrics);
  p.counterDataSize = sizeof(Image) + p.maxNumOfRanges * sizeof(Execution);
  return CUPTI_SUCCESS;
}

FUNCTION(cuptiRangeProfilerCounterDataImageInitialize, CUpti_RangeProfiler_CounterDataImage_Initialize_Params,
         pCounterData) {
  REQUIRE(p.pRangeProfilerObject->counters != 0 && p.pRangeProfilerObject->state != Profiler::started);
  new (p.pCounterData)
      Image{p.pRangeProfilerObject->counters, (p.counterDataSize - sizeof(Image)) / sizeof(Execution)};
  return CUPTI_SUCCESS;
}

FUNCTION(cuptiRangeProfilerSetConfig, CUpti_RangeProfiler_SetConfig_Params, targetNestingLevel) {
  Profiler& profiler = *p.pRangeProfilerObject;
  REQUIRE(profiler.state == Profiler::enabled || profiler.state == Profiler::decoded);
  if (profiler.state == Profiler::decoded && has_quirk("one-config")) return CUPTI_ERROR_INVALID_OPERATION;
  if (p.replayMode == CUPTI_UserReplay && has_quirk("no-user-replay")) return CUPTI_ERROR_NOT_SUPPORTED;
  // Within a session, only the counter data image can be changed.
  if (profiler.state == Profiler::enabled) profiler.config = p, ++state.sessions;
  profiler.config.pCounterDataImage = p.pCounterDataImage;
  const CUpti_RangeProfiler_SetConfig_Params& kept = profiler.config;
  if (profiler.state == Profiler::enabled ||
      (kept.replayMode != CUPTI_KernelReplay && !has_quirk("copies-config")))
    profiler.applied = state.counters_of_config.at(content_of(kept.pConfig, kept.configSize));
  CUpti_Profiler_Host_GetNumOfPasses_Params passes{CUpti_Profiler_Host_GetNumOfPasses_Params_STRUCT_SIZE,
                                                   nullptr, p.configSize, const_cast<uint8_t*>(p.pConfig)};
  REQUIRE(really("cuptiProfilerHostGetNumOfPasses", &passes) == CUPTI_SUCCESS);
  auto& image = *reinterpret_cast<Image*>(p.pCounterDataImage);
  image.is_of_other_counters = image.counters != profiler.applied;
  image.was_patched = kept.replayMode == CUPTI_KernelReplay;
  REQUIRE(p.replayMode == kept.replayMode && kept.maxRangesPerPass <= image.capacity);
  REQUIRE(p.range == CUPTI_AutoRange && p.numNestingLevels == 1 && p.minNestingLevel == 1 &&
          kept.passIndex == image.passes_done);
  REQUIRE(p.replayMode != CUPTI_KernelReplay || passes.numOfPasses == 1 || has_quirk("may-replay"));
  profiler.state = Profiler::configured;
  profiler.passes = passes.numOfPasses;
  profiler.executions.clear();
  return CUPTI_SUCCESS;
}

FUNCTION(cuptiRangeProfilerStart, CUpti_RangeProfiler_Start_Params, pRangeProfilerObject) {
  REQUIRE(p.pRangeProfilerObject->state == Profiler::configured && !must_not_wait());
  p.pRangeProfilerObject->state = Profiler::started;
  ++state.windows;
  return CUPTI_SUCCESS;
}

FUNCTION(cuptiRangeProfilerStop, CUpti_RangeProfiler_Stop_Params, isAllPassSubmitted) {
  REQUIRE(p.pRangeProfilerObject->state == Profiler::started && !must_not_wait());
  p.pRangeProfilerObject->state = Profiler::stopped;
  return CUPTI_SUCCESS;
}

FUNCTION(cuptiRangeProfilerDecodeData, CUpti_RangeProfiler_DecodeData_Params, numOfRangeDropped) {
  Profiler& profiler = *p.pRangeProfilerObject;
  REQUIRE(profiler.state == Profiler::stopped);
  profiler.state = Profiler::decoded;
  auto& image = *reinterpret_cast<Image*>(profiler.config.pCounterDataImage);
  const size_t kept = std::min(profiler.executions.size(), profiler.config.maxRangesPerPass);
  REQUIRE(image.passes_done == 0 || image.size == kept);
  p.numOfRangeDropped = profiler.executions.size() - kept;
  if (image.passes_done == 0) std::copy_n(profiler.executions.begin(), image.size = kept, image.ranges());
  image.passes = profiler.passes;
  image.passes_done += profiler.config.replayMode == CUPTI_KernelReplay ? profiler.passes : 1;
  profiler.config.passIndex = image.passes_done % profiler.passes;
  return CUPTI_SUCCESS;
}

FUNCTION(cuptiRangeProfilerGetCounterDataInfo, CUpti_RangeProfiler_GetCounterDataInfo_Params,
         numTotalRanges) {
  p.numTotalRanges = reinterpret_cast<const Image*>(p.pCounterDataImage)->size;
  return CUPTI_SUCCESS;
}

FUNCTION(cuptiProfilerHostEvaluateToGpuValues, CUpti_Profiler_Host_EvaluateToGpuValues_Params,
         pMetricValues) {
  auto& image = *reinterpret_cast<Image*>(const_cast<uint8_t*>(p.pCounterDataImage));
  REQUIRE(p.rangeIndex < image.size && image.passes_done == image.passes &&
          image.counters == hash_of(p.ppMetricNames, p.numMetrics));
  for (size_t at = 0; at < p.numMetrics; ++at) {
    const bool needs_patching =
        std::strstr(p.ppMetricNames[at], "_sass_") && !std::strstr(p.ppMetricNames[at], "peak");
    const bool is_missing = (image.is_of_other_counters && at > 1) || (needs_patching && !image.was_patched);
    p.pMetricValues[at] = is_missing ? NAN : value_of(p.ppMetricNames[at], image.ranges()[p.rangeIndex]);
  }
  return CUPTI_SUCCESS;
}
