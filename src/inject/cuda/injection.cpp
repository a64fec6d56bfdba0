// The entry point that the CUDA driver calls when it starts, and when CUPTI is attached.
#include "inject/cuda/injection.h"

#include <dlfcn.h>
#include <unistd.h>

#include <chrono>
#include <mutex>

#include "inject/cuda/activity.h"
#include "inject/cuda/calls.h"
#include "inject/cuda/counting.h"
#include "inject/cuda/decoder.h"
#include "inject/cuda/detach.h"
#include "inject/cuda/device_launches.h"
#include "inject/cuda/hand_over.h"
#include "inject/cuda/opcodes.h"
#include "inject/cuda/origins.h"
#include "inject/cuda/pc_sampling.h"
#include "inject/cuda/windows.h"
#include "inject/operators/allocator.h"
#include "inject/runtime/cold.h"
#include "inject/runtime/connection.h"
#include "inject/runtime/definitions.h"
#include "inject/runtime/window.h"
#include "protocol/environment.h"
#include "protocol/head_start.h"
#include "protocol/pc_sampling.h"

namespace rafter::inject::cuda {
namespace {

enum class Stage { detached, attaching, attached, failed };

struct Injection {
  // Recursive, since loading CUPTI may start the driver, which then calls InitializeInjection().
  std::recursive_timed_mutex mutex;
  Stage stage = Stage::detached;
  bool driver_started = false;
  bool has_callbacks = false;
  bool tracing_started = false;
  std::string problem;

