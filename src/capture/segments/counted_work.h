// What exact counting adds to a process's dispatches, and the kernel records that it makes CUPTI repeat.
#pragma once

#include <unordered_map>

#include "capture/segments/context.h"
#include "capture/segments/surveyor.h"
#include "protocol/counting.h"

namespace rafter::capture::segments {

class CountedWork {
 public:
  // Takes the stretch's keys. If the process counted, it reads the stretch again, which must be all the rest.
  CountedWork(const Segment& segment, Stretch& stretch, Context& context);

  // One for each kernel that is kept, sorted.
  const std::vector<protocol::LaunchKey>& kernel_keys() const { return kernel_keys_; }
  // True for one record of each counted launch.
  bool keeps(const protocol::Kernel& kernel);
  // False for the copies with which CUPTI saves and restores memory.
  bool keeps(const protocol::Transfer& transfer) const { return !counted_.contains(transfer.key); }
  // Fills in `disturbed` and `work_id`, and adds the row's counters.
  void complete(capture::Dispatch& row, const protocol::Kernel& kernel);

 private:
  struct Counted {
    protocol::Kernel from_launch{};
    // The start of the record to keep.
    uint64_t start_ns = 0;
    bool taken = false;
    std::vector<std::pair<protocol::StringId, double>> values;
  };

  void read(RecordView record);
  void choose_records(const Segment& segment, const Stretch& stretch);
  bool is_the_profilers(const protocol::Kernel& kernel) const;

  Context& context_;
  std::unordered_map<protocol::LaunchKey, Counted> counted_;
  std::vector<std::pair<protocol::LaunchKey, uint64_t>> work_ids_;
  std::vector<protocol::LaunchKey> launch_keys_;
  std::vector<protocol::LaunchKey> kernel_keys_;
  IntervalSet counting_times_;
  std::vector<Interval> counting_intervals_;
};

}  // namespace rafter::capture::segments
