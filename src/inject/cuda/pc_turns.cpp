#include "inject/cuda/pc_turns.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "inject/runtime/cold.h"
#include "inject/runtime/definitions.h"
#include "protocol/counter_locks.h"
#include "protocol/pc_sampling.h"

namespace rafter::inject::cuda {
namespace {

using protocol::CounterLock;

// A turn costs about half a second to begin and end. In between, the counter sampler needs a second to set
// up.
constexpr uint64_t kTurnNs = 1'000'000'000, kShortestRestNs = 3'000'000'000;
// A longer gap before a launch is work on the host, such as loading a model.
constexpr uint64_t kLongestLaunchGapNs = 20'000'000;
// So many launches of kernels that no turn has seen earn another turn soon.
constexpr int kLaunchesOfNewWork = 16;
constexpr size_t kRepeatsOfOneKernel = 8;
// This gave an H100 a million samples a second. At 2^8 its buffer overflowed, and at 2^12 it did not.
constexpr uint32_t kDefaultPeriod = 16;
constexpr double kShortestPeriod = 12, kLongestPeriod = 31;

CUdevice current_device() {
  CUdevice device = 0;
  driver_call("cuCtxGetDevice", &device);
  return device;
}

std::string identity_of(CUdevice device) {
  CUuuid uuid{};
  driver_call("cuDeviceGetUuid_v2", &uuid, device);
  return format_uuid(&uuid);
}

}  // namespace

PcTurns::PcTurns(CUcontext context, const std::string& folder)
    : device_(current_device()), gpu_(identity_of(device_)), session_(context, gpu_, folder) {}

void PcTurns::advance(uint64_t longest_gap_ns) {
  const uint64_t now = protocol::monotonic_ns();
  if (last_call_ns_ != 0) active_ns_ += std::min(now - last_call_ns_, longest_gap_ns);
  last_call_ns_ = now;
}

bool PcTurns::launching(uintptr_t work) {
  advance(kLongestLaunchGapNs);
  followed_wait_ = std::exchange(has_waited_, false);
  const uint64_t lasted_ns = active_ns_ - changed_ns_;
  if (!recording() || (is_sampling() && lasted_ns >= 2 * kTurnNs)) return end(), false;
  if (is_sampling()) {
    repeated_launches_ = sampled_.insert(work).second ? 0 : repeated_launches_ + 1;
    return false;
  }
  if (unsampled_launches_ < kLaunchesOfNewWork && !sampled_.contains(work)) ++unsampled_launches_;
  // The rests double, so that a long run has few turns.
  const bool is_due =
      turns_ == 0 || (lasted_ns >= kShortestRestNs &&
                      (unsampled_launches_ == kLaunchesOfNewWork || lasted_ns >= changed_ns_));
  if (!is_due || session_.has_failed()) return false;
  if (!due_since_ns_) due_since_ns_ = active_ns_;
  return true;
}

void PcTurns::waited() {
  advance(UINT64_MAX);
  has_waited_ = true;
  if (!recording() || (is_sampling() && active_ns_ - changed_ns_ >= kTurnNs)) end();
}

bool PcTurns::is_good_moment() const {
  return followed_wait_ || active_ns_ - due_since_ns_.value_or(active_ns_) >= kTurnNs;
}

// A model with many kinds of kernel repeats its layers for long before its backward pass brings new ones.
bool PcTurns::only_repeats_itself() const {
  return repeated_launches_ >= kRepeatsOfOneKernel * sampled_.size() * sampled_.size();
}

uint32_t PcTurns::period() const {
  const uint64_t interval_ns = number_from(protocol::pc_sampling::kIntervalVariable, 0);
  int khz = 0;
  driver_call("cuDeviceGetAttribute", &khz, CU_DEVICE_ATTRIBUTE_CLOCK_RATE, device_);
  if (interval_ns == 0 || khz <= 0) return kDefaultPeriod;
  const double cycles = static_cast<double>(interval_ns) * khz / 1e6;
  return static_cast<uint32_t>(std::clamp(std::round(std::log2(cycles)), kShortestPeriod, kLongestPeriod));
}

void PcTurns::begin() {
  if (turn_lock_ < 0) turn_lock_ = CounterLock(CounterLock::kWantedForPcSamples, gpu_).take();
  if (turn_lock_ >= 0) counter_lock_ = CounterLock(CounterLock::kSampling, gpu_).take();
  if (counter_lock_ < 0) return;
  if (CounterLock(CounterLock::kWantedByProgram, gpu_).is_held()) return release_locks();
  session_.enable(period());
  if (!session_.is_enabled()) release_locks();
  ++turns_;
  changed_ns_ = active_ns_;
  last_call_ns_ = protocol::monotonic_ns();
  due_since_ns_.reset();
  unsampled_launches_ = 0;
}

void PcTurns::end() {
  if (is_sampling() && !(session_.has_failed() && counter_lock_ < 0)) {
    session_.disable();
    changed_ns_ = active_ns_;
    last_call_ns_ = protocol::monotonic_ns();
    // If CUPTI still has the counters, the locks stay held until the process ends.
    if (is_sampling()) turn_lock_ = counter_lock_ = -1;
  }
  release_locks();
}

void PcTurns::collect_if_waiting() {
  if (is_sampling() && session_.has_samples_waiting()) session_.collect();
}

void PcTurns::release_locks() {
  for (int* lock : {&counter_lock_, &turn_lock_}) {
    if (*lock >= 0) ::close(std::exchange(*lock, -1));
  }
}

const char* PcTurns::why_never_sampled() const {
  return turns_ == 0 && due_since_ns_ ? "the GPU's counters were in use for as long as its kernels ran"
                                      : nullptr;
}

}  // namespace rafter::inject::cuda
