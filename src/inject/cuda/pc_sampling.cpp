#include "inject/cuda/pc_sampling.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <set>

#include "inject/cuda/calls.h"
#include "inject/cuda/launch_call.h"
#include "inject/cuda/pc_files.h"
#include "inject/cuda/pc_turns.h"
#include "inject/runtime/cold.h"
#include "inject/runtime/definitions.h"
#include "protocol/pc_sampling.h"

namespace rafter::inject::cuda {
namespace {

struct PcSampling {
  CUpti_CallbackFunc inner = nullptr;
  std::string folder;
  pid_t process = 0;
  CallRole roles[2][kMaxCallbackId];
  // Held across calls to CUPTI. A callback that only takes note of something does not wait for it, because
  // its thread may hold a lock of the driver's that those calls need.
  std::timed_mutex mutex;
  std::map<CUcontext, PcTurns> contexts;
  std::set<CUdevice> counted_devices;
  // Enabling allocates and may wait, which would invalidate a capture.
  int captures = 0;
  bool finished = false;
};

// The calls that CUPTI makes for PC sampling are not the program's.
constinit thread_local bool is_sampling_call = false;
// Nor are those between the entry and the exit of a launch.
constinit thread_local int launch_depth = 0;

void with_pc_state(std::chrono::seconds patience, const auto& action) {
  auto& all = immortal<PcSampling>();
  if (is_sampling_call || !all.inner) return;
  std::unique_lock lock(all.mutex, std::try_to_lock);
  if (!lock && !(patience.count() > 0 && lock.try_lock_for(patience))) return;
  if (all.finished) return;
  is_sampling_call = true;
  action(all);
  is_sampling_call = false;
}

void if_free(const auto& action) { with_pc_state(std::chrono::seconds(0), action); }
// The program must not hang on a thread that is stuck in the driver.
void when_free(const auto& action) { with_pc_state(std::chrono::seconds(10), action); }

void with_turns_of(CUcontext context, const auto& action) {
  if_free([&](PcSampling& all) {
    if (const auto found = all.contexts.find(context); found != all.contexts.end() && all.captures == 0)
      action(found->second);
  });
}

void retire(PcTurns& turns) {
  turns.end();
  if (const char* why = turns.why_never_sampled())
    report_lost_pc_samples(0, std::string("no PC samples were taken: ") + why);
}

void before_launch(CallRole role, const CUpti_CallbackData& data) {
  const uintptr_t work =
      role.kind == CallRole::graph
          ? reinterpret_cast<uintptr_t>(static_cast<const cuGraphLaunch_params*>(data.functionParams)->hGraph)
          : intern_recurring(data.symbolName ? data.symbolName : "a kernel");
  if_free([&](PcSampling& all) {
    if (all.captures > 0) return;
    PcTurns& turns = all.contexts.try_emplace(data.context, data.context, all.folder).first->second;
    if (all.counted_devices.contains(turns.device())) return;
    if (!turns.launching(work) || !turns.is_good_moment()) return;
    turns.begin();
    if (!turns.is_sampling()) return;
    turns.launching(work);
    // Exit handlers run newest first, so this one comes before those of the libraries that just started.
    [[maybe_unused]] static const int registered = std::atexit(finish_pc_sampling);
  });
}

void on_resource(CUpti_CallbackId id, const CUpti_ResourceData& resource) {
  if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) {
    const auto* code = static_cast<const CUpti_ModuleResourceData*>(resource.resourceDescriptor);
    if (code && code->pCubin) keep_cubin(immortal<PcSampling>().folder, {code->pCubin, code->cubinSize});
    // The module may have the addresses of one that was unloaded.
    with_turns_of(resource.context, [](PcTurns& turns) { turns.collect_if_waiting(); });
  } else if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
    when_free([&](PcSampling& all) {
      const auto found = all.contexts.find(resource.context);
      if (found == all.contexts.end()) return;
      retire(found->second);
      // CUPTI may still write to the buffers of one that it did not disable.
      auto node = all.contexts.extract(found);
      if (node.mapped().is_sampling()) immortal<std::vector<decltype(node)>>().push_back(std::move(node));
    });
  }
}

