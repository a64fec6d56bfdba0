#include "inject/cuda/subscription.h"

#include <atomic>

#include "inject/cuda/pc_sampling.h"
#include "inject/operators/operators.h"

namespace rafter::inject::cuda {
namespace {

constexpr uint32_t kMaxDomain = 16;
enum Listener : uint8_t { kCollector = 1, kProgram = 2 };

CUpti_SubscriberHandle subscriber;
std::atomic<CUpti_CallbackFunc> collector_callback{nullptr}, program_callback{nullptr};
std::atomic<void*> program_data{nullptr};
std::atomic<uint8_t> listeners[kMaxDomain][kMaxCallbackId];
// Once it is set, CUPTI may send callbacks that the collector did not ask for.
std::atomic<bool> shared{false};

// The calls that the collector makes inside a callback are none of the program's business.
constinit thread_local bool in_collector = false;

uint8_t listeners_of(uint32_t domain, uint32_t id) {
  return domain < kMaxDomain && id < kMaxCallbackId ? listeners[domain][id].load() : uint8_t{kProgram};
}

void dispatch(void* /*unused*/, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* details) {
  const CUpti_CallbackFunc collector = collector_callback.load(std::memory_order_relaxed);
  if (!shared.load(std::memory_order_relaxed)) [[likely]]
    return collector ? collector(nullptr, domain, id, details) : void();

  const uint8_t wanted_by = listeners_of(domain, id);
  const CUpti_CallbackFunc program =
      wanted_by & kProgram && !in_collector ? program_callback.load() : nullptr;
  // The collector goes nearest to the call, so that it does not time the program's callback.
  const bool is_entry = (domain == CUPTI_CB_DOMAIN_RUNTIME_API || domain == CUPTI_CB_DOMAIN_DRIVER_API) &&
                        static_cast<const CUpti_CallbackData*>(details)->callbackSite == CUPTI_API_ENTER;
  if (program && is_entry) program(program_data, domain, id, details);
  if (collector && wanted_by & kCollector) {
    const bool was_inside = std::exchange(in_collector, true);
    collector(nullptr, domain, id, details);
    in_collector = was_inside;
  }
  if (program && !is_entry) program(program_data, domain, id, details);
}

void for_each_of(Callbacks chosen, const auto& visit) {
  for (uint32_t domain = 0; domain < kMaxDomain; ++domain) {
    if (chosen.domain != Callbacks::kAll && chosen.domain != domain) continue;
    for (uint32_t id = 0; id < kMaxCallbackId; ++id) {
      if (chosen.id == Callbacks::kAll || chosen.id == id)
        visit(static_cast<CUpti_CallbackDomain>(domain), id);
    }
  }
}

}  // namespace

CUptiResult subscribe(CUpti_CallbackFunc collector) {
  const CUptiResult result = cupti.cuptiSubscribe(&subscriber, dispatch, nullptr);
  if (result == CUPTI_SUCCESS) collector_callback = collector;
  return result;
}

CUptiResult enable_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  listeners[domain][id] |= kCollector;
  return cupti.cuptiEnableCallback(1, subscriber, domain, id);
}

bool collector_is_subscribed() { return collector_callback != nullptr; }

void unsubscribe() {
  // Without callbacks, nothing would end its turn.
  finish_pc_sampling();
  if (collector_callback.exchange(nullptr) && !program_callback) cupti.cuptiUnsubscribe(subscriber);
  operators::forget_graph_captures();
}

bool program_is_subscribed() { return program_callback != nullptr; }

CUptiResult program_subscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void* data) {
  if (!handle || !callback) return CUPTI_ERROR_INVALID_PARAMETER;
  if (CUpti_CallbackFunc none = nullptr; !program_callback.compare_exchange_strong(none, callback))
    return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  program_data = data;
  shared = true;
  *handle = subscriber;
  return CUPTI_SUCCESS;
}

void program_unsubscribe() {
  program_disable({});
  if (program_callback.exchange(nullptr) && !collector_callback) cupti.cuptiUnsubscribe(subscriber);
}

bool program_callback_state(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  return listeners_of(domain, id) & kProgram;
}

void program_enabled(Callbacks callbacks) {
  for_each_of(callbacks, [](CUpti_CallbackDomain domain, uint32_t id) { listeners[domain][id] |= kProgram; });
}

// One by one: to disable a domain and enable the collector's again could hide the exit of a call under way.
void program_disable(Callbacks callbacks) {
  for_each_of(callbacks, [](CUpti_CallbackDomain domain, uint32_t id) {
    if (listeners[domain][id].fetch_and(kCollector) == kProgram)
      cupti.cuptiEnableCallback(0, subscriber, domain, id);
  });
}

}  // namespace rafter::inject::cuda
