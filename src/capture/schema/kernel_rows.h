// The tables that look inside a kernel. docs/tables.md says what each column means.
#pragma once

#include <array>

#include "capture/schema/rows.h"

namespace rafter::capture {

// What a sampled wave was doing, in the same terms for every vendor.
enum class Stall : uint8_t {
  running,
  global_memory,
  shared_or_constant,
  memory,
  memory_queue,
  shared_queue,
  busy_unit,
  dependency,
  barrier,
  fetch,
  not_selected,
  sleep,
  other
};

// The values of the column `stall`, in the order of Stall.
inline constexpr std::array<std::string_view, 13> kStallNames = {
    "running",      "global_memory", "shared_or_constant", "memory",
    "memory_queue", "shared_queue",  "busy_unit",          "dependency",
    "barrier",      "fetch",         "not_selected",       "sleep",
    "other"};

constexpr std::string_view name_of(Stall stall) { return kStallNames[static_cast<size_t>(stall)]; }

// Separates the places, each FILE:LINE, in the column `inlined_at`.
inline constexpr std::string_view kInlinedInto = " -> ";

// How often waves were found at one instruction in one state.
struct PcSample {
  Integer process_id;
  Integer device_id;
  Integer dispatch_id;
  Text kernel;
  Integer code_object;
  Integer address;
  Text instruction;
  Text file;
  Integer line;
  Text inlined_at;
  Text stall;
  Text vendor_stall;
  Integer samples;
  Real active_lanes;
};

// How often a kernel's code contains one kind of arithmetic, however often each instruction runs.
struct KernelOpcode {
  Integer process_id;
  Text kernel;
  Text opcode;
  Integer instructions;
  Integer predicated;
  Integer weight;
  Integer back_to_back;
};

// A result that another profiler worked out, from counters that its file does not hold.
struct ImportedMetric {
  Integer process_id;
  Text kernel;
  Text metric_id;
  Text panel;
  Text name;
  Text statistic;
  Real value;
  Text unit;
};

}  // namespace rafter::capture
