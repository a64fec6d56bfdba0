#include "inject/cuda/calls.h"

#include "inject/cuda/activity.h"
#include "inject/cuda/decoder.h"
#include "inject/cuda/detach.h"
#include "inject/cuda/devices.h"
#include "inject/cuda/hand_over.h"
#include "inject/cuda/memory.h"
#include "inject/cuda/origins.h"
#include "inject/operators/allocator.h"
#include "inject/runtime/cold.h"
#include "inject/runtime/definitions.h"
#include "inject/runtime/window.h"
#include "inject/stacks/stacks.h"
#include "protocol/environment.h"

namespace rafter::inject::cuda {
namespace {

enum Role : uint16_t {
  kTraced = 1,
  kStartsWork = 2,
  kStartsKernel = 4,
  kMayBlock = 8,
  kResumes = 16,
  kPauses = 32,
  kManaged = 64,
  kReturnsNoStatus = 128,
  kDecompresses = 256,
  kAllocates = 512,
  kBeginsCapture = 1024,
  kEndsCapture = 2048,
  kWaits = 4096,
  kIsCapturable = 8192,
  kUsesGraph = 16384,
};

struct Function {
  protocol::StringId name;
  uint16_t roles;
};

Function functions[2][kMaxCallbackId];
std::atomic<uint32_t> subscriptions{0};
// The last of those in which the capture was told that CUPTI holds records.
std::atomic<uint32_t> buffering{0};

// A runtime call makes driver calls. Only the outermost is the program's.
struct Outermost {
  uint32_t depth;
  uint32_t subscription;
  protocol::Ticks start;
  protocol::StringId kernel;
  protocol::StackId stack;
  uint16_t roles;
};
constinit thread_local Outermost outermost{};

// "cudaLaunchKernel_ptsz_v7000" is cudaLaunchKernel.
std::string_view plain_name(std::string_view name) {
  name.remove_prefix(name.find_first_not_of('_'));
  return name.substr(0, name.find('_'));
}

uint16_t roles_of(std::string_view name) {
  name.remove_prefix(name.starts_with("cuda") ? 4 : 2);
  const auto starts = [&](auto... prefixes) { return (name.starts_with(prefixes) || ...); };
  if (starts("LaunchKernel", "LaunchCooperativeKernel", "LaunchGrid") || name == "Launch") {
    return kTraced | kStartsWork | kStartsKernel | kIsCapturable;
  }
  if (starts("GraphLaunch")) return kTraced | kStartsWork | kUsesGraph;
  if (starts("GraphInstantiate")) return kTraced | kUsesGraph;
  if (starts("Memcpy", "Memset", "MemPrefetch", "MemDiscardAndPrefetch")) {
    return kTraced | kStartsWork | (starts("Memcpy") && !name.ends_with("Async") ? kMayBlock : 0);
  }
  if (starts("MemBatchDecompress")) return kTraced | kStartsWork | kDecompresses;
  if (name.ends_with("Synchronize")) return kTraced | kMayBlock | kWaits;
  if (starts("Free", "MemFree", "DeviceReset")) return kTraced | kMayBlock;
  if (name.ends_with("Managed")) return kTraced | kManaged | kAllocates;
  if (starts("Malloc", "MemAlloc", "HostAlloc", "MemHostAlloc", "HostRegister", "MemHostRegister",
             "MemCreate"))
    return kTraced | kAllocates;
  if (starts("StreamBeginCapture")) return kTraced | kBeginsCapture;
  if (starts("StreamEndCapture")) return kTraced | kEndsCapture;
  if (starts("MemRelease", "StreamWaitEvent", "LaunchHostFunc")) return kTraced;
  if (name == "ProfilerStart") return kTraced | kResumes;
  if (name == "ProfilerStop") return kTraced | kPauses;
  return starts("GetError", "CreateChannelDesc", "Register", "Unregister") ? kReturnsNoStatus : 0;
}

void enter(Outermost& call, const Function& function, protocol::Header header,
           const CUpti_CallbackData& data) {
  call.roles = function.roles;
  if (function.roles & kBeginsCapture) on_capture_begins();
  if (function.roles & kUsesGraph) on_graph_used();
  if (function.roles & kResumes) set_paused(false);
  if (function.roles & kPauses) set_paused(true);
  if (may_reclaim_activity.load(std::memory_order_acquire)) [[unlikely]]
    reclaim_activity();
  const bool records = recording();
  trace_work(records);
  call.start = 0;
  if (!records) return;
  operators::allocator::catch_up();
  // Not at start-up: NVIDIA's OpenCL driver loads this collector too, and then CUPTI holds nothing.
  if (const uint32_t now = subscriptions.load(std::memory_order_relaxed);
      buffering.load(std::memory_order_relaxed) != now && emit(protocol::Buffering{flagged(true)}))
    buffering = now;
  call.kernel =
      function.roles & kStartsKernel ? intern_recurring(data.symbolName ? data.symbolName : "a kernel") : 0;
  call.stack = function.roles & kTraced ? stacks::enter_call() : 0;
  if (call.stack && (function.roles & kAllocates))
    emit(protocol::AllocationStack{.stack = call.stack, .key = launch_key(data.correlationId)});
  call.start = ticks();
  if (!(function.roles & kMayBlock)) return;
  stacks::emit_call_stack(call.stack);
  emit(protocol::CallBegin{header, function.name, call.start});
}

void leave(const Outermost& call, const Function& function, protocol::Header header,
           const CUpti_CallbackData& data) {
  const protocol::Ticks end = ticks();
  const bool has_status = data.functionReturnValue && !(function.roles & kReturnsNoStatus);
  const int32_t status =
      has_status ? *static_cast<const int32_t*>(data.functionReturnValue) : protocol::kNoStatus;
  if (call.start && call.stack) {
    stacks::leave_call();
    stacks::emit_call_stack(call.stack);
  }
  if (call.start && (function.roles & kStartsWork)) {
    // If the window has closed meanwhile, another thread may have turned kernel records off.
    const protocol::StringId expected = status == 0 && recording() ? call.kernel : 0;
    emit(protocol::Launch{header, function.name, call.start, end, status, expected,
                          launch_key(data.correlationId)});
  } else if (call.start) {
    emit(protocol::Call{header, function.name, call.start, end, status});
  }
  if (function.roles & kMayBlock) on_wait_over(launch_key(data.correlationId));
  if (function.roles & kEndsCapture || (function.roles & kBeginsCapture && status != 0)) on_capture_ends();
  if (function.roles & kManaged) on_managed_allocation();
  // The runtime's error has the same number.
  if (status == CUDA_ERROR_OUT_OF_MEMORY && (function.roles & kAllocates)) on_out_of_memory(data);
  if (call.start && status == 0 && (function.roles & kDecompresses)) on_decompression();
  // A call that has a context, or has started work, shows that the driver is ready.
  if (status == 0 && (data.context || (function.roles & kStartsWork))) survey_devices();
}

}  // namespace

void enable_calls() {
  ++subscriptions;
  stacks::start();
  start_origins();
  const bool all = number_from(protocol::env::kAllCalls, 0);
  for_each_callback([&](CUpti_CallbackDomain domain, CUpti_CallbackId id, const char* versioned) {
    const std::string_view name = plain_name(versioned);
    const uint16_t roles = roles_of(name);
    if (!all && !(roles & kTraced)) return;
    functions[domain == CUPTI_CB_DOMAIN_DRIVER_API][id] = {intern(name), roles};
    enable_callback(domain, id);
  });
}

bool is_traced(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  return functions[domain == CUPTI_CB_DOMAIN_DRIVER_API][id].name != 0;
}

void on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData& data) {
  const bool is_driver = domain == CUPTI_CB_DOMAIN_DRIVER_API;
  const Function& function = functions[is_driver][id];
  const protocol::Header header = flagged(is_driver ? protocol::Api::cuda_driver : protocol::Api::cuda);
  Outermost& call = outermost;
  // A call that was under way when an earlier subscription ended never got its exit.
  if (const uint32_t now = subscriptions.load(std::memory_order_relaxed); call.subscription != now)
      [[unlikely]] {
    if (call.depth > 0 && call.start && call.stack) stacks::leave_call();
    call = {.subscription = now};
  }
  if (data.callbackSite == CUPTI_API_ENTER) {
    if (call.depth++ == 0) enter(call, function, header, data);
    on_call_entered(domain, id, data, call.depth == 1);
  } else if (call.depth > 0) {
    if (call.depth == 1) on_call_left(domain, id, data);
    // Still nested meanwhile, so that the tracer's own driver calls are not recorded.
    if (call.depth == 1) leave(call, function, header, data);
    if (call.depth == 1 && detach_is_requested.load(std::memory_order_relaxed)) [[unlikely]]
      offer_detach(function.roles & kWaits, data.context);
    --call.depth;
  }
}

void on_graph_node() {
  Outermost& call = outermost;
  call.kernel = 0;
  if (call.depth > 0 && (call.roles & kIsCapturable)) on_launch_captured();
}

}  // namespace rafter::inject::cuda
