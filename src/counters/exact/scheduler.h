// Decides which launches on one device are counted, and with which pass. It knows nothing of CUPTI.
//
// A window is the launches between one start and stop of the counters. On an H200 each launch in it costs
// 1 ms, and a new window up to 50 ms, so launches that need the same pass are kept in one.
#pragma once

#include <array>

#include "counters/exact/coverage.h"
#include "counters/exact/matching.h"

namespace rafter::counters::exact {

// Room for more launches makes every window and session slower to start.
constexpr size_t kLargestWindow = 64;

class Hardware {
 public:
  // For each launch, a value for each counter of the set. A launch has none before its set's last pass.
  using Values = std::vector<std::vector<double>>;

  virtual ~Hardware() = default;
  // The passes of a set that takes several are added up for each `subject`. False if counting cannot start
  // now.
  virtual bool start(Slot slot, uint64_t subject) = 0;
  // `keys` are those of the launches since the start. Empty if their counters are lost.
  virtual Values stop(const std::vector<uint64_t>& keys) = 0;
};

struct Launch {
  uint64_t key;
  // Among the process's launches, from 0.
  int64_t number;
  std::string_view symbol;
  // Grid, block and dynamic shared memory.
  std::array<uint32_t, 7> shape;
  Arguments arguments;
};

struct Decision {
  enum Verdict { unselected, collective, timed, counted };
  Verdict verdict = unselected;
  uint64_t work_id = 0;
  // It may wait for a later launch, so counting must not start while it runs.
  bool may_block = false;
};

class Scheduler {
 public:
  // All three must outlive it.
  Scheduler(const Request& request, const Plan& plan, Share share, Hardware& hardware);

  // Before a launch, by the thread whose `sequence` this is. A counted one must be followed by launched().
  Decision decide(const Launch& launch, Sequence& sequence);
  void launched(bool succeeded);
  // Ends the window, if there is one. Needed before any work that decide() is not told of.
  void close();

  // The launches or runs that it takes to collect this device's share.
  size_t passes() const;
  // Passes done and wanted, over all the work that has repeated.
  std::pair<size_t, size_t> progress() const;

 private:
  struct Kernel {
    bool selected;
    bool collective;
    bool may_block;
    int64_t launches = 0;
  };
  struct Work {
    Coverage coverage;
    size_t launches = 0;
    size_t attempts = 0;
  };

  Kernel& kernel_of(uint64_t name, std::string_view symbol);
  Work* work_of(uint64_t id);
  std::optional<Slot> slot_for(const Work* work) const;
  bool may_count_needlessly(const Work* work) const;
  bool enter_window(Work* work, uint64_t subject);
  void deliver(Work& work, size_t set, const std::vector<double>& values);

  const Request& request_;
  const Plan& plan_;
  Hardware& hardware_;
  std::vector<size_t> sets_;
  std::vector<int> failures_;
  std::vector<size_t> window_limits_;
  Matcher matcher_;
  std::unordered_map<uint64_t, Kernel> kernels_;
  std::unordered_map<uint64_t, Work> works_;

  std::optional<size_t> open_;
  // Of the latest window.
  bool is_patching_ = false;
  std::vector<uint64_t> keys_;
  // Null where no coverage is kept.
  std::vector<Work*> members_;
  size_t needless_in_a_row_ = 0;
};

}  // namespace rafter::counters::exact
