// What the profiled program is doing, read from its segments as they grow.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <set>

#include "capture/segments/growing_segments.h"
#include "counters/sampled/scheduler.h"

namespace rafter::record::sampler {

// Passes one GPU's kernels from the thread that reads them to the one that samples it.
class Feed {
 public:
  void ran(uint64_t site, int64_t start_ns, int64_t end_ns);
  void waiting_since(std::optional<int64_t> ns);
  // False until the program is known to run kernels on this GPU.
  bool pass_to(counters::sampled::Scheduler& scheduler);

  // By any process, on whichever GPU. They are known long before their kernels are reported.
  std::atomic<int64_t> launches{0};
  // Some process has allocated memory on this GPU, or run something there.
  std::atomic<bool> is_opened{false};

 private:
  struct Kernel {
    uint64_t site;
    int64_t start_ns, end_ns;
  };

  std::mutex mutex_;
  std::deque<Kernel> kernels_;
  std::optional<int64_t> waiting_since_ns_;
  bool used_ = false;
};

class Program {
 public:
  struct Gpu {
    Feed feed;
    // Of the living processes that use it.
    std::set<int> pids;
  };

  explicit Program(fs::path segments) : segments_(std::move(segments)) {}

  void catch_up();
  bool has_launched() const { return launches_ > 0; }
  // By UUID.
  std::map<std::string, Gpu>& gpus() { return gpus_; }

 private:
  struct Process {
    int pid = 0;
    std::map<protocol::StringId, std::string> uuids;
    std::map<protocol::DeviceId, protocol::StringId> identities;
    std::map<protocol::DeviceId, Gpu*> gpus;
    // The shape of each queue's last kernel.
    std::map<std::pair<protocol::DeviceId, uint32_t>, uint64_t> previous;
    protocol::DeviceId last_device = 0;
    protocol::LaunchKey last_launched = 0, last_finished = 0;
    int64_t last_progress_ns = 0;
  };

  void read(Process& process, capture::segments::RecordView record);
  void read(Process& process, const protocol::Kernel& kernel) const;
  void find_gpus(Process& process);

  capture::segments::GrowingSegments segments_;
  std::map<int, Process> processes_;
  std::map<std::string, Gpu> gpus_;
  int64_t now_ns_ = 0;
  int64_t launches_ = 0;
};

}  // namespace rafter::record::sampler
