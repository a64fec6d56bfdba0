// How the launcher tells collectors what to do. docs/tracing.md lists the ones that users may set.
#pragma once

namespace rafter::protocol::env {

constexpr const char* kCollector = "RAFTER_COLLECTOR";  // path of the collector library
constexpr const char* kRecorder = "RAFTER_RECORDER";    // name of the recorder's abstract socket
constexpr const char* kKey = "RAFTER_RECORDER_KEY";     // lets in a child that has become another user
constexpr const char* kCapture = "RAFTER_CAPTURE";      // joined as a new part if that socket is out of reach
constexpr const char* kOutput = "RAFTER_OUTPUT";        // with no launcher: where capture folders are made
constexpr const char* kStandby = "RAFTER_STANDBY";      // name of the socket that `rafter attach` asks at
constexpr const char* kKeep = "RAFTER_KEEP";            // the settings of `profile --keep`
constexpr const char* kPoolSize = "RAFTER_POOL_MB";
constexpr const char* kAllCalls = "RAFTER_ALL_CALLS";
constexpr const char* kStacks = "RAFTER_STACKS";  // "off", or unset
constexpr const char* kMpi = "RAFTER_MPI";        // "off", or unset
constexpr const char* kRanks = "RAFTER_RANKS";    // those to record, like 0,4-7
constexpr const char* kCupti = "RAFTER_CUPTI";
constexpr const char* kCounters = "RAFTER_COUNTERS";  // a counters::exact::Request
constexpr const char* kSampling = "RAFTER_SAMPLING";  // set if counters are sampled; see head_start.h
constexpr const char* kKokkosTool = "KOKKOS_TOOLS_LIBS";
constexpr const char* kLayers = "RAFTER_OPENCL_LAYERS";  // a copy of OPENCL_LAYERS

constexpr const char* kOpensAt = "RAFTER_WINDOW_OPENS_NS";  // CLOCK_MONOTONIC
constexpr const char* kClosesAt = "RAFTER_WINDOW_CLOSES_NS";
constexpr const char* kPeriod = "RAFTER_WINDOW_PERIOD_NS";
constexpr const char* kStartPaused = "RAFTER_START_PAUSED";
constexpr const char* kRangeName = "RAFTER_RANGE_NAME";
constexpr const char* kRangeText = "RAFTER_RANGE_TEXT";  // NAME:FIRST whole, which may be a name itself
constexpr const char* kRangeFirst = "RAFTER_RANGE_FIRST";
constexpr const char* kRangeLast = "RAFTER_RANGE_LAST";

}  // namespace rafter::protocol::env
