#include "output/web/tiles.h"

#include <fmt/compile.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/names.h"
#include "base/text.h"
#include "counters/exact/dispatch_filter.h"
#include "output/web/encode.h"

namespace rafter::output::web {
namespace {

namespace tracks = analysis::tracks;
using tracks::Kind;
using tracks::Rows;
using tracks::Slice;

constexpr size_t kMostMergedNames = 300'000;
constexpr size_t kNameBytesForASlice = 40;
constexpr const char* kKindNames[] = {"host", "range", "call", "mark", "kernel", "transfer", "idle"};

void coarsen(Rows& rows, size_t most_slices, int64_t length) {
  while (rows.size() > most_slices && rows.resolution <= length) {
    rows.resolution = 2 * rows.resolution + 1;
    for (auto& [lane, slices] : rows.lanes) slices = tracks::merged(slices, rows.resolution);
  }
}

class TileWriter {
 public:
  explicit TileWriter(const TimelineIndex& index) : index_(index) {}

  void add(const Rows& rows) {
    for (const auto& [lane, slices] : rows.lanes) {
      const bool is_counter = index_.track_of(lane).key.is_counter();
      for (const Slice& slice : slices) is_counter ? add_step(lane, slice) : add(lane, slice);
    }
  }

  void add(size_t lane, const Slice& slice) {
    const bool unfinished = slice.end == tracks::kNoEnd;
    const int64_t end = unfinished ? std::max(slice.start, index_.last_ns) : slice.end;
    const int64_t origin = index_.origin;
    fmt::format_to(std::back_inserter(slices_), FMT_COMPILE("{}[{},{},{},{},{},{},{},{:d},{:d}]"),
                   slices_.empty() ? "" : ",", lane, slice.start - origin, end - origin, name_of(slice),
                   slice.count, unfinished ? end - slice.start : slice.busy, slice.at - origin, unfinished,
                   slice.matches);
  }

  // [[slice, name...]...] for the merged slices that hold several names, or null if there are too many.
  std::string merged_names(const Rows& rows, size_t most_name_bytes) {
    const TileWriter before = *this;
    std::string all;
    size_t position = 0, total = 0;
    for (const auto& [lane, slices] : rows.lanes) {
      const tracks::TrackKey& track = index_.track_of(lane).key;
      if (track.is_counter()) continue;
      for (const Slice& slice : slices) {
        ++position;
        if (slice.count == 1 || !track.has_named_events()) continue;
        std::set<size_t> names;
        for (const Item& event : tracks::events_in(index_, {lane, lane}, slice.start, slice.end)) {
          if (event.slice.start >= slice.start && event.slice.end <= slice.end)
            names.insert(name_of(event.slice));
        }
        if (names.size() < 2) continue;
        if ((total += names.size()) > kMostMergedNames || names_.size() > most_name_bytes) {
          names_ = before.names_;
          return "null";
        }
        all += fmt::format("{}[{},{}]", all.empty() ? "" : ",", position - 1, fmt::join(names, ","));
      }
    }
    return "[" + all + "]";
  }

  size_t name_bytes() const { return names_.size(); }

  std::string finish(int64_t resolution = 0, const std::string& merged = "null") const {
    return fmt::format(R"({{"resolution":{},"slices":[{}],"names":[{}],"steps":[{}],"merged":{}}})",
                       resolution, slices_, names_, steps_, merged);
  }

 private:
  // [lane, time, least, greatest, last, end]
  void add_step(size_t lane, const Slice& slice) {
    fmt::format_to(std::back_inserter(steps_), "{}[{},{},{},{},{},{}]", steps_.empty() ? "" : ",", lane,
                   slice.start - index_.origin, slice.least, slice.greatest, slice.last,
                   (slice.until == tracks::kNoEnd ? index_.end : slice.until) - index_.origin);
  }

  size_t name_of(const Slice& slice) {
    const auto [known, is_new] = positions_.try_emplace({slice.kind, slice.name}, positions_.size());
    if (!is_new) return known->second;
    const std::string full = index_.name_of(slice);
    const bool is_kernel = slice.kind == Kind::kernel;
    names_ += fmt::format(R"({}{{"full":{},"label":{},"kind":"{}","collective":{}}})",
                          names_.empty() ? "" : ",", json_text(full), json_text(label_of(full, is_kernel)),
                          kKindNames[static_cast<size_t>(slice.kind)],
                          is_kernel && counters::exact::is_collective(full));
    return known->second;
  }

