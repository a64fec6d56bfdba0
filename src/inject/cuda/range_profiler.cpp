// Configures and starts as a launch is entered, and stops, decodes and evaluates after it.
//
// The first start after enabling begins a session, which takes 0.2 s. From then on CUPTI ignores the mode,
// the pass and the address of the configuration that it is given, and counts through the passes itself. But
// it reads that address at every start, so single passes take turns in one buffer.
#include "inject/cuda/range_profiler.h"

#include <cmath>
#include <deque>

#include "inject/cuda/activity.h"
#include "inject/cuda/devices.h"
#include "inject/cuda/profiler_api.h"
#include "inject/cuda/unfinished_sets.h"
#include "inject/runtime/definitions.h"
#include "protocol/counting.h"
#include "protocol/environment.h"

namespace rafter::inject::cuda {

void report_no_counters(const std::string& cause) {
  report_loss("no-counters", 0, "kernels are traced but not counted: " + cause);
}

#if __has_include(<cupti_range_profiler.h>)
namespace {

using counters::exact::Replay;
using counters::exact::Slot;

// The control and the duration.
constexpr size_t kInEveryPass = 2;

// Processes of a job may share the folder.
std::string files_of(const counters::exact::Request& request, CUdevice device) {
  if (request.replay != Replay::application) return "";
  return request.folder + "/unfinished-" +
         std::to_string(counters::exact::share_of_rank().value_or(counters::exact::Share()).index) + "-" +
         std::to_string(device) + "-";
}

class Profiler : public RangeProfiler {
 public:
  Profiler(const counters::exact::Request& request, CUcontext context, CUdevice device)
      : request_(request), context_(context), device_(device), unfinished_(files_of(request, device)) {}
  ~Profiler() override { disable(); }

  // Returns what is wrong, or nothing.
  std::string prepare(const std::vector<counters::exact::Wanted>& wanted) {
    calls_.cuptiProfilerInitialize({});
    const char* chip = calls_.cuptiDeviceGetChipName({.deviceIndex = static_cast<size_t>(device_)}).pChipName;
    availability_.resize(
        calls_.cuptiProfilerGetCounterAvailability({.ctx = context_}).counterAvailabilityImageSize);
    calls_.cuptiProfilerGetCounterAvailability({.ctx = context_,
                                                .counterAvailabilityImageSize = availability_.size(),
                                                .pCounterAvailabilityImage = availability_.data()});
    if (!calls_.ok()) return explained_problem();
    chip_ = chip;
    plan_ = counters::exact::make_plan(wanted, request_.replay == Replay::kernel, [&](const auto& counters) {
      ProfilerCalls trial;
      return Configuration(trial, chip_.c_str(), availability_, counters).passes;
    });
    for (const counters::exact::CounterSet& set : plan_.sets) {
      configurations_.emplace_back(calls_, chip_.c_str(), availability_, set.counters);
      // Only in the mode of kernel replay does CUPTI patch kernels. One pass replays nothing there either.
      modes_.push_back(request_.replay == Replay::kernel || set.is_patched() ? CUPTI_KernelReplay
                       : set.passes > 1                                      ? CUPTI_ApplicationReplay
                                                                             : CUPTI_UserReplay);
      if (modes_.back() == CUPTI_UserReplay)
        shared_image_.resize(std::max(shared_image_.size(), configurations_.back().image.size()));
    }
    if (!calls_.ok()) return explained_problem();
    for (const std::string& counter : plan_.unknown)
      report_loss("missing-counter", 0, "CUPTI has no counter " + counter + " for the " + chip_);
    return "";
  }

  const counters::exact::Plan& plan() const override { return plan_; }
  bool has_failed() const override { return failed_; }

  void disable() {
    if (object_)
      ProfilerCalls().cuptiRangeProfilerDisable({.pRangeProfilerObject = std::exchange(object_, nullptr)});
  }

  bool start(Slot slot, uint64_t subject) override {
    if (failed_) return false;
    slot_ = slot;
    subject_ = subject;
    const std::vector<uint8_t> earlier = slot.pass > 0 ? unfinished_.take(subject) : std::vector<uint8_t>();
    if (slot.pass > 0 && earlier.empty()) return false;
    driver_call("cuCtxSynchronize");
    if (const CUptiResult result = pause_kernel_tracing(context_))
      return give_up("in cuptiActivityDisableContext, " + describe(result));
    if (!session_will_do()) disable();
    if (try_to_start(earlier)) return has_started_ = true;
    std::string problem = explained_problem();
    disable();
    shares_image_ = false;
    if (try_to_start(earlier)) return has_started_ = true;
    calls_.take_problem();
    disable();
    if (try_other_mode() && try_to_start(earlier)) return has_started_ = true;
    calls_.take_problem();
    disable();
    // What the scheduler hears as a lost window ends only this set.
    if (has_started_) return start_problem_ = std::move(problem), true;
    resume_kernel_tracing(context_);
    return give_up(problem);
  }

