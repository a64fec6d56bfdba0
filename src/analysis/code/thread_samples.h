#pragma once

#include <map>

#include "analysis/code/stacks.h"
#include "base/paged_vector.h"

namespace rafter::analysis::code {

// What held the device up. The first nine are the states of host samples.
enum class Doing : uint8_t {
  python,
  native,
  gc,
  gil,
  io,
  dataloader,
  import,
  compile,
  blocked,
  host,    // host code of which no sample says more
  call,    // a call of the GPU's API that starts no work
  wait,    // the same, where it waits for a device
  launch,  // the call that starts the next work, and in a short gap what led up to it
  queued,  // the work had been launched, and had not begun
};

// As the report's column `state` has it.
const char* name_of(Doing doing);

// A process and one of its threads.
using ThreadId = std::pair<int64_t, int64_t>;

// The rows of host_samples that touch some times. They are paged, since they grow with the length of a run,
// however few kernels it has.
class ThreadSamples {
 public:
  struct Sample {
    Interval time;
    StackIndex stack;
    Doing doing;
  };

  ThreadSamples(const Selection& selection, const Stacks& stacks, IntervalSet& times);

  const std::map<ThreadId, PagedVector<Sample>>& by_thread() const { return threads_; }

  // They come in order, and do not overlap.
  template <class Visit>
  void for_each_during(ThreadId thread, Interval time, Visit visit) const {
    const auto found = threads_.find(thread);
    if (found == threads_.end()) return;
    const PagedVector<Sample>& samples = found->second;
    size_t at = samples.partition_point([&](const Sample& sample) { return sample.time.end <= time.start; });
    for (; at < samples.size() && samples[at].time.start < time.end; ++at) visit(samples[at]);
  }

 private:
  PageCache pages_{spill_threshold() / 2};
  std::map<ThreadId, PagedVector<Sample>> threads_;
};

}  // namespace rafter::analysis::code