  const TimelineIndex& index_;
  std::map<std::pair<Kind, tracks::NameId>, size_t> positions_;
  std::string slices_, steps_, names_;
};

// The finest at which the whole run has at most that many slices. A cell of the grid holds at most two of a
// lane: its short events, and a long one.
int64_t resolution_for(const TimelineIndex& index, size_t most_slices) {
  std::vector<size_t> counts(index.lanes);
  for (const tracks::Track& track : index.tracks) {
    for (const tracks::Piece& piece : track.pieces) {
      for (size_t depth = 0; depth < piece.lanes; ++depth)
        counts[track.first_lane + std::min(piece.base + depth, track.lanes - 1)] +=
            index.outline_of(piece, depth).count;
    }
  }
  const int64_t length = index.end - index.start;
  for (int64_t resolution = 0;; resolution += resolution / 4 + 1) {
    const size_t cells = resolution ? length / resolution + 2 : SIZE_MAX / 2;
    size_t slices = 0;
    for (const size_t count : counts) slices += std::min(count, 2 * cells);
    if (slices <= most_slices || resolution > length) return resolution;
  }
}

}  // namespace

std::string label_of(const std::string& name, bool is_kernel) {
  constexpr size_t kWidth = 80;
  if (!is_kernel) return ellipsize(name, kWidth);
  // A slice is narrow, so what tells kernels apart must come first. Nsight Systems writes anonymous
  // namespaces as <unnamed>, and a launcher such as cutlass::Kernel2 is nothing without its argument.
  std::string label = without_namespaces(simplify_name(name, 0));
  if (constexpr std::string_view kUnnamed = "<…>::"; label.starts_with(kUnnamed))
    label.erase(0, kUnnamed.size());
  if (label.starts_with("Kernel") || label.starts_with("device_kernel<"))
    label = without_namespaces(simplify_name(name, 1));
  return ellipsize(label, kWidth);
}

std::string outline(const TimelineIndex& index, const std::vector<TrackTitle>& titles) {
  const auto track = [&](const tracks::Track& one) {
    std::string range = "null";
    if (one.key.is_counter()) {
      Slice all = index.outline_of(one.pieces[0], 0).first;
      for (const tracks::Piece& piece : one.pieces) {
        const tracks::LaneOutline& lane = index.outline_of(piece, 0);
        for (const Slice& part : {lane.first, lane.count > 2 ? lane.inner : lane.first, lane.last})
          all.absorb(part);
      }
      range = fmt::format("[{},{}]", all.least, all.greatest);
    }
    const TrackTitle& named = titles[&one - index.tracks.data()];
    return fmt::format(R"({{"group":{},"title":{},"kind":"{}","device":{},"process":{},"place":{},)"
                       R"("firstLane":{},"lanes":{},"values":{},"unit":{}}})",
                       json_text(named.group), json_text(named.title),
                       one.key.is_counter() ? "counter" : kKindNames[static_cast<size_t>(one.key.kind)],
                       one.key.device, one.key.process, one.key.place, one.first_lane, one.lanes, range,
                       json_text(named.unit));
  };
  return fmt::format(
      R"({{"start":{},"end":{},"events":{},"untimed":{},"crowdedOut":{},"tracks":{},"whyNoGaps":{}}})",
      index.start - index.origin, index.end - index.origin, index.shown, index.untimed, index.crowded_out,
      array(index.tracks, track), json_text(index.why_no_gaps));
}

std::string tile(const TimelineIndex& index, const tracks::Window& window, size_t most_slices,
                 const tracks::Matches* matches) {
  Rows rows = tracks::gather(index, window, matches);
  coarsen(rows, most_slices, window.to - window.from);
  TileWriter writer(index);
  writer.add(rows);
  return writer.finish(rows.resolution);
}

WholeTile whole_tile(const TimelineIndex& index, size_t most_slices) {
  const size_t most_name_bytes = most_slices * kNameBytesForASlice;
  const int64_t length = index.end - index.start;
  Rows rows = tracks::gather(index, {index.start, index.end, resolution_for(index, most_slices)});
  for (;; most_slices = rows.size() / 2) {
    coarsen(rows, most_slices, length);
    TileWriter writer(index);
    writer.add(rows);
    if (writer.name_bytes() > most_name_bytes && rows.resolution <= length) continue;
    const std::string merged = index.is_small() ? writer.merged_names(rows, most_name_bytes) : "null";
    WholeTile whole{writer.finish(rows.resolution, merged)};
    for (const auto& [lane, slices] : rows.lanes) {
      if (index.track_of(lane).key.is_counter()) continue;
      for (const Slice& slice : slices) {
        if (slice.count == 1) whole.single.push_back({lane, slice});
      }
    }
    return whole;
  }
}

std::string tile_of(const TimelineIndex& index, const std::vector<Item>& items) {
  TileWriter writer(index);
  for (const Item& item : items) writer.add(item.lane, item.slice);
  return writer.finish();
}

}  // namespace rafter::output::web
