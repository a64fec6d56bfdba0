// When one context takes PC samples. The GPU cannot do that and count at once, so the two take turns.
#pragma once

#include <optional>
#include <unordered_set>

#include "inject/cuda/pc_session.h"

namespace rafter::inject::cuda {

// One thread at a time may use it, and none while a stream is being captured.
class PcTurns {
 public:
  // The context must be current.
  PcTurns(CUcontext context, const std::string& folder);

  CUdevice device() const { return device_; }
  bool is_sampling() const { return session_.is_enabled(); }

  // `work` stands for the kernel or graph. Returns whether a turn should begin before it.
  bool launching(uintptr_t work);
  void waited();
  // Enabling may wait for the device, which hangs if a running kernel needs a later launch. So a turn begins
  // where the program has just waited, unless it hardly ever does.
  bool is_good_moment() const;
  // Whether the turn has gone on for long without a new kernel.
  bool only_repeats_itself() const;

  // Does nothing until the counter sampler has let go, which it is asked to.
  void begin();
  void end();
  void collect_if_waiting();
  // The parent's locks must not stay held for as long as a forked child lives.
  void release_locks();

  // Why there was no turn, or nothing.
  const char* why_never_sampled() const;

 private:
  void advance(uint64_t longest_gap_ns);
  uint32_t period() const;

  CUdevice device_ = 0;
  std::string gpu_;
  PcSession session_;
  int turn_lock_ = -1, counter_lock_ = -1;
  int turns_ = 0;
  // These times count only while the program is launching or waiting for work.
  uint64_t active_ns_ = 0, changed_ns_ = 0;
  std::optional<uint64_t> due_since_ns_;
  uint64_t last_call_ns_ = 0;
  bool has_waited_ = true, followed_wait_ = true;
  std::unordered_set<uintptr_t> sampled_;
  int unsampled_launches_ = 0;
  size_t repeated_launches_ = 0;
};

}  // namespace rafter::inject::cuda
