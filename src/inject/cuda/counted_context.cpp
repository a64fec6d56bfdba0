#include "inject/cuda/counted_context.h"

#include <fcntl.h>
#include <unistd.h>

#include "counters/exact/hash.h"
#include "counters/exact/names.h"
#include "inject/cuda/counting.h"
#include "inject/cuda/decoder.h"
#include "inject/cuda/devices.h"
#include "inject/cuda/pc_sampling.h"
#include "inject/runtime/definitions.h"
#include "inject/runtime/window.h"
#include "protocol/counting.h"

namespace rafter::inject::cuda {
namespace {

using counters::exact::Decision;

// The hardware gives a thread no fewer, and traced kernels say so.
constexpr uint32_t kFewestRegisters = 16;

std::atomic<int64_t> launches{0};

struct CallUnderWay {
  Decision decision;
  std::array<uint32_t, 7> shape;
  uint64_t start_ns;
  bool captured;
};
constinit thread_local CallUnderWay call{};

// A window may be closed by a thread that has another context, or none.
class Current {
 public:
  explicit Current(CUcontext context)
      : pushed_(driver_call("cuCtxPushCurrent_v2", context) == CUDA_SUCCESS) {}
  Current(const Current&) = delete;
  ~Current() {
    if (CUcontext popped = nullptr; pushed_) driver_call("cuCtxPopCurrent_v2", &popped);
  }

