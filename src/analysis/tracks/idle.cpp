#include "analysis/tracks/idle.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace rafter::analysis::tracks {
namespace {

Slice gap_of(Interval time) {
  const int64_t ns = time.end - time.start;
  return {time.start, time.end, 1, ns, time.start, ns};
}

void for_each_recorded(Interval time, const std::vector<Interval>& recorded, const auto& visit) {
  auto window = std::ranges::upper_bound(recorded, time.start, {}, &Interval::end);
  for (; window != recorded.end() && window->start < time.end; ++window)
    visit(Interval{std::max(time.start, window->start), std::min(time.end, window->end)});
}

class GapFinder {
 public:
  GapFinder(const std::vector<Interval>& recorded, Interval window, int64_t resolution)
      : recorded_(recorded), window_(window), merger_(resolution) {}

  std::vector<Slice> between(const std::vector<Slice>& busy) {
    for (size_t first = 0, next = 0; first < busy.size(); first = next) {
      int64_t end = busy[next++].end;
      for (; next < busy.size() && busy[next].start < end; ++next) end = std::max(end, busy[next].end);
      if (next == first + 1) {
        add_inside(busy[first]);
      } else {
        add_inside_overlapping(std::span(busy).subspan(first, next - first));
      }
      if (next < busy.size()) add({end, busy[next].start});
    }
    return merger_.finish();
  }

 private:
  void add(Interval time) {
    if (time.end <= time.start) return;
    for_each_recorded(time, recorded_, [&](Interval part) {
      if (part.start <= window_.end && part.end >= window_.start) merger_.add(gap_of(part));
    });
  }

  void add_inside(const Slice& work) {
    if (work.busy >= work.length() || !work.overlaps(window_.start, window_.end)) return;
    // Two stretches of work leave one gap, and the longer of them tells where.
    if (work.count == 2) {
      const int64_t first_ns = work.at == work.start ? work.named_ns : work.busy - work.named_ns;
      return add({work.start + first_ns, work.end - (work.busy - first_ns)});
    }
    int64_t recorded_ns = 0;
    for_each_recorded({work.start, work.end}, recorded_,
                      [&](Interval part) { recorded_ns += part.end - part.start; });
    const int64_t count = work.count > 0 && recorded_ns == work.length() ? work.count - 1 : 0;
    if (recorded_ns > work.busy)
      merger_.add({work.start, work.end, count, recorded_ns - work.busy, work.start});
  }

  // The work of each merged slice is taken to be spread evenly, and not to run at the same moments as
  // others'.
  void add_inside_overlapping(std::span<const Slice> slices) {
    struct Edge {
      int64_t ns;
      int solid;
      double density;
    };
    std::vector<Edge> edges;
    for (const Slice& one : slices) {
      const int solid = one.busy >= one.length();
      const double density = solid ? 0 : static_cast<double>(one.busy) / static_cast<double>(one.length());
      edges.insert(edges.end(), {{one.start, solid, density}, {one.end, -solid, -density}});
    }
    std::ranges::stable_sort(edges, {}, &Edge::ns);
    Edge now{edges[0].ns};
    double unplaced_ns = 0;
    for (const Edge& edge : edges) {
      unplaced_ns += now.density * static_cast<double>(edge.ns - now.ns);
      if (now.solid == 0) {
        const int64_t placed_ns = std::clamp<int64_t>(std::llround(unplaced_ns), 0, edge.ns - now.ns);
        add_inside({now.ns, edge.ns, 0, placed_ns});
        unplaced_ns -= static_cast<double>(placed_ns);
      }
      // What found no room in its own slice ran beside other work.
      if (edge.density < 0) unplaced_ns = 0;
      now = {edge.ns, now.solid + edge.solid, now.density + edge.density};
    }
  }

