// A change to the program, described so that a step can be replayed with it.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/intervals.h"

namespace rafter::analysis::code {
enum class Doing : uint8_t;
class Stacks;
}  // namespace rafter::analysis::code

namespace rafter::analysis::replay {

// A change to some kernels or transfers.
struct WorkChange {
  // An SQL condition on the columns of `dispatches` or of `transfers`.
  std::string where = "true";
  // The share of their time on the device that remains.
  double scale = 1;
  // The share of their launches that remains. A launch costs the host its call and the framework's time
  // before that, and costs the device the short gap before the work.
  double launches = 1;
  // If positive, a transfer takes no longer than its bytes do at this rate.
  double gb_per_s = 0;
  // Neither the call that asks for the work nor a wait straight after it blocks the host any longer.
  bool asynchronous = false;
  // The work moves to a queue of its own, and runs beside the rest.
  bool overlapped = false;
  // If the host took longer than this before a launch, it was doing more than launching, and keeps that time.
  int64_t longest_launch_ns = 250'000;
};

// A change to what the host does. Time in which a thread waits for the device is never part of it.
struct HostChange {
  // `calls` or `ranges`, and an SQL condition on its columns.
  std::string table;
  std::string where = "true";
  // Without a table, these stretches of time on every thread.
  std::vector<Interval> times;
  // The share of the host's time that remains.
  double scale = 0;
  // In place of a table or times: what the host was doing, and at which code::LineIndex.
  std::function<bool(int32_t line, code::Doing)> activity;
  // For `activity`, shorter stretches between two calls stay as they are.
  int64_t shortest_ns = 0;
  // In place of all those: the samples with this stack and state.
  std::function<bool(const code::Stacks&, int32_t stack, code::Doing)> samples;
};

struct Fix {
  std::vector<WorkChange> kernels;
  std::vector<WorkChange> transfers;
  std::vector<HostChange> host;
  // SQL conditions on `calls`. These calls are gone, and with them their wait for the device.
  std::vector<std::string> removed_calls;
  // The waits that start at these times are gone, and so are all like them that bring back no more than
  // `most_needless_bytes`: any that remained would wait in their place.
  std::vector<int64_t> needless_waits_at;
  int64_t most_needless_bytes = 0;
  // The device no longer idles while work is queued and free to run.
  bool no_queued_idle = false;
  // Why there can be no prediction, if so.
  std::string unknown;
};

// For Finding::fix.
inline std::shared_ptr<const Fix> fixed_by(Fix fix) { return std::make_shared<const Fix>(std::move(fix)); }

}  // namespace rafter::analysis::replay
