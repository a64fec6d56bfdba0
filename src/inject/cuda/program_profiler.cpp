// Makes the calls to CUPTI that the preloaded library has intercepted, so that a profiler in the program
// works as it would without Rafter.
#include "inject/cuda/program_profiler.h"

#include <unistd.h>

#include <cstring>
#include <mutex>
#include <string>
#include <vector>

#include "inject/cuda/counting.h"
#include "inject/cuda/detach.h"
#include "inject/cuda/hand_over.h"
#include "inject/cuda/injection.h"
#include "inject/cuda/pc_sampling.h"
#include "inject/cuda/subscription.h"
#include "inject/mpi/loaded_object.h"
#include "inject/runtime/definitions.h"
#include "protocol/counter_locks.h"

namespace rafter::inject::cuda {
namespace {

using Function = protocol::CuptiFunction;

// A sampler that is setting up stays inside the driver for a second or two.
constexpr uint64_t kLongestWaitForSamplerNs = 10'000'000'000;

std::atomic<bool> uses_counters{false};

bool needs_counters(Function function) {
  switch (function) {
    case Function::cuptiActivityConfigurePCSampling:
    case Function::cuptiPCSamplingEnable:
    case Function::cuptiPmSamplingGetCounterAvailability:
    case Function::cuptiPmSamplingEnable:
    case Function::cuptiProfilerGetCounterAvailability:
    case Function::cuptiProfilerBeginSession:
    case Function::cuptiRangeProfilerEnable:
    case Function::cuptiSassMetricsEnable: return true;
    default: return false;
  }
}

// Of every GPU that the process can see: CUPTI does not say whether its device indices follow CUDA's.
// Returns false if the driver is not ready to list them.
bool take_counters_from_samplers() {
  using protocol::CounterLock;
  int count = 0;
  if (driver_call("cuDeviceGetCount", &count) != CUDA_SUCCESS) return false;
  std::vector<CounterLock> samplers;
  for (CUdevice device = 0; device < count; ++device) {
    CUuuid uuid{};
    driver_call("cuDeviceGetUuid_v2", &uuid, device);
    // It is held until the process ends.
    CounterLock(CounterLock::kWantedByProgram, format_uuid(&uuid)).take();
    samplers.emplace_back(CounterLock::kSampling, format_uuid(&uuid));
  }
  const uint64_t deadline = protocol::monotonic_ns() + kLongestWaitForSamplerNs;
  for (const CounterLock& sampler : samplers) {
    while (sampler.is_held() && protocol::monotonic_ns() < deadline) ::usleep(1000);
  }
  return true;
}

void free_counters() {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (uses_counters) return;
  stop_counting("the program uses the GPU's counters itself.");
  stop_pc_sampling("the program uses the GPU's counters itself");
  uses_counters = take_counters_from_samplers();
}

int set_callbacks(const protocol::CuptiCall& call, Callbacks callbacks) {
  if (!program_is_subscribed()) return call.forward();
  if (static_cast<uint32_t>(call.arguments[0]) == 0) return program_disable(callbacks), CUPTI_SUCCESS;
  const int result = call.forward();
  if (result == CUPTI_SUCCESS) program_enabled(callbacks);
  return result;
}

int give_way_for_good(const protocol::CuptiCall& call, const char* how) {
  surrender_activity(how);
  unsubscribe();
  return call.forward();
}

// The driver serves only one copy of CUPTI in a process.
void leave_driver_to_other_copy(const char* how) {
  if (!collector_is_subscribed() || program_is_subscribed()) return;
  surrender_activity(how);
  unsubscribe();
  if (void* finalize = has_used_graphs() ? nullptr : cupti_function("cuptiFinalize"))
    reinterpret_cast<decltype(&cuptiFinalize)>(finalize)();
}

// NOLINTBEGIN(performance-no-int-to-ptr)
int share(const protocol::CuptiCall& call) {
  const auto number = [&](int at) { return static_cast<uint32_t>(call.arguments[at]); };
  switch (call.function) {
    case Function::cuptiSubscribe_v2:
      // Such a CUPTI keeps activity records for each subscriber, through functions that are not intercepted.
      if (cupti_function("cuptiActivityEnable_v2"))
        return give_way_for_good(call, "used CUPTI's version 2 interface");
      [[fallthrough]];
    case Function::cuptiSubscribe:
      if (!collector_is_subscribed() && !program_is_subscribed()) return call.forward();
      return program_subscribe(reinterpret_cast<CUpti_SubscriberHandle*>(call.arguments[0]),
                               reinterpret_cast<CUpti_CallbackFunc>(call.arguments[1]),
                               reinterpret_cast<void*>(call.arguments[2]));
    case Function::cuptiUnsubscribe:
      if (!program_is_subscribed())
        return collector_is_subscribed() ? CUPTI_ERROR_INVALID_PARAMETER : call.forward();
      return program_unsubscribe(), CUPTI_SUCCESS;
    case Function::cuptiEnableCallback: return set_callbacks(call, {number(2), number(3)});
    case Function::cuptiEnableDomain: return set_callbacks(call, {number(2)});
    case Function::cuptiEnableAllDomains: return set_callbacks(call, {});
    case Function::cuptiGetCallbackState: {
      const int result = call.forward();
      if (result == CUPTI_SUCCESS && program_is_subscribed())
        *reinterpret_cast<uint32_t*>(call.arguments[0]) =
            program_callback_state(static_cast<CUpti_CallbackDomain>(number(2)), number(3));
      return result;
    }
    case Function::cuptiFinalize:
      program_unsubscribe();
      if (!collector_is_subscribed()) return call.forward();
      // Only the real call frees whatever the program has left of its counter sessions.
      if (uses_counters) return give_way_for_good(call, "shut CUPTI down after using its counters");
      return end_program_activity(), CUPTI_SUCCESS;
    // Sampling works beside tracing.
    case Function::cuptiPCSamplingEnable:
    case Function::cuptiPmSamplingGetCounterAvailability:
    case Function::cuptiPmSamplingEnable:
    case Function::cuptiProfilerGetCounterAvailability: return call.forward();
    default: return share_activity(call);
  }
}
// NOLINTEND(performance-no-int-to-ptr)

}  // namespace

RAFTER_EXPORT int rafter_cupti_call(const protocol::CuptiCall* call) {
  if (needs_counters(call->function)) free_counters();
  if (!attach_for_program()) return call->forward();
  if (reinterpret_cast<void*>(call->original) == cupti_function(call->name)) return share(*call);

  leave_driver_to_other_copy("loaded a second copy of CUPTI (set RAFTER_CUPTI to that one)");
  return call->forward();
}

// Nothing more of that copy can be seen, so it gets the counters too, in case it wants them.
RAFTER_EXPORT void rafter_static_cupti_starts() {
  free_counters();
  if (!stay_detached("the program runs a statically linked CUPTI. Link it with libcupti.so instead."))
    leave_driver_to_other_copy("started a statically linked CUPTI (link it with libcupti.so instead)");
}

namespace {

struct StandIn {
  const char* name;
  protocol::CuptiSignature* function;
  std::atomic<void*> original;
};

template <Function Called>
int stand_in(uintptr_t first, uintptr_t second, uintptr_t third, uintptr_t fourth);

constinit StandIn stand_ins[] = {
#define STAND_IN(name) {#name, stand_in<Function::name>, nullptr},
    RAFTER_INTERCEPTED_CUPTI(STAND_IN)
#undef STAND_IN
};

template <Function Called>
int stand_in(uintptr_t first, uintptr_t second, uintptr_t third, uintptr_t fourth) {
  const StandIn& own = stand_ins[static_cast<size_t>(Called)];
  const protocol::CuptiCall call{Called,
                                 own.name,
                                 reinterpret_cast<protocol::CuptiSignature*>(own.original.load()),
                                 {first, second, third, fourth}};
  return rafter_cupti_call(&call);
}

}  // namespace

void intercept_program_profiler() {
  for (StandIn& one : stand_ins) one.original = cupti_function(one.name);
  // dlopen() waits for a library that is still being relocated, and keeps it loaded meanwhile.
  std::vector<std::string> users;
  const auto for_each_use = [](const mpi::LoadedObject& object, const auto& visit) {
    object.for_each_import([&](const char* name, void** slot, bool /*is_lazy*/) {
      if (std::strncmp(name, "cupti", 5) != 0) return;
      for (const StandIn& one : stand_ins) {
        if (one.original && std::strcmp(name, one.name) == 0 && !object.find(name)) visit(slot, one);
      }
    });
  };
  mpi::for_each_object([&](const mpi::LoadedObject& object) {
    for_each_use(object, [&](void** /*slot*/, const StandIn& /*one*/) {
      if (users.empty() || users.back() != object.path()) users.emplace_back(object.path());
    });
  });
  for (const std::string& path : users) {
    void* library = ::dlopen(path.empty() ? nullptr : path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (!library) continue;
    mpi::for_each_object([&](const mpi::LoadedObject& object) {
      if (path != object.path()) return;
      for_each_use(object, [&](void** slot, const StandIn& one) {
        object.redirect(slot, reinterpret_cast<void*>(one.function));
      });
    });
    ::dlclose(library);
  }
}

}  // namespace rafter::inject::cuda