  Values stop(const std::vector<uint64_t>& keys) override {
    Values values;
    const std::string problem =
        start_problem_.empty() ? read(keys.size(), values) : std::exchange(start_problem_, "");
    resume_kernel_tracing(context_);
    if (!problem.empty()) {
      if (!keys.empty())
        report_loss("failed-pass", keys.size(), "counted launches gave no values: " + problem);
      disable();
      if (!std::exchange(shares_image_, false) && keys.size() == 1) try_other_mode();
      return {};
    }
    for (size_t launch = 0; launch < values.size(); ++launch) write(keys[launch], values[launch]);
    return values;
  }

 private:
  const counters::exact::CounterSet& set() const { return plan_.sets[slot_.set]; }

  bool give_up(const std::string& problem) {
    failed_ = true;
    report_no_counters(problem);
    return false;
  }

  bool uses_shared_image(size_t set) const { return shares_image_ && modes_[set] == CUPTI_UserReplay; }

  bool session_will_do() const {
    return slot_.pass == next_pass_ &&
           (slot_.set == session_set_ || (uses_shared_image(slot_.set) && uses_shared_image(session_set_)));
  }

  std::string explained_problem() {
    std::string problem = calls_.take_problem();
    std::string unsupported = why_unsupported(device_);
    return unsupported.empty() ? problem : unsupported;
  }

  // It takes 27 ms a launch instead of 1, but is what NVIDIA's samples use.
  bool try_other_mode() {
    if (modes_[slot_.set] != CUPTI_UserReplay) return false;
    modes_[slot_.set] = CUPTI_KernelReplay;
    return true;
  }

  bool try_to_start(const std::vector<uint8_t>& earlier) {
    if (!object_) {
      object_ = calls_.cuptiRangeProfilerEnable({.ctx = context_}).pRangeProfilerObject;
      session_set_ = slot_.set;
    }
    next_pass_ = (slot_.pass + 1) % set().passes;
    Configuration& configuration = configurations_[slot_.set];
    const bool is_shared = uses_shared_image(slot_.set);
    if (is_shared)
      std::fill(std::ranges::copy(configuration.image, shared_image_.begin()).out, shared_image_.end(), 0);
    const std::vector<uint8_t>& image = is_shared ? shared_image_ : configuration.image;
    const bool alone = set().passes > 1 || request_.replay == Replay::kernel;
    // One to spare, so that a range that no launch of ours made shows in the count.
    const uint32_t ranges = (alone ? 1 : counters::exact::kLargestWindow) + 1;
    // CUPTI holds on to the old image until it is given the new one.
    data_.swap(previous_data_);
    data_ = earlier;
    // Asked each time, since this is where CUPTI learns which counters the image is for.
    const size_t size = calls_
                            .cuptiRangeProfilerGetCounterDataSize({.pRangeProfilerObject = object_,
                                                                   .pMetricNames = configuration.names.data(),
                                                                   .numMetrics = configuration.names.size(),
                                                                   .maxNumOfRanges = ranges,
                                                                   .maxNumRangeTreeNodes = ranges})
                            .counterDataSize;
    data_.resize(size);
    if (earlier.empty()) {
      calls_.cuptiRangeProfilerCounterDataImageInitialize(
          {.pRangeProfilerObject = object_, .counterDataSize = data_.size(), .pCounterData = data_.data()});
    }
    calls_.cuptiRangeProfilerSetConfig({.pRangeProfilerObject = object_,
                                        .configSize = image.size(),
                                        .pConfig = image.data(),
                                        .counterDataImageSize = data_.size(),
                                        .pCounterDataImage = data_.data(),
                                        .range = CUPTI_AutoRange,
                                        .replayMode = modes_[slot_.set],
                                        .maxRangesPerPass = ranges,
                                        .numNestingLevels = 1,
                                        .minNestingLevel = 1,
                                        .passIndex = slot_.pass,
                                        .targetNestingLevel = 1});
    calls_.cuptiRangeProfilerStart({.pRangeProfilerObject = object_});
    return calls_.ok();
  }

