#include "inject/operators/bursts.h"

#include <algorithm>
#include <cstdlib>

#include "inject/runtime/cold.h"
#include "inject/runtime/writer.h"

namespace rafter::inject::operators::bursts {
namespace {

// Observing one operator takes about this long.
constexpr int64_t kOperatorCostNs = 1000;
// A program that never repeats itself may lose this much at once, and then this share of its time.
constexpr int64_t kLargestCreditNs = 500'000'000;
constexpr int64_t kPercentOfTime = 3;
// With less, a burst would end before it had seen a step.
constexpr int64_t kCreditToStartNs = 30'000'000;
constexpr uint32_t kKnownLaunchesToEnd = 512;
// What was learnt is checked after whichever of these comes first.
constexpr uint32_t kLaunchesToCheck = 64 * kKnownLaunchesToEnd;
constexpr int64_t kCheckEveryNs = 5'000'000'000;
// A capture window may close between steps, and a burst that ended there would never see a step's start.
constexpr uint32_t kMostOutsideWindow = 10'000;

Torch::Start on_start = nullptr;
Torch::End on_end = nullptr;
uint64_t handle = 0;
// The credit is what the program has earned since this time.
std::atomic<int64_t> paid_until_ns{0};
std::atomic<int64_t> last_end_ns{0};
std::atomic<uint32_t> known_launches{0};
std::atomic<uint32_t> outside_window{0};
std::atomic<int32_t> holds{0};
std::atomic<bool> in_child{false};
// PyTorch's list of callbacks is destroyed at exit.
std::atomic<bool> exiting{false};

int64_t now_ns() { return static_cast<int64_t>(protocol::monotonic_ns()); }

constexpr int64_t time_to_earn(int64_t cost_ns) { return cost_ns * 100 / kPercentOfTime; }

bool has_credit(int64_t cost_ns) { return now_ns() - paid_until_ns >= time_to_earn(cost_ns); }

// PyTorch takes a lock of its own here. Under ours, no fork can leave that one locked in the child.
void set_observing(bool wanted) {
  if (is_burst(number) == wanted) return;
  const ColdLock lock;
  if (is_burst(number) == wanted || exiting || (wanted ? in_child.load() : is_held())) return;
  if (wanted) handle = torch.add_callback(on_start, on_end);
  ++number;
  // A disabled callback would still be copied for every node of a backward pass.
  if (!wanted) torch.remove_callback(handle);
  known_launches = 0;
  last_end_ns = now_ns();
}

}  // namespace

bool begin(Torch::Start start, Torch::End end) {
  on_start = start;
  on_end = end;
  handle = torch.add_callback(start, end);
  if (!handle) return false;
  paid_until_ns = now_ns() - time_to_earn(kLargestCreditNs);
  number = 1;
  std::atexit([] { exiting = true; });
  ::pthread_atfork(nullptr, nullptr, [] {
    in_child = true;
    holds = 0;
  });
  return true;
}

void charge(uint32_t operators) {
  const int64_t now = now_ns();
  // Threads that race here lose one small charge. A held burst runs up no debt.
  paid_until_ns = std::min(now, std::max(paid_until_ns.load(), now - time_to_earn(kLargestCreditNs)) +
                                    time_to_earn(operators * kOperatorCostNs));
  if (is_held()) return;
  outside_window = recording() ? 0 : outside_window + operators;
  if (paid_until_ns == now || in_child || outside_window > kMostOutsideWindow) set_observing(false);
}

void note_unknown_launch() {
  known_launches.store(0, std::memory_order_relaxed);
  if (!is_burst(number) && has_credit(kCreditToStartNs)) set_observing(true);
}

void note_launches(uint32_t launches) {
  const uint32_t known = known_launches += launches;
  if (is_burst(number)) {
    if (known >= kKnownLaunchesToEnd && !is_held()) set_observing(false);
  } else if ((known >= kLaunchesToCheck || now_ns() - last_end_ns >= kCheckEveryNs) &&
             has_credit(kCreditToStartNs)) {
    set_observing(true);
  }
}

void hold() {
  const ColdLock lock;
  ++holds;
  set_observing(true);
}

void release() {
  const ColdLock lock;
  holds = std::max(0, holds - 1);
}

void release_all() { holds = 0; }

bool is_held() { return holds.load(std::memory_order_relaxed) > 0; }

bool is_forked_child() { return in_child.load(std::memory_order_relaxed); }

}  // namespace rafter::inject::operators::bursts
