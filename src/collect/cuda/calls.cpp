#include "collect/cuda/calls.h"

#include "collect/cuda/activity.h"
#include "collect/cuda/decoder.h"
#include "collect/cuda/devices.h"
#include "collect/runtime/cold.h"
#include "collect/runtime/definitions.h"
#include "collect/runtime/window.h"
#include "wire/environment.h"

namespace rafter::collect::cuda {
namespace {

enum Role : uint8_t {
  kTraced = 1,
  kStartsWork = 2,
  kStartsKernel = 4,
  kMayBlock = 8,
  kResumes = 16,
  kPauses = 32,
  kManaged = 64,
  kReturnsNoStatus = 128,
};

struct Function {
  wire::StringId name;
  uint8_t roles;
};

Function functions[2][kMaxCallbackId];

// A runtime call makes driver calls. Only the outermost is the program's.
struct Outermost {
  uint32_t depth;
  wire::Ticks start;
  wire::StringId kernel;
};
constinit thread_local Outermost outermost{};

// "cudaLaunchKernel_ptsz_v7000" is cudaLaunchKernel.
std::string_view plain_name(std::string_view name) {
  name.remove_prefix(name.find_first_not_of('_'));
  return name.substr(0, name.find('_'));
}

uint8_t roles_of(std::string_view name) {
  name.remove_prefix(name.starts_with("cuda") ? 4 : 2);
  const auto starts = [&](auto... prefixes) { return (name.starts_with(prefixes) || ...); };
  if (starts("LaunchKernel", "LaunchCooperativeKernel", "LaunchGrid") || name == "Launch") {
    return kTraced | kStartsWork | kStartsKernel;
  }
  if (starts("Memcpy", "Memset", "MemPrefetch", "GraphLaunch")) {
    return kTraced | kStartsWork | (starts("Memcpy") && !name.ends_with("Async") ? kMayBlock : 0);
  }
  if (name.ends_with("Synchronize") || starts("Free", "MemFree", "DeviceReset")) return kTraced | kMayBlock;
  if (name.ends_with("Managed")) return kTraced | kManaged;
  if (starts("Malloc", "MemAlloc", "HostAlloc", "MemHostAlloc", "HostRegister", "MemHostRegister",
             "MemCreate", "MemRelease", "StreamWaitEvent", "LaunchHostFunc", "GraphInstantiate")) {
    return kTraced;
  }
  if (name == "ProfilerStart") return kTraced | kResumes;
  if (name == "ProfilerStop") return kTraced | kPauses;
  return starts("GetError", "CreateChannelDesc", "Register", "Unregister") ? kReturnsNoStatus : 0;
}

void enter(Outermost& call, const Function& function, wire::Header header, const CUpti_CallbackData& data) {
  if (function.roles & kResumes) set_paused(false);
  if (function.roles & kPauses) set_paused(true);
  const bool records = recording();
  trace_work(records);
  call.start = 0;
  if (!records) return;
  // Not at start-up: NVIDIA's OpenCL driver loads this collector too, and then CUPTI holds nothing.
  static std::atomic<bool> buffering{false};
  if (!buffering.load(std::memory_order_relaxed) && emit(wire::Buffering{flagged(true)})) buffering = true;
  call.kernel =
      function.roles & kStartsKernel ? intern_recurring(data.symbolName ? data.symbolName : "a kernel") : 0;
  call.start = ticks();
  if (function.roles & kMayBlock) emit(wire::CallBegin{header, function.name, call.start});
}

void leave(const Outermost& call, const Function& function, wire::Header header,
           const CUpti_CallbackData& data) {
  const wire::Ticks end = ticks();
  const bool has_status = data.functionReturnValue && !(function.roles & kReturnsNoStatus);
  const int32_t status =
      has_status ? *static_cast<const int32_t*>(data.functionReturnValue) : wire::kNoStatus;
  if (call.start && (function.roles & kStartsWork)) {
    emit(wire::Launch{header, function.name, call.start, end, status, status == 0 ? call.kernel : 0,
                      launch_key(data.correlationId)});
  } else if (call.start) {
    emit(wire::Call{header, function.name, call.start, end, status});
  }
  if (function.roles & kMayBlock) on_wait_over(launch_key(data.correlationId));
  if (function.roles & kManaged) on_managed_allocation();
  // Either shows that the driver is ready.
  if (status == 0 && (data.context || (function.roles & kStartsWork))) survey_devices();
}

}  // namespace

void enable_calls(CUpti_SubscriberHandle subscriber) {
  const bool all = number_from(wire::env::kAllCalls, 0);
  for_each_callback([&](CUpti_CallbackDomain domain, CUpti_CallbackId id, const char* versioned) {
    const std::string_view name = plain_name(versioned);
    const uint8_t roles = roles_of(name);
    if (!all && !(roles & kTraced)) return;
    functions[domain == CUPTI_CB_DOMAIN_DRIVER_API][id] = {intern(name), roles};
    cupti.cuptiEnableCallback(1, subscriber, domain, id);
  });
}

bool is_traced(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  return functions[domain == CUPTI_CB_DOMAIN_DRIVER_API][id].name != 0;
}

void on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData& data) {
  const bool is_driver = domain == CUPTI_CB_DOMAIN_DRIVER_API;
  const Function& function = functions[is_driver][id];
  const wire::Header header = flagged(is_driver ? wire::Api::cuda_driver : wire::Api::cuda);
  Outermost& call = outermost;
  if (data.callbackSite == CUPTI_API_ENTER) {
    if (call.depth++ == 0) enter(call, function, header, data);
  } else if (call.depth > 0) {
    // Still nested meanwhile, so that the tracer's own driver calls are not recorded.
    if (call.depth == 1) leave(call, function, header, data);
    --call.depth;
  }
}

void on_graph_node() { outermost.kernel = 0; }

}  // namespace rafter::collect::cuda
