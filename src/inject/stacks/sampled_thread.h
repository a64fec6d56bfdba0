// Finds out what one thread is doing, from the sampler's thread.
#pragma once

#include <memory>
#include <optional>

#include "inject/stacks/stack_table.h"
#include "inject/stacks/thread_status.h"
#include "inject/stacks/threads.h"

namespace rafter::inject::stacks {

struct Activity {
  protocol::HostState state;
  protocol::StackId stack;

  bool operator==(const Activity&) const = default;
};

// What the sampler uses for all threads.
struct SamplerScratch {
  Snapshot snapshot;
  // Apart from that of the calls, since a racing read could put a freed code object in it.
  CodeCache codes{Memory{&snapshot}};
  std::array<python::Frame, kMostPythonFrames> frames;
  // By code object and instruction: the votes that it is a long call of native code, less those against.
  std::unordered_map<uint64_t, int> long_calls;
};

class SampledThread {
 public:
  SampledThread(pid_t id, bool may_open_files) : status_(id, may_open_files) {}

  // Nothing once the thread has ended.
  std::optional<Activity> sample(SamplerScratch& scratch);

  bool is_alive() const { return status_.cpu_ns().has_value(); }
  bool is_detailed() const { return status_.is_detailed(); }

  // Null for Python's main thread until it makes a GPU call, if it ever does.
  std::shared_ptr<const Thread> caller;
  uintptr_t main_python_thread = 0;

 private:
  std::optional<Activity> observe(const ThreadStatus& status, SamplerScratch& scratch) const;
  uintptr_t python_thread(Snapshot& snapshot) const;
  protocol::HostState running_state(uintptr_t thread, python::Frame top, SamplerScratch& scratch) const;
  int vote_on_long_call(uintptr_t thread, const python::Frame& top, Snapshot& snapshot) const;

  StatusReader status_;
  std::optional<Activity> last_;
  bool was_waiting_ = false;
  uint64_t last_cpu_ns_ = 0;
};

}  // namespace rafter::inject::stacks
