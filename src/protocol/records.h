// What collectors write. Segments hold these bytes, so a released layout only ever gains new kinds.
#pragma once

#include <cstddef>
#include <cstdint>

namespace rafter::protocol {

enum class Kind : uint8_t {
  string = 1,
  device,
  thread_name,
  thread_exit,
  gap,
  loss,
  gate,
  call_begin,
  call,
  launch,
  kernel,
  transfer,
  failed,
  unfinished,
  clock_bracket,
  allocation,
  buffering,
  range_push,
  range_pop,
  range_start,
  range_end,
  mark,
  work,
  // In counting.h.
  device_property,
  scheduled,
  counted,
  // In payload.h.
  payload,
  // In stacks.h.
  call_stack = 64,
  allocation_stack,
  allocation_key,
  library,
  native_stack,
  python_stack,
  host_sample,
  symbol,
  // In operators.h.
  launch_site = 80,
  operator_call,
  module_name,
  forward_nodes,
  backward_node,
  graph_node,
  graph_work,
  // In mpi.h.
  mpi_message = 112,
  mpi_entered,
  // In in_flight.h.
  in_flight = 116,
  // In awaited.h.
  awaited = 120,
  // In memory.h.
  tensor_made = 124,
  tensor_freed,
  failed_allocation,
  // In opcodes.h.
  kernel_opcodes,
};

// Ids count from 1 within a process; 0 is "none".
using StringId = uint32_t;
using DeviceId = uint32_t;
// A reading of the process's host clock, which the recorder relates to CLOCK_MONOTONIC.
using Ticks = uint64_t;
// Joins device work to the call that launched it. The top byte is the Api.
using LaunchKey = uint64_t;

enum class Api : uint8_t { opencl = 1, cuda, cuda_driver, mpi };

constexpr LaunchKey launch_key(Api api, uint64_t number) {
  return uint64_t{static_cast<uint8_t>(api)} << 56 | number;
}

constexpr size_t kRecordAlignment = 8;
// Longer text is cut, which leaves room for any record in a chunk.
constexpr size_t kMaxText = 60'000;

// Records marked "text" are followed by a NUL-terminated string, which `size` includes.
struct Header {
  Kind kind;
  uint8_t flag;
  uint16_t size;
};

// Text.
struct String {
  static constexpr Kind kKind = Kind::string;
  Header header;
  StringId id;
};

struct Device {
  static constexpr Kind kKind = Kind::device;
  Header header;  // flag: the Api
  DeviceId id;
  StringId vendor, name, arch, driver;
  StringId identity;  // equal in all processes of a host that use this device
  uint32_t ordinal;
  uint64_t compute_units;
  uint64_t memory_bytes;
};

// Text.
struct ThreadName {
  static constexpr Kind kKind = Kind::thread_name;
  Header header;
  uint32_t thread_id;
};

// The thread's open ranges get no pop after either of these: it ended, or some of its records were dropped.
template <Kind K>
struct ThreadBreak {
  static constexpr Kind kKind = K;  // NOLINT(bugprone-dynamic-static-initializers): it is constexpr.
  Header header;
  Ticks time;
};
using ThreadExit = ThreadBreak<Kind::thread_exit>;
using Gap = ThreadBreak<Kind::gap>;

// Text: the reason.
struct Loss {
  static constexpr Kind kKind = Kind::loss;
  Header header;
  StringId kind;
  uint64_t count;  // 0 if unknown
};

// Each is a bit. A process records while no gate is closed.
enum Gates : uint32_t {
  kOutsideTime = 1,
  kPaused = 2,
  kOutsideRange = 4,
  kNoRecorder = 8,
  kOtherProfiler = 16
};

struct Gate {
  static constexpr Kind kKind = Kind::gate;
  Header header;  // flag: 1 if they close
  uint32_t gates;
  Ticks time;
};

// Precedes a call that may block, so that one that never returns is still known.
struct CallBegin {
  static constexpr Kind kKind = Kind::call_begin;
  Header header;  // flag: the Api
  StringId name;
  Ticks start;
};

constexpr int32_t kNoStatus = INT32_MIN;

struct Call {
  static constexpr Kind kKind = Kind::call;
  Header header;  // flag: the Api
  StringId name;
  Ticks start, end;
  int32_t status;
};

// A call that may have started device work.
struct Launch {
  static constexpr Kind kKind = Kind::launch;
  Header header;  // flag: the Api
  StringId name;
  Ticks start, end;
  int32_t status;
  StringId expected;  // names the work if it must appear, so that its absence is a loss
  LaunchKey key;
};

// Device work is stamped with CLOCK_MONOTONIC, unless ClockBrackets exist for its device.
struct Kernel {
  static constexpr Kind kKind = Kind::kernel;
  static constexpr uint8_t kExtentInItems = 1;
  static constexpr uint8_t kHasResources = 2;
  Header header;
  DeviceId device;
  LaunchKey key;
  uint64_t start_ns, end_ns;
  uint32_t queue;
  StringId name;
  uint64_t extent[3];  // in blocks, unless kExtentInItems
  uint32_t block[3];   // 0 if the driver chose
  uint32_t registers, shared_bytes, scratch_bytes, graph;
};

enum class TransferKind : uint8_t { copy, fill, map, unmap, migrate, decompress };
enum class Direction : uint8_t { unknown, h2d, d2h, d2d, h2h, p2p };
enum class HostMemory : uint8_t { unknown, pageable, pinned, managed };

constexpr uint64_t kUnknownBytes = UINT64_MAX;

struct Transfer {
  static constexpr Kind kKind = Kind::transfer;
  Header header;
  DeviceId device;
  LaunchKey key;  // 0 if no call caused it
  uint64_t start_ns, end_ns;
  uint32_t queue;
  TransferKind kind;
  Direction direction;
  HostMemory host_memory;
  uint64_t bytes;
};

// The launch will give no timing.
struct Failed {
  static constexpr Kind kKind = Kind::failed;
  Header header;
  int32_t status;  // the work's error, or 0 if it ran but the driver has no timestamps for it
  LaunchKey key;
};

// Work that no Launch expected had not finished when tracing ended.
struct Unfinished {
  static constexpr Kind kKind = Kind::unfinished;
  Header header;  // flag: 1 if it is only running now, and holds until the next such record
  StringId name;
};

// The device's clock read `device_ns` between two host times. Either may be 0 for unknown.
struct ClockBracket {
  static constexpr Kind kKind = Kind::clock_bracket;
  Header header;
  DeviceId device;
  uint64_t device_ns;
  Ticks after, before;
};

enum class MemoryKind : uint8_t { device, managed, host };

struct Allocation {
  static constexpr Kind kKind = Kind::allocation;
  Header header;  // flag: the MemoryKind
  DeviceId device;
  uint64_t address;
  uint64_t bytes;  // 0 frees it
  uint64_t time_ns;
};

// The vendor's library starts or stops holding records that would be lost with the process.
struct Buffering {
  static constexpr Kind kKind = Kind::buffering;
  Header header;  // flag: 1 if it starts
  uint32_t unused;
};

// Text: the name.
struct RangePush {
  static constexpr Kind kKind = Kind::range_push;
  Header header;
  StringId domain;
  Ticks time;
};

// Closes the thread's innermost range of that domain.
struct RangePop {
  static constexpr Kind kKind = Kind::range_pop;
  Header header;  // flag: 1 if there was none
  StringId domain;
  Ticks time;
};

// A range that may end on another thread. The start has text: the name.
template <Kind K>
struct RangeEdge {
  static constexpr Kind kKind = K;  // NOLINT(bugprone-dynamic-static-initializers): it is constexpr.
  Header header;
  StringId domain;
  Ticks time;
  uint64_t id;
};
using RangeStart = RangeEdge<Kind::range_start>;
using RangeEnd = RangeEdge<Kind::range_end>;

// Text: the name.
struct Mark {
  static constexpr Kind kKind = Kind::mark;
  Header header;  // flag: 1 if it has a value
  StringId domain;
  Ticks time;
  double value;
};

struct Work {
  static constexpr Kind kKind = Kind::work;
  Header header;
  double flops, bytes;
};

static_assert(sizeof(String) == 8 && sizeof(Device) == 48 && sizeof(ThreadName) == 8 && sizeof(Gap) == 16);
static_assert(sizeof(Loss) == 16 && sizeof(Gate) == 16 && sizeof(Buffering) == 8 && sizeof(Failed) == 16);
static_assert(sizeof(CallBegin) == 16 && sizeof(Call) == 32 && sizeof(Launch) == 40);
static_assert(sizeof(Kernel) == 96 && sizeof(Transfer) == 48 && sizeof(ClockBracket) == 32);
static_assert(sizeof(Allocation) == 32 && sizeof(RangePush) == 16 && sizeof(RangePop) == 16);
static_assert(sizeof(RangeStart) == 24 && sizeof(Mark) == 24 && sizeof(Work) == 24 &&
              sizeof(Unfinished) == 8);

}  // namespace rafter::protocol
