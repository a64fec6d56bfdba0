#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace rafter::record::sampler {

// A GPU as the driver and CUPTI know it. No context is made on it, which would take the program's memory.
struct Device {
  // `uuid` is 32 hexadecimal digits, and `pid` a process that uses it. Throws an Error.
  Device(const std::string& uuid, int pid);

  // The UUID of a GPU, by its place on the bus. Throws an Error.
  static std::string identity_of(int ordinal, int pid);
  // Of the machine.
  static int count();

  // Asks for `chip` and `availability`, which needs permission. Throws an Error.
  void survey_counters();
  // Why CUPTI cannot sample this device, if it says so.
  std::string why_unsupported() const;

  size_t index = 0;
  int handle = 0;
  int sms = 0, clock_khz = 0, memory_clock_khz = 0, bus_bits = 0;
  // Turing and the A100 have no timer for the interval.
  bool counts_in_cycles = false;
  std::string chip;
  std::vector<uint8_t> availability;
};

}  // namespace rafter::record::sampler
