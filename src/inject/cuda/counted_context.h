// Counting on one CUDA context, shared by the threads that launch on it.
#pragma once

#include <atomic>
#include <mutex>

#include "inject/cuda/blockers.h"
#include "inject/cuda/launch_call.h"
#include "inject/cuda/range_profiler.h"

namespace rafter::inject::cuda {

// Ranges are matched to launches by their order, so a counted launch holds the lock from entry to exit. Any
// other call gives it up, since it may block until another thread has launched something.
class CountedContext : private counters::exact::Hardware {
 public:
  // `captures` is how many streams are being captured. Waiting for the device would invalidate them.
  CountedContext(const counters::exact::Request& request, CUcontext context, const std::atomic<int>& captures)
      : request_(request), context_(context), captures_(captures) {}

  // For calls that put work on a stream. Each enter() is followed by a leave() on the same thread.
  void enter(CallRole role, const CUpti_CallbackData& data);
  void leave(CallRole role, const CUpti_CallbackData& data);

  // Collects what has been counted so far.
  void close();
  // Collects, and gives the counters back. It does not wait long for another thread.
  void finish();

 private:
  bool start(counters::exact::Slot slot, uint64_t subject) override;
  Values stop(const std::vector<uint64_t>& keys) override;
  bool may_begin();
  void prepare();
  void tell_progress() const;

  const counters::exact::Request& request_;
  CUcontext context_;
  const std::atomic<int>& captures_;
  std::timed_mutex mutex_;
  bool prepared_ = false;
  bool has_new_window_ = false;
  bool finishing_ = false;
  CUdevice device_ = 0;
  // Equal only where readings may be merged.
  uint64_t salt_ = 0;
  std::unique_ptr<RangeProfiler> profiler_;
  std::optional<counters::exact::Scheduler> scheduler_;
  // By thread.
  std::map<const void*, counters::exact::Sequence> sequences_;
  Blockers blockers_;
  int calls_under_way_ = 0;
};

}  // namespace rafter::inject::cuda
