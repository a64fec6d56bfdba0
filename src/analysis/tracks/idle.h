// The gaps between a device's work.
#pragma once

#include "analysis/tracks/timeline_index.h"

namespace rafter::analysis::tracks {

// The recorded gaps in `window` between slices of busy time, which are in the order of their starts. Where
// merged slices of several blocks overlap, the idle time is an estimate.
std::vector<Slice> gaps_between(const std::vector<Slice>& busy, const std::vector<Interval>& recorded,
                                Interval window, int64_t resolution);

// Of all devices, with the longest first. It reads only the blocks that can hold one of them, and
// calls `give_way` before each.
std::vector<Item> longest_gaps(const TimelineIndex& index, size_t count,
                               const std::function<void()>& give_way);

}  // namespace rafter::analysis::tracks
