// What a call of the driver means for counting, read from its name and parameters.
#pragma once

#include "counters/exact/scheduler.h"
#include "inject/cuda/cupti.h"

namespace rafter::inject::cuda {

struct CallRole {
  enum Kind : uint8_t {
    none,
    kernel,
    kernel_with_config,
    cooperative_kernel,
    // Never counted: CUPTI 13.0 then gives too few ranges, and the program got a wrong result on an H200.
    graph,
    // Stream work that waits for the host, or for a value in memory.
    stream_wait,
    external_wait,
    old_launch,
    host_wait,
    begin_capture,
    end_capture,
  };
  Kind kind = none;
  bool per_thread_stream = false;

  static CallRole of(CUpti_CallbackDomain domain, std::string_view versioned_name);
  bool is_kernel() const {
    return kind == kernel || kind == kernel_with_config || kind == cooperative_kernel;
  }
};

// For a kernel. The key and number are left to the caller.
counters::exact::Launch read_launch(CallRole role, const CUpti_CallbackData& data);
// Registers, static shared memory and local memory of a kernel, if the driver tells.
std::optional<std::array<uint32_t, 3>> read_resources(CallRole role, const CUpti_CallbackData& data,
                                                      CUdevice device);
// 0 past the last argument, or if the driver does not tell.
size_t argument_size(CUfunction kernel, size_t index);
CUstream stream_of(CallRole role, const CUpti_CallbackData& data);

}  // namespace rafter::inject::cuda