  // Returns what is wrong, or nothing.
  std::string read(size_t launches, Values& values) {
    driver_call("cuCtxSynchronize");
    calls_.cuptiRangeProfilerStop({.pRangeProfilerObject = object_});
    const size_t dropped =
        calls_.cuptiRangeProfilerDecodeData({.pRangeProfilerObject = object_}).numOfRangeDropped;
    if (calls_.ok() && (launches == 0 || slot_.pass + 1 < set().passes)) {
      if (launches > 0) unfinished_.keep(subject_, data_);
      values.resize(launches);
      return "";
    }
    const size_t ranges = calls_
                              .cuptiRangeProfilerGetCounterDataInfo(
                                  {.pCounterDataImage = data_.data(), .counterDataImageSize = data_.size()})
                              .numTotalRanges;
    if (calls_.ok() && (ranges != launches || dropped > 0))
      return "CUPTI saw another number of kernels than were launched, so its values cannot be matched to "
             "them.";

    Configuration& configuration = configurations_[slot_.set];
    for (size_t range = 0; range < launches; ++range) {
      std::vector<double>& row = values.emplace_back(configuration.names.size(), NAN);
      calls_.cuptiProfilerHostEvaluateToGpuValues({.pHostObject = configuration.host,
                                                   .pCounterDataImage = data_.data(),
                                                   .counterDataImageSize = data_.size(),
                                                   .rangeIndex = range,
                                                   .ppMetricNames = configuration.names.data(),
                                                   .numMetrics = row.size(),
                                                   .pMetricValues = row.data()});
      // Every kernel executes an instruction.
      if (calls_.ok() && !(row[0] > 0)) return "CUPTI counted no instructions. Try --replay kernel.";
      if (calls_.ok() && slot_.set != session_set_ && is_of_another_pass(row))
        return "CUPTI kept the counters of an earlier pass, so each pass now gets a session of its own.";
    }
    return calls_.take_problem();
  }

  bool is_of_another_pass(const std::vector<double>& row) const {
    bool has_own = row.size() == kInEveryPass;
    for (size_t at = kInEveryPass; at < row.size(); ++at) {
      if (std::isnan(row[at]) && set().counters[at].ends_with(".sum")) return true;
      has_own |= !std::isnan(row[at]);
    }
    return !has_own;
  }

  void write(protocol::LaunchKey key, const std::vector<double>& row) const {
    for (size_t at = 0; at < row.size(); ++at) {
      const std::string& counter = set().counters[at];
      // A ratio of nothing to nothing is NaN too, which is no loss.
      if (std::isnan(row[at]) && counter.ends_with(".sum"))
        report_loss("missing-counter", 1, "counted launches got no value of " + counter + " from CUPTI");
      emit(protocol::Counted{.counter = intern_recurring(counter.c_str()), .key = key, .value = row[at]});
    }
  }

  const counters::exact::Request& request_;
  CUcontext context_;
  CUdevice device_;
  ProfilerCalls calls_;
  std::string chip_;
  std::vector<uint8_t> availability_;
  counters::exact::Plan plan_;
  std::deque<Configuration> configurations_;
  std::vector<CUpti_ProfilerReplayMode> modes_;
  UnfinishedSets unfinished_;

  CUpti_RangeProfiler_Object* object_ = nullptr;
  size_t session_set_ = 0;
  size_t next_pass_ = 0;
  std::vector<uint8_t> shared_image_;
  bool shares_image_ = true;
  bool has_started_ = false;
  bool failed_ = false;
  std::string start_problem_;
  Slot slot_{};
  uint64_t subject_ = 0;
  std::vector<uint8_t> data_, previous_data_;
};

}  // namespace

std::unique_ptr<RangeProfiler> open_range_profiler(const counters::exact::Request& request, CUcontext context,
                                                   CUdevice device) {
  if (request.architectures.empty()) {
    report_no_counters(std::string(protocol::env::kCounters) +
                       " was changed on its way to the program, or comes from another version of Rafter.");
    return nullptr;
  }
  const std::string arch = architecture_of(device);
  const std::vector<counters::exact::Wanted> wanted = request.wanted_on(arch);
  auto profiler = std::make_unique<Profiler>(request, context, device);
  const std::string problem =
      !ProfilerCalls::are_available() ? "the program's CUPTI is older than CUDA 12.6, which brought the "
                                        "range profiler. Set RAFTER_CUPTI to a "
                                        "later one, and LD_PRELOAD too if the program loads its own."
      : wanted.empty() ? "Rafter has no definitions for " + arch + ", or it has nothing that -b names."
                       : profiler->prepare(wanted);
  if (problem.empty()) return profiler;
  report_no_counters(problem);
  return nullptr;
}
#else
std::unique_ptr<RangeProfiler> open_range_profiler(const counters::exact::Request&, CUcontext, CUdevice) {
  report_no_counters("Rafter was built with a CUDA toolkit older than 12.6. Build it with a later one.");
  return nullptr;
}
#endif

}  // namespace rafter::inject::cuda
