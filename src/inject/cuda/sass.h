// The machine code of NVIDIA's chips from sm_70 to sm_90.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "protocol/opcodes.h"

namespace rafter::inject::cuda {

// Nothing if some of the function's work may be in other code.
std::optional<protocol::KernelOpcodes> opcodes_in(std::string_view code, uint32_t architecture,
                                                  bool has_device_functions);

}  // namespace rafter::inject::cuda
