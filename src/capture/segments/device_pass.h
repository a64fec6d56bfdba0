#pragma once

#include "capture/segments/counted_work.h"
#include "capture/segments/surveyor.h"
#include "capture/segments/tensor_blocks.h"
#include "capture/segments/work_origins.h"
#include "protocol/opcodes.h"

namespace rafter::capture::segments {

// Fills `dispatches`, `transfers` and `allocations`, and names the launches whose work never appeared.
class DevicePass {
 public:
  DevicePass(Context& context, WorkOrigins& origins, Launches& launches)
      : context_(context),
        survey_(context.survey),
        origins_(origins),
        launches_(launches),
        tensors_(context) {}

  // The host pass must have read it.
  void read(const Segment& segment, Stretch& stretch);
  // Writes the memory that was freed before `time`, and drops the launches that are unlikely to get more
  // work. `launched` is how many there were by the end of the last stretch.
  void settle(const protocol::ClockBlock& time, uint64_t launched);
  void finish();

 private:
  struct Placed {
    Integer call_id, range_id, device_id, queue_id, launched_ns;
    int64_t start_ns, end_ns;
    WorkOrigins::Ids origin;
  };

  struct Allocation : protocol::Allocation {
    protocol::StackId stack;
  };

  // `stack` is that of the thread's next allocation.
  void read(RecordView record, uint32_t thread_id, protocol::StackId& stack);
  Launch* find_launch(protocol::LaunchKey key);
  protocol::StackId stack_of_allocating(protocol::LaunchKey call);
  Placed place(const auto& work);
  const std::string& demangled(protocol::StringId name);
  std::string label(protocol::StringId name);
  void write_opcodes(std::string_view record);
  void write_kernel(const protocol::Kernel& kernel);
  void write_transfer(const protocol::Transfer& transfer);
  void report_failure(const protocol::Failed& failed);
  void note_unfinished(const protocol::Unfinished& work);
  void count_unfinished(protocol::StringId name);
  void write_allocation(const Allocation& made, Integer freed_ns);
  void free_allocations(uint64_t until_ns);

  Context& context_;
  const Survey& survey_;
  WorkOrigins& origins_;
  Launches& launches_;
  TensorBlocks tensors_;
  // These four are of the stretch that is being read.
  std::optional<CountedWork> counted_;
  std::vector<uint32_t> kernels_seen_;
  size_t launch_hint_ = 0;
  size_t kernel_hint_ = 0;
  protocol::StringId running_ = 0;
  std::unordered_map<uint32_t, protocol::StackId> allocating_stacks_;
  std::map<std::pair<protocol::DeviceId, uint32_t>, int64_t> queue_ids_;
  std::unordered_map<protocol::StringId, std::string> demangled_;
  std::vector<Allocation> allocations_;
  std::map<uint64_t, Allocation> live_allocations_;
  std::vector<std::pair<protocol::StringId, int64_t>> unfinished_;
};

}  // namespace rafter::capture::segments