void after_call(CallRole role, const CUpti_CallbackData& data) {
  const bool failed = data.functionReturnValue && *static_cast<const int*>(data.functionReturnValue) != 0;
  if (role.kind == CallRole::end_capture || (role.kind == CallRole::begin_capture && failed))
    when_free([](PcSampling& all) { all.captures = std::max(all.captures - 1, 0); });
  if (role.kind == CallRole::host_wait && launch_depth == 0 && !failed)
    with_turns_of(data.context, [](PcTurns& turns) { turns.waited(); });
}

void on_pc_callback(void* user, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* details) {
  const PcSampling& all = immortal<PcSampling>();
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) on_resource(id, *static_cast<const CUpti_ResourceData*>(details));
  if (domain != CUPTI_CB_DOMAIN_RUNTIME_API && domain != CUPTI_CB_DOMAIN_DRIVER_API)
    return all.inner(user, domain, id, details);
  if (is_sampling_call) return;

  const auto& data = *static_cast<const CUpti_CallbackData*>(details);
  const CallRole role = all.roles[domain == CUPTI_CB_DOMAIN_DRIVER_API][id];
  const bool launches = role.is_kernel() || role.kind == CallRole::graph;
  if (data.callbackSite == CUPTI_API_ENTER) {
    if (launches && launch_depth++ == 0 && data.context) before_launch(role, data);
    if (role.kind == CallRole::begin_capture) when_free([](PcSampling& state) { ++state.captures; });
    return all.inner(user, domain, id, details);
  }
  all.inner(user, domain, id, details);
  if (launches) launch_depth = std::max(launch_depth - 1, 0);
  after_call(role, data);
}

void leave_locks_to_parent() {
  auto& all = immortal<PcSampling>();
  all.finished = true;
  for (auto& [context, turns] : all.contexts) turns.release_locks();
}

}  // namespace

CUpti_CallbackFunc with_pc_sampling(CUpti_CallbackFunc inner) {
  const char* folder = std::getenv(protocol::pc_sampling::kFolderVariable);
  if (!folder || !*folder) return inner;
  immortal<PcSampling>().inner = inner;
  immortal<PcSampling>().folder = folder;
  return on_pc_callback;
}

// Tracing has enabled all the calls that matter here.
void enable_pc_sampling() {
  auto& all = immortal<PcSampling>();
  if (!all.inner) return;
  all.process = ::getpid();
  for_each_callback([&](CUpti_CallbackDomain domain, CUpti_CallbackId id, const char* name) {
    all.roles[domain == CUPTI_CB_DOMAIN_DRIVER_API][id] = CallRole::of(domain, name);
  });
  enable_callback(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
  ::pthread_atfork(nullptr, nullptr, leave_locks_to_parent);
}

PcTurn first_pc_turn(CUcontext context) {
  PcTurn turn = PcTurn::none;
  when_free([&](PcSampling& all) {
    const auto found = all.contexts.find(context);
    if (found == all.contexts.end() || !found->second.is_sampling()) return;
    turn = found->second.only_repeats_itself() ? PcTurn::has_enough : PcTurn::running;
  });
  return turn;
}

void end_pc_turns(CUdevice device) {
  when_free([&](PcSampling& all) {
    all.counted_devices.insert(device);
    for (auto& [context, turns] : all.contexts) {
      if (turns.device() == device) turns.end();
    }
  });
}

void finish_pc_sampling() {
  if (immortal<PcSampling>().process != ::getpid()) return;
  when_free([](PcSampling& all) {
    for (auto& [context, turns] : all.contexts) retire(turns);
    all.finished = true;
  });
}

void stop_pc_sampling(const char* reason) {
  when_free(
      [&](PcSampling&) { report_lost_pc_samples(0, std::string("PC sampling stopped, because ") + reason); });
  finish_pc_sampling();
}

}  // namespace rafter::inject::cuda
