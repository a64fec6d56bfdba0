// Exact counting runs a kernel alone and often slows it. Such a dispatch is called disturbed, and this keeps
// its traced duration out of every analysis.
#pragma once

#include "capture/store/capture.h"

namespace rafter::analysis {

// Running alone changes a duration by less than this share of the shorter, plus this time.
constexpr double kAlikeShare = 0.5;
constexpr double kAlikeNs = 5000;

bool any_disturbed(capture::Capture& capture);

// `dispatches`, a table or subquery, with no end_ns for the disturbed ones, and with further columns.
// - spent_ns, for totals: a disturbed one has the mean of the undisturbed ones like it, or the time that the
//   hardware counted where none is like it, or else NULL.
// - own_ns, for quantiles and spreads: a disturbed one has only the counted time, and only if its work is
//   uneven, where leaving it out would skew them.
// - traced_end_ns: the end as it was recorded.
std::string without_disturbed_times(capture::Database& database, const std::string& dispatches, bool any);

// Such a run has the profiler's own pauses between its dispatches, not the program's idle time.
bool only_counted(const capture::Capture& capture);

}  // namespace rafter::analysis
