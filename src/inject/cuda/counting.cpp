#include "inject/cuda/counting.h"

#include <unistd.h>

#include "inject/cuda/calls.h"
#include "inject/cuda/counted_context.h"
#include "inject/runtime/cold.h"
#include "inject/runtime/definitions.h"
#include "protocol/environment.h"

namespace rafter::inject::cuda {
namespace {

using Context = std::shared_ptr<CountedContext>;

struct Counting {
  CUpti_CallbackFunc tracer = nullptr;
  pid_t process = 0;
  counters::exact::Request request;
  CallRole roles[2][kMaxCallbackId];
  std::atomic<int> captures{0};
  std::mutex mutex;
  std::map<CUcontext, Context> contexts;
  bool finished = false;
};

// The calls that counting makes itself are not the program's.
constinit thread_local bool is_counting = false;
// Keeps the context from a call's entry to its exit, by a pointer that needs no destructor.
constinit thread_local Context* entered = nullptr;

void untraced(const auto& action) {
  const bool was = std::exchange(is_counting, true);
  action();
  is_counting = was;
}

Context context_of(CUcontext handle, bool create) {
  auto& all = immortal<Counting>();
  const std::lock_guard lock(all.mutex);
  if (const auto found = all.contexts.find(handle); found != all.contexts.end()) return found->second;
  if (!create || !handle || all.finished) return nullptr;
  return all.contexts[handle] = std::make_shared<CountedContext>(all.request, handle, all.captures);
}

std::map<CUcontext, Context> every_context() {
  const std::lock_guard lock(immortal<Counting>().mutex);
  return immortal<Counting>().contexts;
}

void enter(CallRole role, const CUpti_CallbackData& data) {
  if (role.kind == CallRole::begin_capture) {
    ++immortal<Counting>().captures;
    for (const auto& [handle, context] : every_context()) context->close();
  } else if (role.kind == CallRole::host_wait) {
    // A program that is killed after a wait then keeps its counters.
    if (const Context context = context_of(data.context, false)) context->close();
  } else if (role.kind != CallRole::end_capture) {
    const Context context = context_of(data.context, true);
    if (!context) return;
    context->enter(role, data);
    entered = new Context(context);
  }
}

// The runtime's call and the driver's within it are both counted, at both ends.
void leave(CallRole role, const CUpti_CallbackData& data) {
  const bool failed = data.functionReturnValue && *static_cast<const int*>(data.functionReturnValue) != 0;
  if (role.kind == CallRole::end_capture || (role.kind == CallRole::begin_capture && failed)) {
    std::atomic<int>& captures = immortal<Counting>().captures;
    if (--captures < 0) ++captures;
  } else if (const std::unique_ptr<Context> context{std::exchange(entered, nullptr)}) {
    (*context)->leave(role, data);
  }
}

void forget(CUcontext handle) {
  const Context context = context_of(handle, false);
  if (!context) return;
  context->finish();
  const std::lock_guard lock(immortal<Counting>().mutex);
  immortal<Counting>().contexts.erase(handle);
}

void on_callback(void* user, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* details) {
  if (is_counting) return;
  const Counting& all = immortal<Counting>();
  if (domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING)
    return untraced([&] { forget(static_cast<const CUpti_ResourceData*>(details)->context); });
  if (domain != CUPTI_CB_DOMAIN_RUNTIME_API && domain != CUPTI_CB_DOMAIN_DRIVER_API)
    return all.tracer(user, domain, id, details);

  const auto& data = *static_cast<const CUpti_CallbackData*>(details);
  // Whatever CUPTI calls to replay a kernel comes between the launch's entry and exit.
  constinit static thread_local int depth_in_launch = 0;
  const bool enters = data.callbackSite == CUPTI_API_ENTER;
  if (entered && (enters || depth_in_launch > 0)) {
    depth_in_launch += enters ? 1 : -1;
    return;
  }
  const CallRole role = all.roles[domain == CUPTI_CB_DOMAIN_DRIVER_API][id];
  if (!enters && role.kind != CallRole::none) untraced([&] { leave(role, data); });
  if (is_traced(domain, id)) all.tracer(user, domain, id, details);
  if (enters && role.kind != CallRole::none) untraced([&] { enter(role, data); });
}

}  // namespace

CUpti_CallbackFunc with_counting(CUpti_CallbackFunc tracer) {
  const char* request = std::getenv(protocol::env::kCounters);
  if (!request || !*request) return tracer;
  immortal<Counting>().tracer = tracer;
  immortal<Counting>().request = counters::exact::Request::decode(request);
  return on_callback;
}

void enable_counting() {
  auto& all = immortal<Counting>();
  if (!all.tracer) return;
  all.process = ::getpid();
  CUptiResult result =
      enable_callback(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
  for_each_callback([&](CUpti_CallbackDomain domain, CUpti_CallbackId id, const char* name) {
    const CallRole role = all.roles[domain == CUPTI_CB_DOMAIN_DRIVER_API][id] = CallRole::of(domain, name);
    if (role.kind != CallRole::none && result == CUPTI_SUCCESS) result = enable_callback(domain, id);
  });
  if (result == CUPTI_SUCCESS) return;
  all.finished = true;
  report_no_counters("in cuptiEnableCallback, " + describe(result));
}

void finish_counting_before_exit() {
  // By then every kind of pass has been used.
  constexpr int kMostHandlers = 256;
  static std::atomic<int> handlers{0};
  if (handlers < kMostHandlers && handlers++ < kMostHandlers) std::atexit(finish_counting);
}

void finish_counting() {
  auto& all = immortal<Counting>();
  // A forked child must leave the parent's counters alone.
  if (!all.tracer || all.process != ::getpid()) return;
  {
    const std::lock_guard lock(all.mutex);
    all.finished = true;
  }
  untraced([] {
    for (const auto& [handle, context] : every_context()) context->finish();
  });
}

void stop_counting(const char* reason) {
  static std::atomic<bool> stopped{false};
  if (immortal<Counting>().process != ::getpid() || stopped.exchange(true)) return;
  finish_counting();
  report_loss("no-counters", 0, std::string("later kernels are not counted, because ") + reason);
}

}  // namespace rafter::inject::cuda