  // CUPTI is attached only inside windows.
  bool has_windows = false;
  bool window_is_prepared = false;
  // The Python package starts and stops it, around each block.
  bool has_blocks = false;
  // Finalizing would pull CUPTI from under that client.
  bool program_uses_cupti = false;
  bool is_exiting = false;
};

// 0 until CUPTI is loaded. A forked child must leave the parent's CUPTI alone.
std::atomic<pid_t> tracing_process{0};

void on_module_loaded(const CUpti_ResourceData& module) {
  const auto* code = static_cast<const CUpti_ModuleResourceData*>(module.resourceDescriptor);
  if (!code || !code->pCubin) return;
  const Cubin cubin({code->pCubin, code->cubinSize});
  find_device_launches(cubin);
  count_opcodes(cubin);
}

void on_callback(void* /*unused*/, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (domain == CUPTI_CB_DOMAIN_RUNTIME_API || domain == CUPTI_CB_DOMAIN_DRIVER_API) {
    on_call(domain, id, *static_cast<const CUpti_CallbackData*>(data));
  } else if (domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED) {
    on_graph_node();
    record_graph_node(id, static_cast<const CUpti_ResourceData*>(data));
  } else if (domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED) {
    record_graph_node(id, static_cast<const CUpti_ResourceData*>(data));
  } else if (domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_CU_INIT_FINISHED) {
    on_driver_ready();
  } else if (domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_MODULE_LOADED) {
    on_module_loaded(*static_cast<const CUpti_ResourceData*>(data));
  }
}

void stop_tracing() {
  if (tracing_process.exchange(0) != ::getpid()) return;
  auto& all = immortal<Injection>();
  // Another thread may be starting CUPTI. The program's exit waits for that, but must not hang on it.
  const std::unique_lock lock(all.mutex, std::chrono::system_clock::now() + std::chrono::seconds(5));
  if (!lock) return;
  all.is_exiting = true;
  cancel_detach();
  if (!all.has_callbacks && !all.has_windows) return;
  finish_counting();
  finish_activity();
  unsubscribe();
}

// Exit handlers run newest first, so this is repeated after whatever may have added one of CUPTI's.
void stop_tracing_at_exit() {
  tracing_process = ::getpid();
  std::atexit(stop_tracing);
}

bool needs_whole_run() {
  const char* counters = std::getenv(protocol::env::kCounters);
  return (counters && *counters) || std::getenv(protocol::pc_sampling::kFolderVariable);
}

// These need the mutex.

void load_and_subscribe(Injection& all, const char* chosen_cupti = nullptr) {
  if (all.stage != Stage::detached) return;
  all.stage = Stage::attaching;
  all.problem = load_cupti(chosen_cupti);
  if (all.problem.empty()) {
    if (all.has_windows) stop_tracing_at_exit();
    if (const CUptiResult result = subscribe(with_pc_sampling(with_counting(on_callback))))
      all.problem = describe(result);
  }
  all.stage = all.problem.empty() ? Stage::attached : Stage::failed;
}

void enable_callbacks(Injection& all) {
  if (std::exchange(all.has_callbacks, true)) return;
  enable_calls();
  enable_counting();
  enable_pc_sampling();
  for (const auto id : {CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED,
                        CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, CUPTI_CBID_RESOURCE_MODULE_LOADED}) {
    enable_callback(CUPTI_CB_DOMAIN_RESOURCE, id);
  }
}

std::string start_tracing(Injection& all) {
  // It has given way to the program already, and has said so.
  if (!collector_is_subscribed()) return "";
  if (const CUptiResult result = claim_activity()) {
    unsubscribe();
    return describe(result);
  }
  enable_callbacks(all);
  stop_tracing_at_exit();
  return "";
}

void trace_if_ready(Injection& all) {
  if (all.stage == Stage::attaching || !all.driver_started || std::exchange(all.tracing_started, true))
    return;
  if (all.stage == Stage::attached) all.problem = start_tracing(all);
  // A count keeps it from being repeated in later captures, which may fare better.
  if (!all.problem.empty())
    report_loss("cuda-unavailable", all.has_windows ? 1 : 0, "no CUDA activity is recorded: " + all.problem);
}

void note_unsubscribed(Injection& all) {
  all.stage = Stage::detached;
  all.has_callbacks = false;
}

void begin_to_follow_windows(Injection& all, bool is_closed) {
  all.has_windows = true;
  follow_allocations();
  operators::allocator::expect_pauses();
  if (is_closed) set_detached(true);
}

// As in a rank that --ranks leaves out.
bool is_left_out() {
  start();
  return gates_before_pool & protocol::kNoRecorder;
}

}  // namespace

bool attach_for_program() {
  if (is_left_out()) return false;
  auto& all = immortal<Injection>();
  const std::lock_guard lock(all.mutex);
  all.program_uses_cupti = true;
  cancel_detach();
  load_and_subscribe(all);
  if (!is_between_windows()) trace_if_ready(all);
  return all.stage == Stage::attached;
}

bool stay_detached(const char* problem) {
  auto& all = immortal<Injection>();
  const std::lock_guard lock(all.mutex);
  all.program_uses_cupti = true;
  cancel_detach();
  if (all.stage != Stage::detached) return false;
  all.stage = Stage::failed;
  all.problem = problem;
  return true;
}

std::string prepare_window(const char* chosen_cupti) {
  auto& all = immortal<Injection>();
  const std::lock_guard lock(all.mutex);
  if (all.is_exiting) return "it is ending.";
  // The last recorder may have been killed.
  end_window();
  cancel_detach();
  all.driver_started = true;
  begin_to_follow_windows(all, true);
  if (all.stage == Stage::failed && !all.program_uses_cupti) all.stage = Stage::detached;
  load_and_subscribe(all, chosen_cupti);
  if (all.stage != Stage::attached) return all.problem;
  if (!collector_is_subscribed()) return "it uses CUPTI itself, in a way that cannot be shared.";
  // Without them there would be no callback to finalize from, if the window never came.
  enable_callbacks(all);
  all.window_is_prepared = true;
  follow_time_gate();
  return "";
}

void begin_window() {
  auto& all = immortal<Injection>();
  const std::lock_guard lock(all.mutex);
  if (all.is_exiting || all.tracing_started) return;
  all.window_is_prepared = false;
  cancel_detach();
  load_and_subscribe(all);
  trace_if_ready(all);
  on_window_begins();
}

void end_window() {
  auto& all = immortal<Injection>();
  const std::lock_guard lock(all.mutex);
  if (all.is_exiting || !std::exchange(all.tracing_started, false)) return;
  if (all.stage != Stage::attached) return set_detached(true);
  release_activity();
  on_window_ended();
}

bool leave_cupti() {
  auto& all = immortal<Injection>();
  const std::lock_guard lock(all.mutex);
  if (all.window_is_prepared && recorder_is_there()) return false;
  all.window_is_prepared = false;
  if (all.is_exiting || all.tracing_started || all.program_uses_cupti) return true;
  // Another tool may have let go of CUPTI by the next window.
  if (all.stage == Stage::failed) all.stage = Stage::detached;
  if (all.stage != Stage::attached) return true;
  if (can_finalize() && collector_is_subscribed()) return request_detach(), true;
  unsubscribe();
  note_unsubscribed(all);
  return true;
}

void detach_now() {
  auto& all = immortal<Injection>();
  const std::unique_lock lock(all.mutex, std::try_to_lock);
  if (!lock || !detach_is_requested) return;
  cancel_detach();
  unsubscribe();
  note_unsubscribed(all);
  // The first graph may have come since the request.
  if (!can_finalize()) return;
  cupti.cuptiFinalize();
  on_finalized();
  begin_new_numbering();
}

RAFTER_EXPORT int InitializeInjection() {
  auto& all = immortal<Injection>();
  const std::lock_guard lock(all.mutex);
  if (is_left_out()) return 1;
  const bool is_first = !std::exchange(all.driver_started, true);
  if (is_first && !all.has_blocks && records_in_windows() && !needs_whole_run())
    begin_to_follow_windows(all, closed_gates.load()->load() & protocol::kOutsideTime);
  if (!is_between_windows()) {
    load_and_subscribe(all);
    trace_if_ready(all);
  }
  if (all.has_windows) follow_time_gate();
  if (is_first && all.stage == Stage::attached) protocol::give_sampler_head_start();
  return 1;
}

// These two are for a process that loaded the collector itself, perhaps long after CUDA started.
RAFTER_EXPORT void rafter_cuda_begin_block() {
  auto& all = immortal<Injection>();
  {
    const std::lock_guard lock(all.mutex);
    // `rafter attach` has been here before, so CUPTI follows the window that the block opens.
    if (all.has_windows) {
      if (!join_recorder(std::getenv(protocol::env::kRecorder), std::getenv(protocol::env::kKey))) return;
      return end_window();
    }
    all.has_blocks = true;
  }
  if (::dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD)) InitializeInjection();
}

// Without the preloaded library, the collector cannot see a profiler of the program's start. So it leaves
// CUPTI free between blocks.
RAFTER_EXPORT void rafter_cuda_end_block() {
  auto& all = immortal<Injection>();
  const std::lock_guard lock(all.mutex);
  if (all.has_windows || tracing_process.exchange(0) != ::getpid()) return;
  release_activity();
  unsubscribe();
  note_unsubscribed(all);
  all.tracing_started = false;
}

}  // namespace rafter::inject::cuda
