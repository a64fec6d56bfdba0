// CUPTI's PM sampling over the GPU of stand_in_gpu.h. A call out of the documented order is written to
// $STAND_IN_LOG, as are the sessions and bursts. The file $STAND_IN_UNTIL is made after $STAND_IN_BURSTS
// bursts.
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <fstream>
#include <mutex>
#include <utility>

#include "stand_in_gpu.h"

namespace stand_in {
extern bool driver_ready;
}

struct Image {
  size_t samples;
  bool is_clear;
  int64_t first, interval_ns, clock_offset_ns;
  char config[16];
  bool is_continued;
};

struct CUpti_Profiler_Host_Object {
  std::string config;
};

struct CUpti_PmSampling_Object {
  bool enabled, running;
  // As with the real one, the caller's memory.
  const uint8_t* config;
  int64_t interval_ns, start_ns, stop_ns;
  int bursts;
  size_t held_back;
  Image last;
  // Holds the lock that keeps other processes from the counters.
  int lock;
};

namespace {

using stand_in::has;

// The first five are the recording's columns.
const char* const kMetrics[] = {"dram__bytes_read",
                                "dram__bytes_write",
                                "lts__t_sectors",
                                "TPC.TriageCompute.sm__inst_executed_pipe_fma_realtime",
                                "TPC.TriageCompute.sm__pipe_tensor_cycles_active_realtime",
                                "TPC.TriageCompute.sm__pipe_fp64_cycles_active_realtime",
                                "TPC.TriageCompute.sm__cycles_active",
                                "sm__cycles_active"};
// Counts a nanosecond in the long kernel.
constexpr SampledRun::Counts kSteady = {300, 100, 20, 900, 50};
constexpr int64_t kClockErrorNs = 23'700;

bool profiler_ready = false;
CUpti_PmSampling_Object objects[3];
std::mutex log_mutex;

void log(const std::string& line) {
  const std::lock_guard lock(log_mutex);
  std::ofstream(std::getenv("STAND_IN_LOG"), std::ios::app) << line << '\n';
}

void end_program() {
  if (const char* path = std::getenv("STAND_IN_UNTIL")) std::ofstream{path};
}

CUptiResult refuse(CUptiResult result) {
  end_program();
  return result;
}

#define REQUIRE(condition) \
  if (!(condition))        \
  return log(std::string("misuse ") + __func__ + ": " #condition), refuse(CUPTI_ERROR_INVALID_OPERATION)
// NOLINTBEGIN(bugprone-macro-parentheses)
#define FUNCTION(name, Params)                                                         \
  static CUptiResult name##_body(Params* params);                                      \
  extern "C" __attribute__((visibility("default"))) CUptiResult name(Params* params) { \
    REQUIRE(params->structSize == Params##_STRUCT_SIZE);                               \
    return name##_body(params);                                                        \
  }                                                                                    \
  static CUptiResult name##_body([[maybe_unused]] Params* params)
// NOLINTEND(bugprone-macro-parentheses)

// One letter for each metric.
char letter_of(std::string_view name) {
  const auto* found = std::ranges::find_if(
      kMetrics, [&](const char* base) { return name.starts_with(std::string(base) + "."); });
  return static_cast<char>('a' + (found - kMetrics));
}

// The recording's samples are numbered on through its repeats.
int64_t edge(int64_t number) {
  const SampledRun& run = stand_in::recording();
  const auto size = std::ssize(run.samples);
  return number / size * run.edges.back() + run.edges[number % size];
}

int64_t number_at(int64_t ns) {
  const SampledRun& run = stand_in::recording();
  return ns / run.edges.back() * std::ssize(run.samples) +
         (std::ranges::lower_bound(run.edges, ns % run.edges.back()) - run.edges.begin());
}

double count(const Image& image, size_t sample, size_t metric) {
  const SampledRun& run = stand_in::recording();
  const int64_t step = image.interval_ns / 2000;
  const int64_t first = image.first + static_cast<int64_t>(sample) * step;
  static const bool steady = has("long-kernel");
  static const bool foreign = has("foreign");
  if (metric > 5) return steady || count(image, sample, 3) > 0 ? 100 : 0;
  static const bool no_tensor = has("no-tensor");
  if (metric == 5 || (metric == 4 && no_tensor)) return 0;
  static const double pace = has("slow") ? 0.1 : 1;
  static const bool packed = has("packed-fp16");
  const double rate = packed && metric == 4 ? kSteady[3] : kSteady[metric];
  if (steady) return pace * rate * static_cast<double>(edge(first + step) - edge(first));
  double sum = 0;
  for (int64_t at = first; at < first + step; ++at) {
    sum += run.samples[at % run.samples.size()][metric];
    if (foreign) sum += 20'000;
  }
  return sum;
}

}  // namespace

extern "C" __attribute__((visibility("default"))) CUptiResult cuptiGetResultString(CUptiResult result,
                                                                                   const char** name) {
  *name = result == CUPTI_ERROR_OUT_OF_MEMORY ? "CUPTI_ERROR_OUT_OF_MEMORY" : "CUPTI_ERROR_UNKNOWN";
  return CUPTI_SUCCESS;
}

extern "C" __attribute__((visibility("default"))) CUptiResult cuptiGetVersion(uint32_t* version) {
  *version = has("old-cupti") ? 23 : 24;
  return CUPTI_SUCCESS;
}

FUNCTION(cuptiProfilerInitialize, CUpti_Profiler_Initialize_Params) {
  REQUIRE(stand_in::driver_ready && !profiler_ready);
  profiler_ready = true;
  return CUPTI_SUCCESS;
}

FUNCTION(cuptiProfilerDeviceSupported, CUpti_Profiler_DeviceSupported_Params) {
  params->vGpu =
      has("virtual") ? CUPTI_PROFILER_CONFIGURATION_DISABLED : CUPTI_PROFILER_CONFIGURATION_SUPPORTED;
  return CUPTI_SUCCESS;
}

FUNCTION(cuptiDeviceGetChipName, CUpti_Device_GetChipName_Params) {
  REQUIRE(profiler_ready);
  params->pChipName = "GH100";
  return has("virtual") ? refuse(CUPTI_ERROR_UNKNOWN) : CUPTI_SUCCESS;
}

FUNCTION(cuptiPmSamplingGetCounterAvailability, CUpti_PmSampling_GetCounterAvailability_Params) {
  REQUIRE(profiler_ready && !objects[params->deviceIndex].enabled);
  params->counterAvailabilityImageSize = 1;
  if (params->pCounterAvailabilityImage) *params->pCounterAvailabilityImage = 42;
  return has("denied") ? refuse(CUPTI_ERROR_INSUFFICIENT_PRIVILEGES) : CUPTI_SUCCESS;
}

FUNCTION(cuptiProfilerHostInitialize, CUpti_Profiler_Host_Initialize_Params) {
  REQUIRE(params->profilerType == CUPTI_PROFILER_TYPE_PM_SAMPLING &&
          *params->pCounterAvailabilityImage == 42);
  if (has("starts-cuda")) log("planned");
  params->pHostObject = new CUpti_Profiler_Host_Object;
  return CUPTI_SUCCESS;
}

FUNCTION(cuptiProfilerHostDeinitialize, CUpti_Profiler_Host_Deinitialize_Params) {
  delete params->pHostObject;
  return CUPTI_SUCCESS;
}

FUNCTION(cuptiProfilerHostGetBaseMetrics, CUpti_Profiler_Host_GetBaseMetrics_Params) {
  params->ppMetricNames = const_cast<const char**>(kMetrics);
  params->numMetrics = std::size(kMetrics);
  return CUPTI_SUCCESS;
}

FUNCTION(cuptiProfilerHostConfigAddMetrics, CUpti_Profiler_Host_ConfigAddMetrics_Params) {
  for (size_t at = 0; at < params->numMetrics; ++at)
    params->pHostObject->config += letter_of(params->ppMetricNames[at]);
  return CUPTI_SUCCESS;
}

FUNCTION(cuptiProfilerHostGetConfigImageSize, CUpti_Profiler_Host_GetConfigImageSize_Params) {
  params->configImageSize = params->pHostObject->config.size() + 1;
  return CUPTI_SUCCESS;
}

FUNCTION(cuptiProfilerHostGetConfigImage, CUpti_Profiler_Host_GetConfigImage_Params) {
  std::memcpy(params->pConfigImage, params->pHostObject->config.c_str(), params->configImageSize);
  return CUPTI_SUCCESS;
}

FUNCTION(cuptiProfilerHostGetNumOfPasses, CUpti_Profiler_Host_GetNumOfPasses_Params) {
  params->numOfPasses = has("small-passes") && params->configImageSize - 1 > 4 ? 2 : 1;
  return CUPTI_SUCCESS;
}

FUNCTION(cuptiPmSamplingEnable, CUpti_PmSampling_Enable_Params) {
  REQUIRE(profiler_ready && !objects[params->deviceIndex].enabled);
  if (has("busy")) return refuse(CUPTI_ERROR_HARDWARE_BUSY);
  if (has("crash")) end_program(), raise(SIGKILL);
  if (has("hang")) end_program(), sleep(100);
  if (has("freeze")) end_program(), raise(SIGSTOP);
  const int lock =
      open((std::getenv("STAND_IN_LOG") + std::to_string(params->deviceIndex)).c_str(), O_CREAT, 0600);
  if (flock(lock, LOCK_EX | LOCK_NB) != 0) return close(lock), CUPTI_ERROR_HARDWARE_BUSY;
  log("enable " + std::to_string(params->deviceIndex));
  params->pPmSamplingObject = &(objects[params->deviceIndex] = {.enabled = true, .lock = lock});
  return CUPTI_SUCCESS;
}

FUNCTION(cuptiPmSamplingDisable, CUpti_PmSampling_Disable_Params) {
  REQUIRE(params->pPmSamplingObject->enabled && !params->pPmSamplingObject->running);
  log("disable " + std::to_string(params->pPmSamplingObject - objects));
  close(params->pPmSamplingObject->lock);
  *params->pPmSamplingObject = {};
  return CUPTI_SUCCESS;
}

FUNCTION(cuptiPmSamplingSetConfig, CUpti_PmSampling_SetConfig_Params) {
  CUpti_PmSampling_Object& object = *params->pPmSamplingObject;
  // Some versions cannot decode after a second configuration.
  REQUIRE(object.enabled && !object.config &&
          params->triggerMode == CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL);
  if (has("six-counters") && params->configSize - 1 > 6) return CUPTI_ERROR_NOT_SUPPORTED;
  object.config = params->pConfig;
  object.interval_ns = static_cast<int64_t>(params->samplingInterval);
  return CUPTI_SUCCESS;
}

FUNCTION(cuptiPmSamplingGetCounterDataSize, CUpti_PmSampling_GetCounterDataSize_Params) {
  REQUIRE(params->pPmSamplingObject->config);
  params->counterDataSize = sizeof(Image) + params->maxSamples;
  return CUPTI_SUCCESS;
}

FUNCTION(cuptiPmSamplingCounterDataImageInitialize, CUpti_PmSampling_CounterDataImage_Initialize_Params) {
  REQUIRE(params->pPmSamplingObject->enabled);
  *reinterpret_cast<Image*>(params->pCounterData) = {.is_clear = true};
  return CUPTI_SUCCESS;
}

FUNCTION(cuptiPmSamplingStart, CUpti_PmSampling_Start_Params) {
  CUpti_PmSampling_Object& object = *params->pPmSamplingObject;
  REQUIRE(object.config && !object.running);
  if (object.bursts++ > 0 && has("no-restart")) return CUPTI_ERROR_UNKNOWN;
  object.running = true;
  object.start_ns = stand_in::clock_ns();
  return CUPTI_SUCCESS;
}

FUNCTION(cuptiPmSamplingStop, CUpti_PmSampling_Stop_Params) {
  REQUIRE(params->pPmSamplingObject->running);
  params->pPmSamplingObject->running = false;
  params->pPmSamplingObject->stop_ns = stand_in::clock_ns();
  return CUPTI_SUCCESS;
}

FUNCTION(cuptiPmSamplingDecodeData, CUpti_PmSampling_DecodeData_Params) {
  CUpti_PmSampling_Object& object = *params->pPmSamplingObject;
  Image& image = *reinterpret_cast<Image*>(params->pCounterDataImage);
  REQUIRE(object.config && object.stop_ns > object.start_ns && image.is_clear);
  if (const size_t rest = std::exchange(object.held_back, 0)) {
    image = object.last;
    image.first += static_cast<int64_t>(image.samples) * image.interval_ns / 2000;
    image.samples = rest;
    image.is_continued = true;
    params->decodeStopReason = CUPTI_PM_SAMPLING_DECODE_STOP_REASON_END_OF_RECORDS;
    return CUPTI_SUCCESS;
  }
  static int bursts = 0;
  if (++bursts == std::atoi(std::getenv("STAND_IN_BURSTS"))) end_program();
  if (has("overflow") && bursts == 2) return CUPTI_ERROR_OUT_OF_MEMORY;
  if (has("one-short-burst") && bursts > 1) return CUPTI_ERROR_HARDWARE_BUSY;
  log("burst " + std::to_string(&object - objects) + " " + std::to_string(object.interval_ns));
  const size_t taken = (object.stop_ns - object.start_ns) / object.interval_ns;
  const size_t room = has("one-short-burst") ? 1500 : params->counterDataImageSize - sizeof image;
  image = {std::min(taken, room), false, number_at(object.start_ns), object.interval_ns,
           stand_in::clock_ns(CLOCK_REALTIME) - stand_in::clock_ns() + kClockErrorNs};
  if (has("other-clock")) image.clock_offset_ns = 75'000'000'000'000;
  std::strncpy(image.config, reinterpret_cast<const char*>(object.config), sizeof image.config - 1);
  params->decodeStopReason = taken > room ? CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL
                                          : CUPTI_PM_SAMPLING_DECODE_STOP_REASON_END_OF_RECORDS;
  if (has("two-rounds") && taken <= room) {
    image.samples -= object.held_back = image.samples / 2;
    object.last = image;
    params->decodeStopReason = CUPTI_PM_SAMPLING_DECODE_STOP_REASON_OTHER;
  }
  return CUPTI_SUCCESS;
}

FUNCTION(cuptiPmSamplingGetCounterDataInfo, CUpti_PmSampling_GetCounterDataInfo_Params) {
  params->numCompletedSamples = reinterpret_cast<const Image*>(params->pCounterDataImage)->samples;
  return CUPTI_SUCCESS;
}

FUNCTION(cuptiPmSamplingCounterDataGetSampleInfo, CUpti_PmSampling_CounterData_GetSampleInfo_Params) {
  const Image& image = *reinterpret_cast<const Image*>(params->pCounterDataImage);
  REQUIRE(params->sampleIndex < image.samples);
  const int64_t step = image.interval_ns / 2000;
  const int64_t first = image.first + static_cast<int64_t>(params->sampleIndex) * step;
  params->startTimestamp =
      params->sampleIndex == 0 && !image.is_continued ? 0 : edge(first) + image.clock_offset_ns;
  params->endTimestamp = edge(first + step) + image.clock_offset_ns;
  return CUPTI_SUCCESS;
}

FUNCTION(cuptiProfilerHostEvaluateToGpuValues, CUpti_Profiler_Host_EvaluateToGpuValues_Params) {
  const Image& image = *reinterpret_cast<const Image*>(params->pCounterDataImage);
  REQUIRE(params->rangeIndex < image.samples && params->pHostObject->config == image.config);
  for (size_t at = 0; at < params->numMetrics; ++at) {
    const std::string_view name = params->ppMetricNames[at];
    REQUIRE(std::strchr(image.config, letter_of(name)));
    params->pMetricValues[at] = name.ends_with(".sum.peak_sustained")
                                    ? 4 * 132
                                    : count(image, params->rangeIndex, letter_of(name) - 'a');
  }
  return CUPTI_SUCCESS;
}
