#pragma once

#include <algorithm>
#include <span>

#include "analysis/code/thread_samples.h"

namespace rafter::analysis::code {

// The calls and samples of the host's threads, at the times that are asked for.
class HostThreads {
 public:
  struct Call {
    Interval time;
    StackIndex stack;
    // In names().
    int32_t name;
  };
  struct Thread {
    ThreadId id;
    // The thread that this one works for: the first of its process, unless it is that one itself.
    const Thread* main = nullptr;
    // By their start. None is inside another.
    std::vector<Call> calls;
  };
  struct Launch {
    const Thread* thread = nullptr;
    Call call{};
  };

  // `launches` has the ids of the calls to look up, and gets them.
  HostThreads(const Selection& selection, const Stacks& stacks, IntervalSet& times,
              std::unordered_map<int64_t, Launch>& launches);

  const std::string& name(int32_t index) const { return names_[index]; }
  bool waits(const Call& call) const { return waits_[call.name]; }
  // Whether some call of the GPU's API has this very stack.
  bool is_of_call(StackIndex stack) const { return stack != kNone && call_stacks_[stack]; }
  const ThreadSamples& samples() const { return samples_; }

  static std::span<const Call> calls_during(const Thread& thread, Interval time) {
    const auto first = std::ranges::partition_point(
        thread.calls, [&](const Call& call) { return call.time.end <= time.start; });
    return {first, std::partition_point(first, thread.calls.end(),
                                        [&](const Call& call) { return call.time.start < time.end; })};
  }

 private:
  void read_calls(const Selection& selection, const Stacks& stacks, IntervalSet& times,
                  std::unordered_map<int64_t, Launch>& launches);

  ThreadSamples samples_;
  std::map<ThreadId, Thread> threads_;
  std::vector<std::string> names_;
  std::vector<bool> waits_;
  std::vector<bool> call_stacks_;
};

}  // namespace rafter::analysis::code