  const std::vector<Interval>& recorded_;
  Interval window_;
  Merger merger_;
};

// From where one block's work begins or ends to the next such time, so that no gap leaves it.
struct Stretch {
  const Track* track;
  Interval time;
  // No gap in it is longer.
  int64_t bound;
  std::vector<const Piece*> pieces;
};

void add_stretches(const TimelineIndex& index, const Track& track, std::vector<Stretch>& all) {
  std::vector<int64_t> cuts;
  for (const Piece& piece : track.pieces) cuts.insert(cuts.end(), {piece.extent.start, piece.extent.end});
  std::ranges::sort(cuts);
  cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
  const size_t first = all.size();
  for (size_t at = 1; at < cuts.size(); ++at)
    all.push_back({&track, {cuts[at - 1], cuts[at]}, cuts[at] - cuts[at - 1]});
  for (const Piece& piece : track.pieces) {
    size_t at = std::ranges::lower_bound(cuts, piece.extent.start) - cuts.begin();
    for (; cuts[at] < piece.extent.end; ++at) {
      Stretch& stretch = all[first + at];
      stretch.bound = std::min(stretch.bound, index.outline_of(piece, 0).longest_gap);
      stretch.pieces.push_back(&piece);
    }
  }
}

using ReadEvents = std::map<const Piece*, std::shared_ptr<const EventBlock>>;

// Gaps of `ignored_ns` or less may be taken for work.
void add_busy_time(const TimelineIndex& index, const Piece& piece, Interval time, int64_t ignored_ns,
                   ReadEvents& read, IntervalSet& busy) {
  const auto add = [&](const auto& items) {
    using One = typename std::decay_t<decltype(items)>::value_type;
    for (auto one = std::ranges::lower_bound(items, time.start, {}, &One::end);
         one != items.end() && one->start <= time.end; ++one)
      busy.add({one->start, one->end});
  };
  const Block& block = *index.blocks[piece.block];
  std::shared_ptr<const EventBlock>& events = read[&piece];
  if (!events && !block.held) {
    const auto finest = index.store->level(block, 0, BlockStore::Keep::no);
    const std::vector<Slice>& slices = (*finest)[piece.first_lane];
    if (std::ranges::none_of(slices, [&](const Slice& slice) {
          return slice.overlaps(time.start, time.end) && slice.length() - slice.busy > ignored_ns;
        })) {
      const LaneOutline& lane = index.outline_of(piece, 0);
      add(std::array{lane.first, lane.last});
      return add(slices);
    }
  }
  if (!events) events = index.store->events(block, BlockStore::Keep::no);
  add(events->lanes[piece.first_lane].events);
}

}  // namespace

std::vector<Slice> gaps_between(const std::vector<Slice>& busy, const std::vector<Interval>& recorded,
                                Interval window, int64_t resolution) {
  return GapFinder(recorded, window, resolution).between(busy);
}

std::vector<Item> longest_gaps(const TimelineIndex& index, size_t count,
                               const std::function<void()>& give_way) {
  std::vector<Stretch> stretches;
  for (const Track& track : index.tracks) {
    if (track.key.kind == Kind::idle) add_stretches(index, track, stretches);
  }
  std::ranges::stable_sort(stretches, std::greater(), &Stretch::bound);
  // The likeliest set a length to beat. The rest go by time, since a block of sparse work is in many in a
  // row.
  std::ranges::sort(std::span(stretches).subspan(std::min(count, stretches.size())), {},
                    [](const Stretch& stretch) { return std::pair(stretch.track, stretch.time.start); });
  ReadEvents read;
  std::vector<Item> longest;
  int64_t to_beat = 0;
  for (const Stretch& stretch : stretches) {
    if (stretch.bound <= to_beat) continue;
    give_way();
    std::erase_if(read, [&](const auto& one) { return std::ranges::count(stretch.pieces, one.first) == 0; });
    const auto [from, to] = stretch.time;
    IntervalSet busy;
    busy.add({from - 1, from});
    for (const Piece* piece : stretch.pieces) add_busy_time(index, *piece, stretch.time, to_beat, read, busy);
    busy.add({to, to + 1});
    const std::vector<Interval>& work = busy.intervals();
    for (size_t at = 1; at < work.size(); ++at) {
      if (work[at].start - work[at - 1].end <= to_beat || work[at].start <= from || work[at].start > to)
        continue;
      for_each_recorded({work[at - 1].end, work[at].start}, stretch.track->recorded, [&](Interval gap) {
        const Item item{stretch.track->first_lane, gap_of(gap)};
        const auto ns_of = [](const Item& one) { return one.slice.busy; };
        longest.insert(std::ranges::upper_bound(longest, item.slice.busy, std::greater(), ns_of), item);
        if (longest.size() > count) longest.pop_back();
        if (longest.size() == count) to_beat = longest.back().slice.busy;
      });
    }
  }
  return longest;
}

}  // namespace rafter::analysis::tracks
