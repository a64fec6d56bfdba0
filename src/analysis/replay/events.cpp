#include "analysis/replay/events.h"

#include <fmt/core.h>

#include <set>

#include "analysis/findings/names.h"
#include "base/text.h"
#include "counters/exact/dispatch_filter.h"

namespace rafter::analysis::replay {
namespace {

constexpr int64_t kShortestOwnCallNs = 20'000;
// A program that asks again and again for this long is waiting. Allocators ask a few times and go on.
constexpr int64_t kShortestPollingNs = 100'000;
constexpr size_t kFewestPolls = 4;
// An imported trace may show work a little before its launch.
constexpr int64_t kClockSlackNs = 10'000'000;

CallRole role_of_call(std::string_view name) {
  if (has_any(name, {"streamwaitevent", "clenqueuebarrierwithwaitlist"})) return CallRole::orders_queues;
  if (has_any(name, {"eventquery", "streamquery", "clgeteventinfo"})) return CallRole::polls;
  if (findings::is_release(name) && has_any(name, {"free"})) return CallRole::releases;
  if (!findings::is_wait(name)) return CallRole::other;
  if (has_any(name, {"event"})) return CallRole::waits_for_event;
  return has_any(name, {"stream", "clfinish"}) ? CallRole::waits_for_queue : CallRole::waits_for_device;
}

// The last work of a step on another queue or device may start after the step has ended.
Interval time_of_work(const Window& window, int64_t steps) {
  const int64_t step_ns = length_of(window.ran) / steps;
  return {std::max(window.launched.start, window.ran.start - step_ns) - std::min(step_ns, kClockSlackNs),
          window.ran.end + step_ns};
}

class EventReader {
 public:
  EventReader(const Selection& selection, const code::Stacks& stacks, Events& events)
      : database_(selection.database()), stacks_(stacks), events_(events) {}

  void read() {
    name_index("");
    IntervalSet host_time;
    IntervalSet device_time;
    for (size_t lap = 0; lap < events_.laps.size(); ++lap) {
      for (const Window& window : events_.laps[lap].windows) {
        events_.tracks.push_back({window, lap});
        processes_.insert(std::to_string(window.process_id));
        host_time.add(window.launched);
        device_time.add(time_of_work(window, events_.laps[lap].steps));
      }
    }
    copy_rows("calls", "calls", host_time);
    copy_rows("dispatches", "all_dispatches", device_time);
    copy_rows("transfers", "transfers", device_time);
    read_work("dispatches", "kernel, NULL, NULL, NULL");
    read_work("transfers", "concat_ws(' ', kind, direction), coalesce(bytes, 0), direction, host_memory");
    read_calls();
  }

  void read_awaits() {
    std::unordered_map<int64_t, Index> by_id;
    for (Index at = 0; at < std::ssize(events_.calls); ++at) by_id[events_.calls[at].call_id] = at;
    const auto track_of = [&](Index call) {
      return std::ranges::upper_bound(events_.tracks, call, {}, &Track::end_call);
    };
    database_.for_each_row(
        "SELECT call_id, awaited_call_id FROM awaits SEMI JOIN replay_calls USING (call_id) ORDER BY 1, 2",
        [&](capture::Row& row) {
          const auto call = by_id.find(*row.integer(0));
          const auto awaited = by_id.find(row.integer(1).value_or(-1));
          if (call != by_id.end() && awaited != by_id.end() && awaited->second < call->second &&
              events_.calls[awaited->second].launches() &&
              track_of(call->second) == track_of(awaited->second))
            events_.awaits.emplace(call->second, awaited->second);
        });
  }

 private:
  // A scan for each stretch of time skips the rest of the files, where one with an OR would read them all.
  void copy_rows(const char* table, const char* source, IntervalSet& times) {
    std::vector<std::string> parts;
    for (const Interval& time : times.intervals())
      parts.push_back(
          fmt::format("SELECT * FROM {} WHERE start_ns >= {} AND start_ns < {} AND end_ns >= start_ns AND "
                      "coalesce(process_id, -1) IN ({})",
                      source, time.start, time.end, join({processes_.begin(), processes_.end()}, ", ")));
    database_.execute(
        fmt::format("CREATE OR REPLACE TEMP TABLE replay_{} AS {}", table, join(parts, " UNION ALL ")));
  }

  Index name_index(const std::string& name) {
    const auto [found, added] = names_.try_emplace(name, static_cast<Index>(names_.size()));
    if (added) {
      events_.names.push_back(name);
      roles_.push_back(role_of_call(name));
      are_collectives_.push_back(counters::exact::is_collective(name));
    }
    return found->second;
  }

  void read_work(const char* table, const char* columns) {
    const std::string sql = fmt::format(
        "SELECT work.rowid, start_ns, end_ns, coalesce(device_id, -1), coalesce(queue_id, -1), call_id, "
        "stack_id, coalesce(work.process_id, -1), operator_name, {} FROM replay_{} AS work LEFT JOIN (SELECT "
        "operator_call_id, name AS operator_name FROM operator_calls) USING (operator_call_id) ORDER BY 2, "
        "3, 1",
        columns, table);
    database_.for_each_row(sql, [&](capture::Row& row) {
      const Interval time{*row.integer(1), *row.integer(2)};
      if (!row.integer(5)) return count_unlinked(*row.integer(7), time);
      const Index name = name_index(row.text(9));
      by_call_[*row.integer(5)].push_back({.time = time,
                                           .queue = {*row.integer(3), *row.integer(4)},
                                           .name = name,
                                           .operator_name = name_index(row.text(8)),
                                           .stack = stacks_.find(row.integer(6)),
                                           .kind = row.integer(10)          ? WorkKind::transfer
                                                   : are_collectives_[name] ? WorkKind::collective
                                                                            : WorkKind::kernel,
                                           .to_host = row.text(11) == "d2h" || row.text(9).starts_with("map"),
                                           .is_pageable = row.text(12) == "pageable",
                                           .bytes = row.integer(10).value_or(0),
                                           .row = *row.integer(0)});
    });
  }

