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
  counters::exact::Launch launch;
  uint64_t start_ns;
  bool captured, is_known_graph;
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
void write_stand_in(const counters::exact::Launch& launch, const std::optional<KernelResources>& resources,
                    CUdevice device, uint64_t start_ns, uint64_t end_ns) {
  const auto& shape = launch.shape;
  const auto [registers, static_shared, local] = resources.value_or(KernelResources());
  emit(protocol::Kernel{
      .header = flagged(protocol::kKernelFromLaunch | (resources ? protocol::Kernel::kHasResources : 0)),
      .device = device_id(device),
      .key = launch.key,
      .start_ns = start_ns,
      .end_ns = end_ns,
      .name = intern(launch.symbol),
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

bool CountedContext::start(counters::exact::Slot slot, uint64_t subject, size_t graph_kernels) {
  // Another thread's launch, already past its entry, would become a range that we do not know of.
  if (calls_under_way_ > 0 || profiler_->has_failed()) return false;
  const Current current(context_);
  if (!blockers_.have_finished()) return has_new_window_ = false;
  return has_new_window_ = profiler_->start(slot, subject, graph_kernels);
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
  // Replay would add CUPTI's own copies to those of a graph.
  const auto graph = role.kind == CallRole::graph && request_.replay == counters::exact::Replay::none
                         ? kernels_of_graph(data)
                         : nullptr;
  const bool considered = (role.is_kernel() || graph) && !call.captured && recording() && may_begin();
  call.is_known_graph = graph != nullptr;
  if (considered) prepare();
  if (considered && scheduler_ && graph) {
    call.decision = scheduler_->decide_graph(graph->id, graph->launches);
    if (call.decision.verdict == Decision::counted) graph_ = graph;
  } else if (considered && scheduler_) {
    call.launch = read_launch(role, data);
    call.launch.key = launch_key(data.correlationId);
    call.launch.number = launches++;
    call.decision = scheduler_->decide(call.launch, sequences_[&call]);
  } else if (scheduler_) {
    scheduler_->close();
  }
  call.start_ns = protocol::monotonic_ns();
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
    write(graph_ ? protocol::Counting::counted_graph : protocol::Counting::counted);
    if (std::exchange(has_new_window_, false)) finish_counting_before_exit();
    if (graph_) return write_graph_kernels(launch_key(data.correlationId), succeeded), tell_progress();
    if (succeeded) {
      write_stand_in(call.launch, read_resources(function_of(role, data), device_), device_, call.start_ns,
                     protocol::monotonic_ns());
    }
    scheduler_->launched(succeeded);
    return tell_progress();
  }
  if (decision.verdict == Decision::timed && decision.work_id)
    write(call.is_known_graph ? protocol::Counting::timed_graph : protocol::Counting::timed);
  if (decision.verdict == Decision::collective) write(protocol::Counting::collective);
  if (role.kind == CallRole::graph && !call.is_known_graph && !call.captured && recording())
    write(protocol::Counting::graph);
  const std::lock_guard lock(mutex_);
  --calls_under_way_;
  if (decision.may_block && succeeded && !call.captured && (scheduler_ || !prepared_))
    blockers_.note(stream_of(role, data));
}

void CountedContext::write_graph_kernels(protocol::LaunchKey key, bool succeeded) {
  const std::shared_ptr<const GraphKernels> graph = std::move(graph_);
  const uint64_t each_ns = (protocol::monotonic_ns() - call.start_ns) / graph->launches.size();
  std::vector<uint64_t> keys;
  for (size_t at = 0; succeeded && at < graph->launches.size(); ++at) {
    counters::exact::Launch launch = graph->launches[at];
    launch.key = keys.emplace_back(protocol::node_launch_key(key, at));
    const uint64_t start_ns = call.start_ns + at * each_ns;
    write_stand_in(launch, graph->resources[at], device_, start_ns, start_ns + each_ns);
  }
  scheduler_->graph_launched(keys);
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
