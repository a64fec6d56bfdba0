#include "analysis/replay/apply_fix.h"

#include <fmt/core.h>

#include <set>
#include <unordered_set>

namespace rafter::analysis::replay {
namespace {

// What a call takes to queue a copy that it does not have to stage.
constexpr double kQueueingNs = 5'000;

class FixApplier {
 public:
  FixApplier(const Scene& scene, Changes& changes)
      : scene_(scene), graph_(scene.graph), events_(scene.graph.events), changes_(changes) {}

  void change_work(const WorkChange& change, bool of_transfers) {
    const auto rows = rows_where(of_transfers ? "transfers" : "dispatches", change.where);
    for (Index at = 0; at < std::ssize(events_.calls); ++at) {
      const HostCall& call = events_.calls[at];
      double matched = 0;
      for (Index index = call.first_work; index < call.end_work; ++index) {
        const DeviceWork& work = events_.work[index];
        if ((work.kind == WorkKind::transfer) != of_transfers || !rows.contains(work.row)) continue;
        ++matched;
        Changes::OfWork& changed = changes_.work[index];
        changed.run *= change.scale;
        if (change.gb_per_s > 0 && length_of(work.time) > 0)
          changed.run = std::min(changed.run, static_cast<double>(work.bytes) / change.gb_per_s /
                                                  static_cast<double>(length_of(work.time)));
        changed.gap *= change.launches;
        changed.is_prompt |= change.asynchronous || change.gb_per_s > 0;
        changed.is_aside |= change.overlapped;
      }
      if (matched == 0) continue;
      // A graph's launch shrinks by the share of its work that is affected.
      const double launches = 1 - (1 - change.launches) * matched / (call.end_work - call.first_work);
      changes_.calls[at].own *= launches;
      if (graph_.stretches[at].ns() < change.longest_launch_ns) changes_.calls[at].before *= launches;
      if (change.asynchronous || change.overlapped) stop_waiting(at, change.launches);
    }
  }

  void change_host(const HostChange& change) {
    if (change.activity) {
      const auto is_chosen = [&](code::StackIndex stack, code::Doing doing) {
        return change.activity(scene_.stacks.line_of(stack), doing);
      };
      scale_parts([&](const HostTime::Part& part) { return is_chosen(part.stack, part.doing); }, change);
      for (size_t at = 0; at < events_.calls.size(); ++at) {
        const HostCall& call = events_.calls[at];
        if (graph_.stretches[at].ns() + graph_.own_ns[at] >= change.shortest_ns &&
            is_chosen(charged_stack(scene_.stacks, events_, call), doing_in(call)))
          changes_.calls[at].own *= change.scale;
      }
    } else if (change.samples) {
      scale_parts(
          [&](const HostTime::Part& part) { return change.samples(scene_.stacks, part.sampled, part.doing); },
          change);
    } else {
      scale_times(change);
    }
  }

  // A call that is too short to be one of the graph's is part of the host's time.
  void remove_calls(const std::string& where) {
    const auto rows = rows_where("calls", where);
    for (size_t at = 0; at < events_.calls.size(); ++at) {
      if (rows.contains(events_.calls[at].row)) changes_.calls[at].waits = false;
    }
    scale_times({.table = "calls", .where = where});
  }

  void remove_needless_waits(std::vector<int64_t> starts, int64_t most_bytes) {
    std::ranges::sort(starts);
    const auto place_of = [&](const HostCall& call) {
      return std::pair(call.name, scene_.stacks.line_of(call.stack));
    };
    std::set<std::pair<Index, code::LineIndex>> places;
    for (const HostCall& call : events_.calls) {
      if (std::ranges::binary_search(starts, call.time.start)) places.insert(place_of(call));
    }
    // Since the last wait.
    int64_t bytes_back = 0;
    for (Index at = 0; at < std::ssize(events_.calls); ++at) {
      const HostCall& call = events_.calls[at];
      bool reads_back = false;
      for (const DeviceWork& work : events_.work_of(call)) {
        reads_back |= work.to_host;
        bytes_back = work.to_host                      ? bytes_back + std::min(work.bytes, most_bytes + 1)
                     : work.kind == WorkKind::transfer ? bytes_back
                                                       : 0;
      }
      if (bytes_back <= most_bytes && (reads_back || !call.launches()) && places.contains(place_of(call))) {
        stop_waiting(at, 0);
        changes_.calls[at].own = 0;
        for (Index work = call.first_work; work < call.end_work; ++work) changes_.work[work] = {0, 0};
      }
      if (call.waits()) bytes_back = 0;
    }
  }

