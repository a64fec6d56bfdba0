#include "inject/cuda/detach.h"

#include <unistd.h>

#include "inject/cuda/activity.h"
#include "inject/cuda/injection.h"
#include "inject/cuda/subscription.h"
#include "protocol/clock.h"

namespace rafter::inject::cuda {
namespace {

// Before CUDA 12.6, finalizing or starting again crashes a program that has CUDA graphs. It may have made
// them between windows, where the collector cannot see that.
constexpr uint32_t kFirstSafeVersion = 24;
// How long to hold out for a call that has waited for the GPU.
constexpr uint64_t kPatienceNs = 2'000'000'000;

std::atomic<uint64_t> requested_ns{0};
std::atomic<CUcontext> first_context{nullptr};
std::atomic<bool> has_several_contexts{false};
std::atomic<int> captures{0};
std::atomic<bool> finalizing{false};
std::atomic<bool> has_graphs{false};

}  // namespace

void on_graph_used() { has_graphs.store(true, std::memory_order_relaxed); }

bool has_used_graphs() { return has_graphs; }

bool can_finalize() { return cupti_version() >= kFirstSafeVersion && !has_graphs; }

void request_detach() {
  if (detach_is_requested) return;
  requested_ns = protocol::monotonic_ns();
  detach_is_requested = true;
}

void cancel_detach() { detach_is_requested = false; }

// After a launch, the GPU may be waiting for the program's next one, as a collective waits for its part on
// another GPU of the process. So only a program with one context is ever made to wait there.
void offer_detach(bool call_has_waited, CUcontext context) {
  if (CUcontext first = nullptr;
      context && !first_context.compare_exchange_strong(first, context) && first != context)
    has_several_contexts = true;
  if (!call_has_waited && (has_several_contexts || protocol::monotonic_ns() - requested_ns < kPatienceNs))
    return;
  if (captures > 0 || is_flushing() || finalizing.exchange(true)) return;
  if (captures == 0) detach_now();
  finalizing = false;
}

void on_capture_begins() {
  ++captures;
  // Not for ever, in case CUPTI is waiting for this callback to return.
  for (int waited_ms = 0; finalizing && waited_ms < 2000; ++waited_ms) ::usleep(1000);
}

void on_capture_ends() {
  for (int count = captures; count > 0 && !captures.compare_exchange_weak(count, count - 1);) continue;
}

void on_launch_captured() {
  int none = 0;
  captures.compare_exchange_strong(none, 1);
}

}  // namespace rafter::inject::cuda
