#include "analysis/replay/host_time.h"

#include "analysis/code/gap_splitter.h"

namespace rafter::analysis::replay {

code::StackIndex charged_stack(const code::Stacks& stacks, const Events& events, const HostCall& call) {
  const code::StackIndex of_work = call.launches() ? events.work[call.first_work].stack : code::kNone;
  return stacks.owner_of_line(call.stack) < stacks.owner_of_line(of_work) ? of_work : call.stack;
}

code::Doing doing_in(const HostCall& call) {
  return call.launches() ? code::Doing::launch : call.waits() ? code::Doing::wait : code::Doing::call;
}

HostTime::HostTime(const Selection& selection, const code::Stacks& stacks, const Graph& graph)
    : group_of_(graph.events.calls.size()) {
  const Events& events = graph.events;
  IntervalSet laps = events.launch_times();
  const code::ThreadSamples samples(selection, stacks, laps);
  // Another profiler's samples are made from its record of every call, and so are exact.
  const bool is_sampled = !selection.capture().manifest.command.empty();
  std::set<code::StackIndex> call_stacks;
  for (const HostCall& call : events.calls) call_stacks.insert(call.stack);

  std::map<std::pair<code::StackIndex, Index>, Index> pools;
  std::vector<code::StackIndex> next_stacks;
  // By group, and then as in a Part.
  std::map<std::tuple<Index, code::StackIndex, code::Doing, code::StackIndex>, double> weights;
  for (const Track& track : events.tracks) {
    for (Index at = track.first_call; at < track.end_call; ++at) {
      const Graph::Stretch& stretch = graph.stretches[at];
      const code::StackIndex next = charged_stack(stacks, events, events.calls[at]);
      Index& group = group_of_[at] = static_cast<Index>(groups_.size());
      if (is_sampled && stretch.ns() < code::kShortestSampledNs)
        group = pools.try_emplace({next, events.calls[at].name}, group).first->second;
      if (group == std::ssize(groups_)) {
        groups_.emplace_back();
        next_stacks.push_back(next);
      }
      double unsampled = static_cast<double>(stretch.ns());
      for (const Interval time : {stretch.before, stretch.wrapped}) {
        samples.for_each_during({track.window.process_id, stretch.thread}, time, [&](const auto& sample) {
          // It was taken in a call nearby, whose time is known exactly.
          if (is_sampled && sample.stack != code::kNone && call_stacks.contains(sample.stack)) return;
          const Interval part{std::max(sample.time.start, time.start), std::min(sample.time.end, time.end)};
          const double weight =
              is_sampled ? code::instants_in(sample.time, part) : static_cast<double>(length_of(part));
          if (!(weight > 0)) return;
          unsampled -= weight;
          const bool has_line = stacks.owner_of_line(sample.stack) >= stacks.owner_of_line(next);
          weights[{group, has_line ? sample.stack : next, sample.doing, sample.stack}] += weight;
        });
      }
      if (!is_sampled && unsampled > 0) weights[{group, next, code::Doing::host, code::kNone}] += unsampled;
    }
  }
  for (const auto& [key, weight] : weights) {
    const auto [group, stack, doing, sampled] = key;
    groups_[group].push_back({stack, doing, sampled, weight});
  }
  for (size_t group = 0; group < groups_.size(); ++group) {
    std::vector<Part>& parts = groups_[group];
    if (parts.empty()) parts.push_back({next_stacks[group], code::Doing::host, code::kNone, 1});
    double total = 0;
    for (const Part& part : parts) total += part.share;
    for (Part& part : parts) part.share /= total;
  }
}

}  // namespace rafter::analysis::replay