 private:
  bool pushed_;
};

// A counted kernel is not traced.
void write_stand_in(CallRole role, const CUpti_CallbackData& data, CUdevice device) {
  const auto& shape = call.shape;
  const auto resources = read_resources(role, data, device);
  const auto [registers, static_shared, local] = resources.value_or(std::array<uint32_t, 3>());
  emit(protocol::Kernel{
      .header = flagged(protocol::kKernelFromLaunch | (resources ? protocol::Kernel::kHasResources : 0)),
      .device = device_id(device),
      .key = launch_key(data.correlationId),
      .start_ns = call.start_ns,
      .end_ns = protocol::monotonic_ns(),
      .name = intern_recurring(data.symbolName),
      .extent = {shape[0], shape[1], shape[2]},
      .block = {shape[3], shape[4], shape[5]},
      .registers = std::max(registers, kFewestRegisters),
      .shared_bytes = static_shared + shape[6],
      .scratch_bytes = local});
}

}  // namespace

// The kernels of PC sampling's turn must have run before it ends.
bool CountedContext::may_begin() {
  if (prepared_) return true;
  const PcTurn turn = first_pc_turn(context_);
  if (turn == PcTurn::none) return true;
  const Current current(context_);
  if (turn == PcTurn::running || calls_under_way_ > 0 || !blockers_.have_finished()) return false;
  driver_call("cuCtxSynchronize");
  return true;
}

void CountedContext::prepare() {
  if (std::exchange(prepared_, true)) return;
  const Current current(context_);
  int visible = 1;
  driver_call("cuCtxGetDevice", &device_);
  driver_call("cuDeviceGetCount", &visible);
  survey_devices();
  end_pc_turns(device_);
  profiler_ = open_range_profiler(request_, context_, device_);
  if (!profiler_) return;
  finish_counting_before_exit();
  scheduler_.emplace(
      request_, profiler_->plan(),
      request_.multiplexing ? request_.multiplexing->share_of(device_, visible) : counters::exact::Share(),
      static_cast<Hardware&>(*this));
  char name[256] = {};
  driver_call("cuDeviceGetName", +name, static_cast<int>(sizeof name - 1), device_);
  salt_ = request_.multiplexing ? counters::exact::mix_text(0, name)
                                : counters::exact::mix(protocol::monotonic_ns(), ::getpid());
  write_device_properties(device_);
  write_device_property(device_, counters::exact::kPlannedCounters,
                        static_cast<double>(profiler_->plan().distinct_counters()));
  write_device_property(device_, counters::exact::kPlannedPasses, static_cast<double>(scheduler_->passes()));
}

bool CountedContext::start(counters::exact::Slot slot, uint64_t subject) {
  // Another thread's launch, already past its entry, would become a range that we do not know of.
  if (calls_under_way_ > 0 || profiler_->has_failed()) return false;
  const Current current(context_);
  if (!blockers_.have_finished()) return has_new_window_ = false;
  return has_new_window_ = profiler_->start(slot, subject);
}

counters::exact::Hardware::Values CountedContext::stop(const std::vector<uint64_t>& keys) {
  const Current current(context_);
  Values values = profiler_->stop(keys);
  if (!finishing_) finish_counting_before_exit();
  return values;
}

void CountedContext::enter(CallRole role, const CUpti_CallbackData& data) {
  mutex_.lock();
  call.decision = {.may_block = !role.is_kernel() && role.kind != CallRole::old_launch};
  call.captured = captures_ > 0;
  const bool considered = role.is_kernel() && !call.captured && recording() && may_begin();
  if (considered) prepare();
  if (considered && scheduler_) {
    counters::exact::Launch launch = read_launch(role, data);
    launch.key = launch_key(data.correlationId);
    launch.number = launches++;
    call.decision = scheduler_->decide(launch, sequences_[&call]);
    call.shape = launch.shape;
    call.start_ns = protocol::monotonic_ns();
  } else if (scheduler_) {
    scheduler_->close();
  }
  // Outside the capture window, a collective is known only by its symbol.
  if (role.is_kernel() && !considered && !call.captured && data.symbolName)
    call.decision.may_block = counters::exact::is_collective(data.symbolName);
  if (call.decision.verdict == Decision::counted) return;
  ++calls_under_way_;
  mutex_.unlock();
}

void CountedContext::leave(CallRole role, const CUpti_CallbackData& data) {
  const bool succeeded =
      !data.functionReturnValue || *static_cast<const CUresult*>(data.functionReturnValue) == CUDA_SUCCESS;
  const Decision& decision = call.decision;
  const auto write = [&](protocol::Counting what) {
    const uint64_t work_id =
        decision.work_id ? counters::exact::as_work_id(counters::exact::mix(salt_, decision.work_id)) : 0;
    if (succeeded) emit(protocol::Scheduled{flagged(what), launch_key(data.correlationId), work_id});
  };
  if (decision.verdict == Decision::counted) {
    const std::lock_guard lock(mutex_, std::adopt_lock);
    write(protocol::Counting::counted);
    if (succeeded) write_stand_in(role, data, device_);
    if (std::exchange(has_new_window_, false)) finish_counting_before_exit();
    scheduler_->launched(succeeded);
    return tell_progress();
  }
  if (decision.verdict == Decision::timed && decision.work_id) write(protocol::Counting::timed);
  if (decision.verdict == Decision::collective) write(protocol::Counting::collective);
  if (role.kind == CallRole::graph && !call.captured && recording()) write(protocol::Counting::graph);
  const std::lock_guard lock(mutex_);
  --calls_under_way_;
  if (decision.may_block && succeeded && !call.captured && (scheduler_ || !prepared_))
    blockers_.note(stream_of(role, data));
}

// The launcher draws it, since the program's output is not ours.
void CountedContext::tell_progress() const {
  static std::atomic<uint64_t> next_ns{0};
  if (request_.folder.empty() || protocol::monotonic_ns() < next_ns) return;
  next_ns = protocol::monotonic_ns() + 100'000'000;
  const auto [done, wanted] = scheduler_->progress();
  const uint64_t numbers[] = {done, wanted};
  const std::string path =
      request_.folder + "/progress-" + std::to_string(::getpid()) + "-" + std::to_string(device_);
  const int file = ::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0) return;
  [[maybe_unused]] const ssize_t written = ::write(file, numbers, sizeof numbers);
  ::close(file);
}

void CountedContext::close() {
  const std::lock_guard lock(mutex_);
  if (scheduler_) scheduler_->close();
}

void CountedContext::finish() {
  const std::unique_lock lock(mutex_, std::chrono::seconds(2));
  if (!lock) return;
  prepared_ = finishing_ = true;
  if (!scheduler_) return;
  scheduler_->close();
  scheduler_.reset();
  profiler_.reset();
}

}  // namespace rafter::inject::cuda
