// What each process holds on each device, and when. docs/memory.md has the rules.
#pragma once

#include <map>
#include <set>

#include "analysis/code/stacks.h"
#include "analysis/memory/curve.h"

namespace rafter::analysis::memory {

// A process and a device. Each is -1 if it is unknown.
using Holder = std::pair<int64_t, int64_t>;

struct Held {
  int64_t blocks = 0;
  int64_t bytes = 0;
};

// The blocks that are in use at one time, by the line that made them.
using HeldByLine = std::map<code::LineIndex, Held>;

int64_t total_bytes(const HeldByLine& held);

// A time, and what a framework's allocator said of itself then, if there is one.
struct Moment {
  int64_t time_ns = 0;
  std::optional<int64_t> allocated_bytes, reserved_bytes;

  // What the allocator kept for later, and no tensor used.
  std::optional<int64_t> cached_bytes() const;
};

struct Peak {
  Moment moment;
  int64_t bytes = 0;
};

// Of a long run, the table `tensors` has only the files that are needed. This makes it show those that were
// alive at the times.
using ShowTensors = std::function<void(const std::vector<int64_t>& times)>;

class Holdings {
 public:
  Holdings(const Selection& selection, const code::Stacks& stacks, ShowTensors show_tensors);

  // The most that each had in use during the selected time.
  const std::map<Holder, Peak>& peaks() const { return peaks_; }

  // One result for each moment. They are in order of time.
  std::vector<HeldByLine> at(Holder holder, const std::vector<Moment>& moments) const;

  // Whether the stack is PyTorch's allocator asking the driver for more, and its tensors were recorded.
  bool is_filling_cache(Holder holder, code::StackIndex stack) const;

 private:
  bool counts_allocation(Holder holder, code::StackIndex stack) const;
  std::map<Holder, Curve> read_allocations(PageCache& pages) const;
  void find_peaks();
  void find_peaks_of_tensors(const std::map<Holder, Curve>& curves);

  const Selection& selection_;
  const code::Stacks& stacks_;
  ShowTensors show_tensors_;
  // Those that have tensors.
  std::map<Holder, Peak> tensor_peaks_;
  std::vector<bool> in_allocator_;
  std::set<Holder> with_allocations_;
  std::map<Holder, Peak> peaks_;
};

// The columns of a Holder, for SELECT.
inline constexpr const char* kHolderColumns = "coalesce(process_id, -1), coalesce(device_id, -1)";

// SQL for the rows on the devices that the user chose.
std::string on_chosen_devices(const Selection& selection);

}  // namespace rafter::analysis::memory