  void count_unlinked(int64_t process, Interval time) {
    for (const Lap& lap : events_.laps) {
      const Window& own = lap.windows[0];
      if (own.process_id == process && time.start >= own.ran.start && time.start < own.ran.end)
        events_.unlinked_ns += lap.weight * static_cast<double>(length_of(time));
    }
  }

  struct ReadCall {
    HostCall call;
    std::vector<DeviceWork>* work;
  };

  void read_calls() {
    std::map<int64_t, std::vector<ReadCall>> by_process;
    database_.for_each_row(
        "SELECT rowid, start_ns, end_ns, coalesce(thread_id, -1), coalesce(call_id, -1), stack_id, "
        "coalesce(process_id, -1), name FROM replay_calls ORDER BY 2, 3 DESC, 1",
        [&](capture::Row& row) {
          const Index name = name_index(row.text(7));
          const auto work = by_call_.find(*row.integer(4));
          by_process[*row.integer(6)].push_back({{.time = {*row.integer(1), *row.integer(2)},
                                                  .thread = *row.integer(3),
                                                  .name = name,
                                                  .stack = stacks_.find(row.integer(5)),
                                                  .role = roles_[name],
                                                  .row = *row.integer(0),
                                                  .call_id = *row.integer(4)},
                                                 work == by_call_.end() ? nullptr : &work->second});
        });
    for (Track& track : events_.tracks) {
      const std::vector<ReadCall>& all = by_process[track.window.process_id];
      const auto at = [&](int64_t ns) {
        return std::ranges::lower_bound(all, ns, {}, [](const ReadCall& one) { return one.call.time.start; });
      };
      track.first_call = static_cast<Index>(events_.calls.size());
      track.first_work = static_cast<Index>(events_.work.size());
      for (ReadCall& one : outermost({at(track.window.launched.start), at(track.window.launched.end)}))
        keep(one);
      track.end_call = static_cast<Index>(events_.calls.size());
      track.end_work = static_cast<Index>(events_.work.size());
    }
  }

  // A driver's call inside the runtime's gives its work to that one, and a loop of polls becomes one wait.
  static std::vector<ReadCall> outermost(std::span<const ReadCall> calls) {
    std::vector<ReadCall> kept;
    // For each thread, its last call in `kept` and the polls that this stands for.
    std::map<int64_t, std::pair<size_t, size_t>> last;
    for (const ReadCall& one : calls) {
      if (const auto found = last.find(one.call.thread); found != last.end()) {
        ReadCall& before = kept[found->second.first];
        size_t& polls = found->second.second;
        if (one.call.time.start < before.call.time.end && one.call.time.end <= before.call.time.end) {
          if (one.work && before.work)
            before.work->insert(before.work->end(), one.work->begin(), one.work->end());
          if (!before.work) before.work = one.work;
          continue;
        }
        if (polls > 0 && one.call.role == CallRole::polls) {
          before.call.time.end = one.call.time.end;
          if (++polls >= kFewestPolls && length_of(before.call.time) >= kShortestPollingNs)
            before.call.role = CallRole::waits_for_event;
          continue;
        }
      }
      last[one.call.thread] = {kept.size(), one.call.role == CallRole::polls};
      kept.push_back(one);
    }
    return kept;
  }

  void keep(ReadCall& one) {
    HostCall& call = one.call;
    const bool is_brief = call.role == CallRole::other && length_of(call.time) < kShortestOwnCallNs;
    if (!one.work && (is_brief || call.role == CallRole::polls)) return;
    call.first_work = static_cast<Index>(events_.work.size());
    if (one.work) {
      std::ranges::stable_sort(*one.work, {}, [](const DeviceWork& work) { return work.time.start; });
      for (const DeviceWork& work : *one.work)
        events_.work.emplace_back(work).call = static_cast<Index>(events_.calls.size());
    }
    call.end_work = static_cast<Index>(events_.work.size());
    events_.calls.push_back(call);
  }

  capture::Database& database_;
  const code::Stacks& stacks_;
  Events& events_;
  std::set<std::string> processes_;
  std::unordered_map<std::string, Index> names_;
  // For each name.
  std::vector<CallRole> roles_;
  std::vector<bool> are_collectives_;
  std::unordered_map<int64_t, std::vector<DeviceWork>> by_call_;
};

}  // namespace

Events::Events(const Selection& selection, const code::Stacks& stacks, std::vector<Lap> chosen)
    : laps(std::move(chosen)) {
  EventReader reader(selection, stacks, *this);
  reader.read();
  if (selection.capture().row_count("awaits") > 0) reader.read_awaits();
}

IntervalSet Events::launch_times() const {
  IntervalSet times;
  for (const Track& track : tracks) times.add(track.window.launched);
  return times;
}

std::string Events::overlap_condition() const {
  IntervalSet times = launch_times();
  std::vector<std::string> parts;
  for (const Interval& time : times.intervals())
    parts.push_back(fmt::format("(end_ns > {} AND start_ns < {})", time.start, time.end));
  return fmt::format("start_ns < {} AND ({})", times.intervals().back().end, join(parts, " OR "));
}

}  // namespace rafter::analysis::replay