 private:
  std::unordered_set<int64_t> rows_where(const char* table, const std::string& where) const {
    std::unordered_set<int64_t> rows;
    scene_.selection.database().scan(
        fmt::format("SELECT rowid FROM replay_{0} AS {0} WHERE {1}", table, where),
        [&](capture::IntegerChunk chunk) { rows.insert(chunk.columns[0], chunk.columns[0] + chunk.rows); });
    return rows;
  }

  std::vector<capture::Row> host_rows(const HostChange& change) const {
    return scene_.selection.database()
        .query(fmt::format("SELECT coalesce(process_id, -1), coalesce(thread_id, -1), start_ns, end_ns FROM "
                           "{} WHERE ({}) AND {}",
                           change.table == "calls" ? "replay_calls AS calls" : change.table, change.where,
                           events_.overlap_condition()))
        .rows;
  }

  // A framework follows a blocking copy with a wait for its queue.
  void stop_waiting(Index at, double share_of_waits) {
    Changes::OfCall& changed = changes_.calls[at];
    changed.waits = false;
    changed.own =
        std::min(changed.own, kQueueingNs / static_cast<double>(std::max<int64_t>(graph_.own_ns[at], 1)));
    constexpr Index kMostCallsOfOtherThreads = 16;
    const Index end = std::min(at + kMostCallsOfOtherThreads, static_cast<Index>(events_.calls.size()));
    for (Index next = at + 1; next < end; ++next) {
      const HostCall& call = events_.calls[next];
      if (call.thread != events_.calls[at].thread) continue;
      if (!call.waits() || graph_.stretches[next].ns() > kLongestGapBeforeWaitNs) return;
      changes_.calls[next].waits = false;
      changes_.calls[next].own *= share_of_waits;
      return;
    }
  }

  template <class Chosen>
  void scale_parts(Chosen is_chosen, const HostChange& change) {
    std::vector<double> shares;
    for (const std::vector<HostTime::Part>& parts : scene_.host.groups()) {
      double& share = shares.emplace_back();
      for (const HostTime::Part& part : parts) share += is_chosen(part) ? part.share : 0;
    }
    for (Index at = 0; at < std::ssize(events_.calls); ++at) {
      if (graph_.stretches[at].ns() >= change.shortest_ns)
        changes_.calls[at].before *=
            std::max(1 - (1 - change.scale) * shares[scene_.host.group_before(at)], 0.0);
    }
  }

  void scale_times(const HostChange& change) {
    // By process and thread.
    std::map<std::pair<int64_t, int64_t>, IntervalSet> of_threads;
    IntervalSet everywhere;
    if (change.table.empty()) {
      for (const Interval time : change.times) everywhere.add(time);
    } else {
      for (const capture::Row& row : host_rows(change))
        of_threads[{*row.integer(0), *row.integer(1)}].add({*row.integer(2), *row.integer(3)});
    }
    for (const Track& track : events_.tracks) {
      const auto covered = [&](int64_t thread, Interval time) {
        const std::vector<Interval>& times =
            (change.table.empty() ? everywhere : of_threads[{track.window.process_id, thread}]).intervals();
        int64_t ns = 0;
        for (auto one = std::ranges::upper_bound(times, time.start, {}, &Interval::end);
             one != times.end() && one->start < time.end; ++one)
          ns += std::min(one->end, time.end) - std::max(one->start, time.start);
        return ns;
      };
      const auto remaining = [&](int64_t part, int64_t whole) {
        return whole > 0 ? 1 - (1 - change.scale) * static_cast<double>(part) / static_cast<double>(whole)
                         : 1;
      };
      for (Index at = track.first_call; at < track.end_call; ++at) {
        const HostCall& call = events_.calls[at];
        const Graph::Stretch& stretch = graph_.stretches[at];
        changes_.calls[at].before *= remaining(
            covered(stretch.thread, stretch.before) + covered(stretch.thread, stretch.wrapped), stretch.ns());
        changes_.calls[at].own *= remaining(covered(call.thread, call.time), length_of(call.time));
      }
    }
  }

  static constexpr int64_t kLongestGapBeforeWaitNs = 100'000;

  const Scene& scene_;
  const Graph& graph_;
  const Events& events_;
  Changes& changes_;
};

}  // namespace

void apply_fix(const Scene& scene, const Fix& fix, Changes& changes) {
  FixApplier applier(scene, changes);
  for (const WorkChange& change : fix.kernels) applier.change_work(change, false);
  for (const WorkChange& change : fix.transfers) applier.change_work(change, true);
  for (const HostChange& change : fix.host) applier.change_host(change);
  for (const std::string& where : fix.removed_calls) applier.remove_calls(where);
  if (!fix.needless_waits_at.empty())
    applier.remove_needless_waits(fix.needless_waits_at, fix.most_needless_bytes);
  for (Changes::OfWork& work : changes.work) work.is_prompt |= fix.no_queued_idle;
}

}  // namespace rafter::analysis::replay
