// The calls and the work of the steps that are replayed.
#pragma once

#include <span>

#include "analysis/code/host_threads.h"
#include "analysis/replay/sample.h"

namespace rafter::analysis::replay {

// A position in a list of Events, or code::kNone.
using Index = int32_t;

enum class CallRole : uint8_t {
  other,
  waits_for_device,
  waits_for_queue,
  waits_for_event,
  polls,
  // Memory is released only once the device has finished.
  releases,
  // A queue is told to wait for an event.
  orders_queues,
};

struct HostCall {
  Interval time;
  int64_t thread;
  Index name;
  code::StackIndex stack;
  CallRole role;
  // Its work is consecutive in Events::work.
  Index first_work = 0;
  Index end_work = 0;
  // In the table replay_calls.
  int64_t row;
  int64_t call_id;

  bool launches() const { return end_work > first_work; }
  bool waits() const { return role >= CallRole::waits_for_device && role <= CallRole::waits_for_event; }
};

enum class WorkKind : uint8_t { kernel, collective, transfer };

struct DeviceWork {
  Interval time;
  // The device and the queue on it.
  std::pair<int64_t, int64_t> queue;
  Index call;
  Index name;
  Index operator_name;
  code::StackIndex stack;
  WorkKind kind;
  bool to_host;
  bool is_pageable;
  int64_t bytes;
  // In the table replay_dispatches or replay_transfers.
  int64_t row;
};

// The events of one window.
struct Track {
  Window window;
  size_t lap;
  // In order of their start.
  Index first_call = 0;
  Index end_call = 0;
  Index first_work = 0;
  Index end_work = 0;
};

// Leaves the rows that it read in the tables replay_calls, replay_dispatches and replay_transfers, where the
// conditions of a Fix are cheap to test.
struct Events {
  Events(const Selection& selection, const code::Stacks& stacks, std::vector<Lap> chosen);

  // When the host launched the work of the laps.
  IntervalSet launch_times() const;
  // SQL for the rows of a host table that overlap those times.
  std::string overlap_condition() const;
  std::span<const DeviceWork> work_of(const HostCall& call) const {
    return {work.begin() + call.first_work, work.begin() + call.end_work};
  }

  std::vector<Lap> laps;
  std::vector<Track> tracks;
  // Those that launch, wait or take long. The others count as the host's own time.
  std::vector<HostCall> calls;
  std::vector<DeviceWork> work;
  // Where the capture says so: a call, and an earlier one of its track whose work it or its own work waits
  // for.
  std::multimap<Index, Index> awaits;
  // The first is empty.
  std::vector<std::string> names;
  // The time of the work in the laps whose launch the capture lacks, weighted as they are.
  double unlinked_ns = 0;
};

}  // namespace rafter::analysis::replay
