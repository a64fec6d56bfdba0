// What the CUDA collector writes while it collects exact counters.
#pragma once

#include "protocol/records.h"

namespace rafter::protocol {

// In a Kernel's flag: made from the launch call, in case CUPTI gives no record of a kernel that it counted.
constexpr uint8_t kKernelFromLaunch = 4;

struct DeviceProperty {
  static constexpr Kind kKind = Kind::device_property;
  Header header;
  DeviceId device;
  StringId name;
  double value;
};

enum class Counting : uint8_t { timed, counted, collective, graph };

// What became of a launch that was selected for counting.
struct Scheduled {
  static constexpr Kind kKind = Kind::scheduled;
  Header header;  // flag: the Counting
  LaunchKey key;
  uint64_t work_id;  // 0 if none
};

struct Counted {
  static constexpr Kind kKind = Kind::counted;
  Header header;
  StringId counter;
  LaunchKey key;
  double value;
};

static_assert(sizeof(DeviceProperty) == 24 && sizeof(Scheduled) == 24 && sizeof(Counted) == 24);

}  // namespace rafter::protocol
